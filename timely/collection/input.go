package collection

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Input lets the host program change a collection. Its Send takes any number of
// changes at once.
type Input[K, V comparable] struct{ *timely.Input[Change[K, V]] }

// NewInput adds a collection that starts empty.
func NewInput[K, V comparable](g *timely.Graph, name string) (Input[K, V], Collection[K, V]) {
	in, changes := timely.NewInput[Change[K, V]](g, name)
	return Input[K, V]{in}, From(changes, name)
}

// Insert adds one copy of a record in the open epoch.
func (in Input[K, V]) Insert(ctx context.Context, key K, value V) error {
	return in.Send(ctx, Change[K, V]{key, value, 1})
}

// Remove takes away one copy of a record in the open epoch. A record that is removed
// more often than it was added has a negative weight: [Count] and [Sum] subtract
// it, and [Distinct], [Reduce] and the like treat it as absent.
func (in Input[K, V]) Remove(ctx context.Context, key K, value V) error {
	return in.Send(ctx, Change[K, V]{key, value, -1})
}

// InsertIn is [Input.Insert] when a transaction commits.
func (in Input[K, V]) InsertIn(tx *timely.Transaction, key K, value V) {
	in.SendIn(tx, Change[K, V]{key, value, 1})
}

// RemoveIn is [Input.Remove] when a transaction commits.
func (in Input[K, V]) RemoveIn(tx *timely.Transaction, key K, value V) {
	in.SendIn(tx, Change[K, V]{key, value, -1})
}

// From returns the collection that a stream of changes adds up to, as an input of the
// program. With checkpoints on, its records are kept under its name, as those of
// [NewInput] are, so that a new version of the dataflow can be rebuilt from them.
func From[K, V comparable](changes timely.Stream[Change[K, V]], name string) Collection[K, V] {
	return kept(admit(changes, traits{changing: true}), name)
}

// Fixed is [From] for a stream with changes in epoch 0 only; a later one is an error.
// Operators whose inputs are all fixed may then keep less.
func Fixed[K, V comparable](changes timely.Stream[Change[K, V]], name string) Collection[K, V] {
	return kept(admit(changes, traits{}), name)
}

// Derived is [From] for changes that a stage with state of its own has made, such as a
// window or a custom operator on [Collection.Changes]. A rebuild starts both empty.
func Derived[K, V comparable](changes timely.Stream[Change[K, V]]) Collection[K, V] {
	return admit(changes, traits{changing: true})
}

// admit is the gate through which epochs enter collections one at a time.
func admit[K, V comparable](changes timely.Stream[Change[K, V]], t traits) Collection[K, V] {
	needTopLevel(changes.Scope(), "From")
	stage := scope.NewStage(changes.Scope(), "admit").Serial()
	inlet, outlet := scope.AddInput(stage, changes, exchange.Pipeline[Change[K, V]]()), scope.AddOutput[Change[K, V]](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		out := outlet.Open(v)
		inlet.OnRecv(v, func(at timely.Time, batch []Change[K, V]) error {
			if !t.changing && at.Epoch > 0 {
				return fmt.Errorf("a fixed collection changed in %v", at)
			}
			out.Forward(batch)
			return nil
		})
	})
	return of(outlet.Stream(), t)
}

// kept passes c on. With checkpoints it also stores c's records, and sends them again
// when a new version rebuilds.
func kept[K, V comparable](c Collection[K, V], name string) Collection[K, V] {
	tee := scope.NewStage(c.scope, "copy "+name)
	inlet := scope.AddInput(tee, c.Stream(), exchange.Pipeline[Change[K, V]]())
	onward, copies := scope.AddOutput[Change[K, V]](tee), scope.AddOutput[Change[K, V]](tee)
	tee.Build(func(v *timely.Vertex) {
		v.Stateless()
		onward, copies, keeping := onward.Open(v), copies.Open(v), v.Checkpointed()
		inlet.OnRecv(v, func(_ timely.Time, batch []Change[K, V]) error {
			if keeping {
				copies.SendAll(batch)
			}
			onward.Forward(batch)
			return nil
		})
	})
	keys, values, none := identityOf[K](c.scope), identityOf[V](c.scope), identityOf[Unit](c.scope)
	resent := timely.Unary(copies.Stream(), "keep "+name, byKey[K, V](), func(v *timely.Vertex, out *timely.Output[Change[K, V]]) timely.Recv[Change[K, V]] {
		records := newTable(v, keys, values, none)
		v.KeepInput("records", scope.ByGroup, records)
		v.ReportSize(records.bytes)
		v.OnRestore(func() error {
			if v.Rebuilding() {
				records.scan(func(k K, e entry[V]) { out.Send(Change[K, V]{k, e.value, e.weight}) })
			}
			return nil
		})
		return newIntake(v, keys, values, func(t timely.Time, w *workspace[K, V]) { store(records, t, w, nil) }).recv
	})
	return of(onward.Stream().Concat(resent), c.traits)
}

// Watch gives the host program each epoch's net changes.
func Watch[K, V comparable](c Collection[K, V]) *timely.Result[Change[K, V]] {
	return timely.Collect(c.Changes())
}
