package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/exact"
)

const (
	// maxPartials is how many keys a worker combines before it passes them on.
	maxPartials = 1 << 17
	// If they stood for under two records each, it combines only within each of so many
	// batches, which needs no more than the cache, before it tries again.
	plainBatches = 4096
)

// Aggregate folds each key's values in an epoch into an A, which starts as its zero
// value. Each worker first adds up its own records, and only those partial results
// are exchanged and merged, so neither function may depend on order.
func Aggregate[K comparable, V, A any](in Stream[Pair[K, V]], add func(total *A, value V), merge func(total *A, partial A)) Stream[Pair[K, A]] {
	return combine(in, "aggregate", merge, func(t *totals[K, A], batch []Pair[K, V]) {
		numbers := index.Number(&t.index, batch)
		values := t.extend()
		for i, n := range numbers {
			add(&values[n], batch[i].Value)
		}
	})
}

// Count gives each distinct record of an epoch with the number of times it occurs.
func Count[T comparable](in Stream[T]) Stream[Pair[T, int64]] {
	return combine(in, "count", func(total *int64, n int64) { *total += n }, func(t *totals[T, int64], batch []T) {
		numbers := index.Number(&t.index, batch)
		counts := t.extend()
		for _, n := range numbers {
			counts[n]++
		}
	})
}

// Sum adds up each key's values in an epoch. It rounds only once, so the result is
// the same for any order of records and number of workers.
func Sum[K comparable](in Stream[Pair[K, float64]]) Stream[Pair[K, float64]] {
	sums := Aggregate(in, (*exact.Sum).Add, func(total *exact.Sum, partial exact.Sum) { total.Merge(&partial) })
	return Map(sums, func(p Pair[K, exact.Sum]) Pair[K, float64] { return Pair[K, float64]{p.Key, p.Value.Float64()} })
}

func combine[T any, K comparable, A any](in Stream[T], name string, merge func(*A, A), fold func(*totals[K, A], []T)) Stream[Pair[K, A]] {
	checkKey[K](in.Scope())
	partials := Unary(in, name+" locally", exchange.Pipeline[T](), func(v *Vertex, out *Output[Pair[K, A]]) Recv[T] {
		open, plain := newTotals(v, out), 0
		return func(at Time, batch []T) error {
			t := open.At(at)
			fold(t, batch)
			if t.records += len(batch); plain > 0 {
				plain--
				t.drain(out)
			} else if len(t.values) >= maxPartials && v.Workers() > 1 {
				if t.records < 2*maxPartials {
					plain = plainBatches
				}
				t.drain(out)
			}
			return nil
		}
	})
	return keepingTime(Unary(keepingTime(partials), name, exchange.ByLeading[Pair[K, A], K](), func(v *Vertex, out *Output[Pair[K, A]]) Recv[Pair[K, A]] {
		// The two stages may be given different numbers of workers.
		if opaque.Open(partials.Stage()).Workers(opaque.Open(*v).Host.Peers()) == 1 {
			return forward(v, out)
		}
		open := newTotals(v, out)
		return func(at Time, batch []Pair[K, A]) error {
			t := open.At(at)
			known, numbers := len(t.values), index.Number(&t.index, batch)
			values := t.extend()
			for i, n := range numbers {
				if int(n) == known { // new keys are numbered in order
					values[n] = batch[i].Value
					known++
				} else {
					merge(&values[n], batch[i].Value)
				}
			}
			return nil
		}
	}))
}

// totals has an A for each key of one time.
type totals[K comparable, A any] struct {
	index   index.Index[K]
	values  []A
	records int // that were folded in
}

// extend gives new keys a zero value, and returns all values by their key's number.
func (t *totals[K, A]) extend() []A {
	t.values = index.Extend(t.values, len(t.index.Keys))
	return t.values
}

func (t *totals[K, A]) clear() {
	t.index.Clear()
	t.values, t.records = index.Empty(t.values), 0
}

func (t *totals[K, A]) drain(out *Output[Pair[K, A]]) {
	for n, k := range t.index.Keys {
		out.Send(Pair[K, A]{k, t.values[n]})
	}
	t.clear()
}

// newTotals returns totals for each time, which are sent when the time is complete.
func newTotals[K comparable, A any](v *Vertex, out *Output[Pair[K, A]]) *scope.PerTime[totals[K, A]] {
	v.Stateless()
	return scope.NewPerTime(v, func(_ Time, t *totals[K, A]) error {
		t.drain(out)
		return nil
	})
}
