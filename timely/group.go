package timely

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// GroupBy calls f with each key of an epoch and all its values, in no fixed order.
// The values may be edited, and are valid until f returns.
func GroupBy[K comparable, V, U any](in Stream[Pair[K, V]], f func(key K, values []V, emit func(U))) Stream[U] {
	key := keyOf[K](in.Scope())
	return Unary(in, "groupby", exchange.ByLeading[Pair[K, V], K](), func(v *Vertex, out *Output[U]) Recv[Pair[K, V]] {
		emit := out.Send
		groups := newGroups(v, func(k K, values []V, _ []struct{}) { f(k, values, emit) })
		return func(t Time, batch []Pair[K, V]) error {
			g := groups.At(t)
			return addTo(&g.left, &g.keys, key, batch)
		}
	})
}

// CoGroup is [GroupBy] over two streams. It calls f for each key that is in either.
func CoGroup[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], f func(key K, as []A, bs []B, emit func(U))) Stream[U] {
	return cogroup(a, b, "cogroup", f)
}

// Join gives f's result for each two records of an epoch that have the same key.
func Join[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], f func(key K, a A, b B) U) Stream[U] {
	return cogroup(a, b, "join", func(k K, as []A, bs []B, emit func(U)) {
		for _, a := range as {
			for _, b := range bs {
				emit(f(k, a, b))
			}
		}
	})
}

func cogroup[K comparable, A, B, U any](a Stream[Pair[K, A]], b Stream[Pair[K, B]], name string, f func(K, []A, []B, func(U))) Stream[U] {
	key := keyOf[K](a.Scope())
	return Binary(a, b, name, exchange.ByLeading[Pair[K, A], K](), exchange.ByLeading[Pair[K, B], K](),
		func(v *Vertex, out *Output[U]) (Recv[Pair[K, A]], Recv[Pair[K, B]]) {
			emit := out.Send
			groups := newGroups(v, func(k K, as []A, bs []B) { f(k, as, bs, emit) })
			return func(t Time, batch []Pair[K, A]) error {
					g := groups.At(t)
					return addTo(&g.left, &g.keys, key, batch)
				}, func(t Time, batch []Pair[K, B]) error {
					g := groups.At(t)
					return addTo(&g.right, &g.keys, key, batch)
				}
		})
}

// groups numbers the keys of one time, and keeps two sides' values by that number.
type groups[K comparable, A, B any] struct {
	keys  exchange.Table[K, int]
	left  side[A]
	right side[B]
}

type side[V any] struct {
	arrived []Pair[int, V]
	sorted  []V
	starts  []int
}

func newGroups[K comparable, A, B any](v *Vertex, f func(K, []A, []B)) *scope.PerTime[groups[K, A, B]] {
	v.Stateless()
	return scope.NewPerTime(v, func(_ Time, g *groups[K, A, B]) error {
		g.left.sort(g.keys.Len())
		g.right.sort(g.keys.Len())
		for k, number := range g.keys.All() {
			f(k, g.left.values(*number), g.right.values(*number))
		}
		g.keys.Clear()
		clear(g.left.sorted)
		clear(g.right.sorted)
		return nil
	})
}

func addTo[K comparable, V any](s *side[V], keys *exchange.Table[K, int], key *exchange.Key[K], batch []Pair[K, V]) error {
	for _, p := range batch {
		number, added := keys.Put(key.Hash(p.Key), p.Key)
		if added {
			*number = keys.Len() - 1
		}
		s.arrived = append(s.arrived, Pair[int, V]{*number, p.Value})
	}
	return nil
}

// sort brings each key's values together, by counting.
func (s *side[V]) sort(keys int) {
	s.starts = append(s.starts[:0], make([]int, keys+1)...)
	for _, p := range s.arrived {
		s.starts[p.Key]++
	}
	for i := range keys {
		s.starts[i+1] += s.starts[i]
	}
	s.sorted = slices.Grow(s.sorted[:0], len(s.arrived))[:len(s.arrived)]
	for _, p := range slices.Backward(s.arrived) {
		s.starts[p.Key]--
		s.sorted[s.starts[p.Key]] = p.Value
	}
	clear(s.arrived)
	s.arrived = s.arrived[:0]
}

func (s *side[V]) values(key int) []V { return s.sorted[s.starts[key]:s.starts[key+1]:s.starts[key+1]] }
