package collection

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A Change adds Weight copies of a record, or removes them if it is negative.
type Change[K, V any] struct {
	Key    K
	Value  V
	Weight int64
}

// Unit is the value of a record that is only a key.
type Unit = struct{}

// A Collection is a multiset of records that changes with time. The zero value is
// not usable.
type Collection[K, V comparable] struct{ *node[K, V] }

// node is what all copies of a Collection share. Its stream is built on first use,
// so that a collection which is only joined through an outer index costs nothing.
type node[K, V comparable] struct {
	scope  *scope.Scope
	build  func() timely.Stream[Change[K, V]]
	built  timely.Stream[Change[K, V]]
	traits traits

	index      *index[K, V]
	outer      *node[K, V]   // what was entered, whose index serves here too
	loop       *loop.Context // where it was entered
	reversed   *node[K, V]
	transposed any // a *node with each record turned round
}

// traits are what is known of a collection when the graph is built.
type traits struct {
	// circulating is set where changes from a loop's variable arrive without having
	// had the chance to cancel.
	circulating bool
	// changing is set unless everything upstream is [Fixed].
	changing bool
}

func (a traits) and(b traits) traits {
	return traits{a.circulating || b.circulating, a.changing || b.changing}
}

func (a traits) settled() traits { return traits{changing: a.changing} }

func of[K, V comparable](changes timely.Stream[Change[K, V]], t traits) Collection[K, V] {
	return Collection[K, V]{&node[K, V]{scope: changes.Scope(), built: changes, traits: t}}
}

func (n *node[K, V]) stream() timely.Stream[Change[K, V]] {
	if n.build != nil {
		n.built, n.build = n.build(), nil
	}
	return n.built
}

// Scope returns the scope that the collection is in.
func (c Collection[K, V]) Scope() *scope.Scope { return c.scope }

// Changes returns each time's net changes: no record appears twice, and no weight is 0.
func (c Collection[K, V]) Changes() timely.Stream[Change[K, V]] { return c.Consolidate().Stream() }

// Stream returns the changes as they flow, for consumers that only add them up. A record
// may appear many times, and some changes may cancel.
func (c Collection[K, V]) Stream() timely.Stream[Change[K, V]] { return c.stream() }

// linear adds a stage that treats each change by itself.
func linear[K, V, K2, V2 comparable](c Collection[K, V], name string, f func(timely.Time, []Change[K, V], *timely.Output[Change[K2, V2]])) Collection[K2, V2] {
	by := exchange.Pipeline[Change[K, V]]()
	return of(timely.Unary(c.Stream(), name, by, func(v *timely.Vertex, out *timely.Output[Change[K2, V2]]) timely.Recv[Change[K, V]] {
		v.Stateless()
		return func(t timely.Time, batch []Change[K, V]) error {
			f(t, batch, out)
			return nil
		}
	}), c.traits)
}

// mapped adds a stage that turns each change into one other. It fills a slice, which is quicker
// than sending them singly.
func mapped[K, V, K2, V2 comparable](c Collection[K, V], name string, fill func(dst []Change[K2, V2], batch []Change[K, V])) Collection[K2, V2] {
	by := exchange.Pipeline[Change[K, V]]()
	return of(timely.Unary(c.Stream(), name, by, func(v *timely.Vertex, out *timely.Output[Change[K2, V2]]) timely.Recv[Change[K, V]] {
		v.Stateless()
		box := newOutbox(out)
		return func(_ timely.Time, batch []Change[K, V]) error {
			changes := box.open()
			*changes = sized(*changes, len(batch))
			fill(*changes, batch)
			box.flush()
			return nil
		}
	}), c.traits)
}

// Map replaces each record with f's result.
func Map[K, V, K2, V2 comparable](c Collection[K, V], f func(K, V) (K2, V2)) Collection[K2, V2] {
	return mapped(c, "map", func(dst []Change[K2, V2], batch []Change[K, V]) {
		for i, change := range batch {
			k, v := f(change.Key, change.Value)
			dst[i] = Change[K2, V2]{k, v, change.Weight}
		}
	})
}

// FlatMap replaces each record with those that f emits.
func FlatMap[K, V, K2, V2 comparable](c Collection[K, V], f func(key K, value V, emit func(K2, V2))) Collection[K2, V2] {
	return linear(c, "flatmap", func(_ timely.Time, batch []Change[K, V], out *timely.Output[Change[K2, V2]]) {
		var weight int64
		emit := func(k K2, v V2) { out.Send(Change[K2, V2]{k, v, weight}) }
		for _, change := range batch {
			weight = change.Weight
			f(change.Key, change.Value, emit)
		}
	})
}

// Filter keeps the records for which keep returns true.
func Filter[K, V comparable](c Collection[K, V], keep func(K, V) bool) Collection[K, V] {
	return of(timely.Filter(c.Stream(), func(change Change[K, V]) bool { return keep(change.Key, change.Value) }), c.traits)
}

// Negate turns every weight round, so that concatenating the result subtracts c.
func (c Collection[K, V]) Negate() Collection[K, V] {
	return linear(c, "negate", func(_ timely.Time, batch []Change[K, V], out *timely.Output[Change[K, V]]) {
		for i := range batch {
			batch[i].Weight = times(batch[i].Weight, -1)
		}
		out.Forward(batch)
	})
}

// Concat adds collections together. A record in two of them is there twice.
func (c Collection[K, V]) Concat(others ...Collection[K, V]) Collection[K, V] {
	all, streams := c.traits, make([]timely.Stream[Change[K, V]], len(others))
	for i, other := range others {
		all, streams[i] = all.and(other.traits), other.Stream()
	}
	return of(c.Stream().Concat(streams...), all)
}

// Transpose swaps each record's key and value. Asking again gives the same
// collection, and transposing that gives c, so their indexes are shared.
func Transpose[K, V comparable](c Collection[K, V]) Collection[V, K] {
	if c.transposed == nil {
		turned := mapped(c, "transpose", func(dst []Change[V, K], batch []Change[K, V]) {
			for i, change := range batch {
				dst[i] = Change[V, K]{change.Value, change.Key, change.Weight}
			}
		})
		c.transposed, turned.transposed = turned.node, c.node
	}
	return Collection[V, K]{c.transposed.(*node[V, K])}
}

// Symmetric returns c together with its transpose: an undirected graph's edges,
// each way round. The result is its own [Transpose].
func Symmetric[K comparable](c Collection[K, K]) Collection[K, K] {
	both := linear(c, "symmetric", func(_ timely.Time, batch []Change[K, K], out *timely.Output[Change[K, K]]) {
		for _, change := range batch {
			out.Send(change)
			out.Send(Change[K, K]{change.Value, change.Key, change.Weight})
		}
	})
	both.transposed = both.node
	return both
}

// needTopLevel refuses an operator that has no meaning inside a loop.
func needTopLevel(s *scope.Scope, operator string) {
	if s.Depth() > 0 {
		s.Refuse(fmt.Errorf("collection.%s cannot be used inside a loop", operator))
	}
}
