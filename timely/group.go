package timely

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/scope"
)

// GroupBy calls f with each key of an epoch and all its values, in no fixed order.
// The values may be edited, and are valid until f returns.
func GroupBy[K comparable, V, U any](in Stream[Pair[K, V]], f func(key K, values []V, emit func(U))) Stream[U] {
	checkKey[K](in.Scope())
	return keepingTime(Unary(in, "groupby", exchange.ByLeading[Pair[K, V], K](), func(v *Vertex, out *Output[U]) Recv[Pair[K, V]] {
		emit := out.Send
		groups := newGroups(v, func(k K, values []V, _ []struct{}) { f(k, values, emit) })
		return func(t Time, batch []Pair[K, V]) error {
			g := groups.At(t)
			return addTo(&g.left, &g.keys, batch)
		}
	}))
}

// CoGroup is [GroupBy] over two streams. It calls f for each key that is in either.
func CoGroup[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], f func(key K, as []A, bs []B, emit func(U))) Stream[U] {
	// It drops nothing, so merging what has entered with what comes round is a fair use.
	if opaque.Open(a.Stage()).Kind == plan.Ingress || opaque.Open(b.Stage()).Kind == plan.Ingress {
		needEveryRound("CoGroup", a.Stage(), b.Stage())
	}
	return cogroup(a, b, "cogroup", f)
}

// Join gives f's result for each two records of an epoch that have the same key.
func Join[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], f func(key K, a A, b B) U) Stream[U] {
	needEveryRound("Join", a.Stage(), b.Stage())
	return cogroup(a, b, "join", func(k K, as []A, bs []B, emit func(U)) {
		for _, a := range as {
			for _, b := range bs {
				emit(f(k, a, b))
			}
		}
	})
}

func cogroup[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], name string, f func(K, []A, []B, func(U))) Stream[U] {
	checkKey[K](a.Scope())
	return keepingTime(Binary(a, b, name, exchange.ByLeading[Pair[K, A], K](), exchange.ByLeading[Pair[K, B], K](),
		func(v *Vertex, out *Output[U]) (Recv[Pair[K, A]], Recv[Pair[K, B]]) {
			emit := out.Send
			groups := newGroups(v, func(k K, as []A, bs []B) { f(k, as, bs, emit) })
			return func(t Time, batch []Pair[K, A]) error {
					g := groups.At(t)
					return addTo(&g.left, &g.keys, batch)
				}, func(t Time, batch []Pair[K, B]) error {
					g := groups.At(t)
					return addTo(&g.right, &g.keys, batch)
				}
		}))
}

// groups numbers the keys of one time, and keeps two sides' values by that number.
type groups[K comparable, A, B any] struct {
	keys  index.Index[K]
	left  side[A]
	right side[B]
}

type side[V any] struct {
	arrived []V
	numbers []uint32 // of their keys
	sorted  []V
	starts  []int
}

func newGroups[K comparable, A, B any](v *Vertex, f func(K, []A, []B)) *scope.PerTime[groups[K, A, B]] {
	v.Stateless()
	return scope.NewPerTime(v, func(_ Time, g *groups[K, A, B]) error {
		g.left.sort(len(g.keys.Keys))
		g.right.sort(len(g.keys.Keys))
		for number, k := range g.keys.Keys {
			f(k, g.left.values(number), g.right.values(number))
		}
		g.keys.Clear()
		g.left.sorted, g.right.sorted = index.Empty(g.left.sorted), index.Empty(g.right.sorted)
		return nil
	})
}

func addTo[K comparable, V any](s *side[V], keys *index.Index[K], batch []Pair[K, V]) error {
	had := len(s.arrived)
	s.arrived, s.numbers = index.Extend(s.arrived, had+len(batch)), index.Extend(s.numbers, had+len(batch))
	copy(s.numbers[had:], index.Number(keys, batch))
	for i, values := 0, s.arrived[had:]; i < len(batch); i++ {
		values[i] = batch[i].Value
	}
	return nil
}

// sort brings each key's values together, by counting.
func (s *side[V]) sort(keys int) {
	starts := index.Extend(index.Empty(s.starts), keys+1)
	for _, n := range s.numbers {
		starts[n]++
	}
	for i := range keys {
		starts[i+1] += starts[i]
	}
	sorted := index.Extend(s.sorted, len(s.arrived))
	for i, n := range slices.Backward(s.numbers) {
		starts[n]--
		sorted[starts[n]] = s.arrived[i]
	}
	*s = side[V]{index.Empty(s.arrived), index.Empty(s.numbers), sorted, starts}
}

func (s *side[V]) values(key int) []V { return s.sorted[s.starts[key]:s.starts[key+1]:s.starts[key+1]] }
