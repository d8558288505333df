package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/exact"
)

const (
	// maxPartials is how many keys a worker combines before it passes them on.
	maxPartials = 1 << 17
	// If they stood for under two records each, it combines only within each of so many
	// batches, which needs no more than the cache, before it tries again.
	plainBatches = 4096
	// If even a batch hardly shrinks, it passes on so many as they are.
	rawBatches = 63
)

// Aggregate folds each key's values in an epoch into an A, which starts as its zero
// value. Where keys repeat, each worker first adds up its own records, and those partial
// results are exchanged and merged, so neither function may depend on order.
func Aggregate[K comparable, V, A any](in Stream[Pair[K, V]], add func(total *A, value V), merge func(total *A, partial A)) Stream[Pair[K, A]] {
	return combine(in, "aggregate", shape.RecordOf[V]().Flat && shape.RecordOf[V]().Err == nil, merge, func(t *exchange.Table[K, A], batch []Pair[K, V]) {
		numbers := exchange.NumberLeading(t, batch)
		values := t.Values()
		for i, n := range numbers {
			add(&values[n], batch[i].Value)
		}
	})
}

// Count gives each distinct record of an epoch with the number of times it occurs.
func Count[T comparable](in Stream[T]) Stream[Pair[T, int64]] {
	return combine(in, "count", true, func(total *int64, n int64) { *total += n }, func(t *exchange.Table[T, int64], batch []T) {
		numbers := exchange.NumberLeading(t, batch)
		counts := t.Values()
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

// combine folds records where they are, and merges the results by key. If records can
// travel, those that folding would not reduce go to their key's worker instead.
func combine[T any, K comparable, A any](in Stream[T], name string, travel bool, merge func(*A, A), fold func(*exchange.Table[K, A], []T)) Stream[Pair[K, A]] {
	checkKey[K](in.Scope())
	local := scope.NewStage(in.Scope(), name+" locally")
	inlet, partials := scope.AddInput(local, in, exchange.Pipeline[T]()), scope.AddOutput[Pair[K, A]](local)
	unfolded := scope.AddOutput[T](local)
	local.Build(func(v *Vertex) {
		out, rawOut := partials.Open(v), unfolded.Open(v)
		open, plain, raw := newTotals(v, out), 0, 0
		inlet.OnRecv(v, func(at Time, batch []T) error {
			if raw > 0 {
				raw--
				rawOut.Forward(batch)
				return nil
			}
			t := open.At(at)
			fold(&t.Table, batch)
			if t.records += len(batch); plain > 0 {
				if plain--; travel && 8*t.Len() > 7*t.records {
					raw, plain = rawBatches, max(0, plain-rawBatches)
				}
				t.drain(out)
			} else if t.Len() >= maxPartials && v.Workers() > 1 {
				if t.records < 2*maxPartials {
					plain = plainBatches
				}
				t.drain(out)
			}
			return nil
		})
	})

	final := scope.NewStage(in.Scope(), name)
	merged := scope.AddInput(final, keepingTime(partials.Stream()), exchange.ByLeading[Pair[K, A], K]())
	var records scope.Inlet[T]
	if travel {
		records = scope.AddInput(final, unfolded.Stream(), exchange.ByLeading[T, K]())
	}
	outlet := scope.AddOutput[Pair[K, A]](final)
	final.Build(func(v *Vertex) {
		out := outlet.Open(v)
		open := newTotals(v, out)
		if travel {
			records.OnRecv(v, func(at Time, batch []T) error {
				fold(&open.At(at).Table, batch)
				return nil
			})
		}
		// The two stages may be given different numbers of workers.
		if opaque.Open(local).Workers(opaque.Open(*v).Host.Peers()) == 1 {
			merged.OnRecv(v, forward(v, out))
			return
		}
		merged.OnRecv(v, func(at Time, batch []Pair[K, A]) error {
			open.At(at).merge(batch, merge)
			return nil
		})
	})
	return keepingTime(outlet.Stream())
}

// totals has an A for each key of one time.
type totals[K comparable, A any] struct {
	exchange.Table[K, A]
	records int // that were folded in
}

func (t *totals[K, A]) merge(partials []Pair[K, A], merge func(*A, A)) {
	known, numbers := t.Len(), exchange.NumberLeading(&t.Table, partials)
	values := t.Values()
	for i, n := range numbers {
		if int(n) == known { // new keys are numbered in order
			values[n] = partials[i].Value
			known++
		} else {
			merge(&values[n], partials[i].Value)
		}
	}
}

func (t *totals[K, A]) drain(out *Output[Pair[K, A]]) {
	values := t.Values()
	for n, k := range t.Keys() {
		out.Send(Pair[K, A]{k, values[n]})
	}
	t.Clear()
	t.records = 0
}

// newTotals returns totals for each time, which are sent when the time is complete.
func newTotals[K comparable, A any](v *Vertex, out *Output[Pair[K, A]]) *scope.PerTime[totals[K, A]] {
	v.Stateless()
	return scope.NewPerTime(v, func(_ Time, t *totals[K, A]) error {
		t.drain(out)
		return nil
	})
}
