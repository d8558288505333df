package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/exact"
)

// maxPartials is how many keys a worker combines before it passes them on.
const maxPartials = 1 << 17

// Aggregate folds each key's values in an epoch into an A, which starts as its zero
// value. Each worker first adds up its own records, and only those partial results
// are exchanged and merged, so neither function may depend on order.
func Aggregate[K comparable, V, A any](in Stream[Pair[K, V]], add func(total *A, value V), merge func(total *A, partial A)) Stream[Pair[K, A]] {
	key := keyOf[K](in.Scope())
	return combine(in, "aggregate", key, merge, func(totals *exchange.Table[K, A], batch []Pair[K, V]) {
		for _, p := range batch {
			total, _ := totals.Put(key.Hash(p.Key), p.Key)
			add(total, p.Value)
		}
	})
}

// Count gives each distinct record of an epoch with the number of times it occurs.
func Count[T comparable](in Stream[T]) Stream[Pair[T, int64]] {
	key := keyOf[T](in.Scope())
	return combine(in, "count", key, func(total *int64, n int64) { *total += n }, func(counts *exchange.Table[T, int64], batch []T) {
		for _, record := range batch {
			count, _ := counts.Put(key.Hash(record), record)
			*count++
		}
	})
}

// Sum adds up each key's values in an epoch. It rounds only once, so the result is
// the same for any order of records and number of workers.
func Sum[K comparable](in Stream[Pair[K, float64]]) Stream[Pair[K, float64]] {
	sums := Aggregate(in, (*exact.Sum).Add, func(total *exact.Sum, partial exact.Sum) { total.Merge(&partial) })
	return Map(sums, func(p Pair[K, exact.Sum]) Pair[K, float64] { return Pair[K, float64]{p.Key, p.Value.Float64()} })
}

func combine[T any, K comparable, A any](in Stream[T], name string, key *exchange.Key[K], merge func(*A, A), fold func(*exchange.Table[K, A], []T)) Stream[Pair[K, A]] {
	partials := Unary(in, name+" locally", exchange.Pipeline[T](), func(v *Vertex, out *Output[Pair[K, A]]) Recv[T] {
		totals := newTotals(v, out)
		return func(t Time, batch []T) error {
			table := totals.At(t)
			if fold(table, batch); table.Len() >= maxPartials && v.Workers() > 1 {
				drain(table, out)
			}
			return nil
		}
	})
	return Unary(partials, name, exchange.ByLeading[Pair[K, A], K](), func(v *Vertex, out *Output[Pair[K, A]]) Recv[Pair[K, A]] {
		if v.Workers() == 1 {
			return forward(v, out)
		}
		totals := newTotals(v, out)
		return func(t Time, batch []Pair[K, A]) error {
			table := totals.At(t)
			for _, p := range batch {
				if total, added := table.Put(key.Hash(p.Key), p.Key); added {
					*total = p.Value
				} else {
					merge(total, p.Value)
				}
			}
			return nil
		}
	})
}

// newTotals returns a table for each time, which is sent when the time is complete.
func newTotals[K comparable, A any](v *Vertex, out *Output[Pair[K, A]]) *scope.PerTime[exchange.Table[K, A]] {
	v.Stateless()
	return scope.NewPerTime(v, func(_ Time, table *exchange.Table[K, A]) error {
		drain(table, out)
		return nil
	})
}

func drain[K comparable, A any](table *exchange.Table[K, A], out *Output[Pair[K, A]]) {
	for k, total := range table.All() {
		out.Send(Pair[K, A]{k, *total})
	}
	table.Clear()
}
