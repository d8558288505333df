package collection

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Input lets the host program change a collection. Its Send and Stage take any
// number of changes at once.
type Input[K, V comparable] struct{ *timely.Input[Change[K, V]] }

// NewInput adds a collection that starts empty.
func NewInput[K, V comparable](g *timely.Graph, name string) (Input[K, V], Collection[K, V]) {
	in, changes := timely.NewInput[Change[K, V]](g, name)
	return Input[K, V]{in}, admit(changes, name, traits{changing: true})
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

// From returns the collection that a stream of changes adds up to. Checkpoints know it
// by its name.
func From[K, V comparable](changes timely.Stream[Change[K, V]], name string) Collection[K, V] {
	return admit(changes, name, traits{changing: true})
}

// Fixed is [From] for a stream with changes in epoch 0 only; a later one is an error.
// Operators whose inputs are all fixed may then keep less.
func Fixed[K, V comparable](changes timely.Stream[Change[K, V]], name string) Collection[K, V] {
	return admit(changes, name, traits{})
}

// admit is the gate through which epochs enter collections one at a time.
func admit[K, V comparable](changes timely.Stream[Change[K, V]], name string, t traits) Collection[K, V] {
	needTopLevel(changes.Scope(), "From")
	stage := scope.NewStage(changes.Scope(), "admit "+name).Serial()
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

// Watch gives the host program each epoch's net changes.
func Watch[K, V comparable](c Collection[K, V]) *timely.Result[Change[K, V]] {
	return timely.Collect(c.Changes())
}
