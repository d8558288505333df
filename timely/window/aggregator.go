package window

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gyre/gyre/timely/exact"
)

// An Aggregator folds a window's values of V into a total of A, and makes a result
// R of it. A total starts as the zero A. Values and totals come in no fixed order
// or grouping, so the result must not depend on either.
type Aggregator[V, A, R any] struct {
	// Add adds a value to a total.
	Add func(total *A, value V)
	// Merge adds part to total. It must not change part or keep its memory.
	Merge func(total, part *A)
	// Result must not change total or keep its memory. Total has at least one value.
	Result func(total *A) R
}

func (a Aggregator[V, A, R]) check() error {
	if a.Add == nil || a.Merge == nil || a.Result == nil {
		return errors.New("an Aggregator needs all of Add, Merge and Result")
	}
	return nil
}

// Integer is any type that [Sum] can add.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

func plus[N Integer](total, part *N) { *total += *part }

func itself[A any](total *A) A { return *total }

// Count counts values.
func Count[V any]() Aggregator[V, int64, int64] {
	return Aggregator[V, int64, int64]{func(n *int64, _ V) { *n++ }, plus[int64], itself[int64]}
}

// Sum adds integers. It overflows as N does.
func Sum[N Integer]() Aggregator[N, N, N] {
	return Aggregator[N, N, N]{func(total *N, n N) { *total += n }, plus[N], itself[N]}
}

// FloatSum adds floats exactly, and rounds only the result.
func FloatSum() Aggregator[float64, exact.Sum, float64] {
	return Aggregator[float64, exact.Sum, float64]{(*exact.Sum).Add, (*exact.Sum).Merge, (*exact.Sum).Float64}
}

// Mean is [FloatSum] divided by [Count].
func Mean() Aggregator[float64, Two[exact.Sum, int64], float64] {
	both := Both(FloatSum(), Count[float64]())
	return Aggregator[float64, Two[exact.Sum, int64], float64]{both.Add, both.Merge, func(total *Two[exact.Sum, int64]) float64 {
		return total.First.Float64() / float64(total.Second)
	}}
}

// Best is the total of [Min], [Max] and [MaxFunc].
type Best[V any] struct {
	value V
	found bool
}

// Min gives the least value, as the built-in min does.
func Min[V cmp.Ordered]() Aggregator[V, Best[V], V] {
	return best(func(a, b V) V { return min(a, b) })
}

// Max gives the greatest value, as the built-in max does.
func Max[V cmp.Ordered]() Aggregator[V, Best[V], V] {
	return best(func(a, b V) V { return max(a, b) })
}

// MaxFunc gives the greatest value by compare, which should tell unequal values apart.
func MaxFunc[V any](compare func(a, b V) int) Aggregator[V, Best[V], V] {
	return best(func(a, b V) V {
		if compare(a, b) < 0 {
			return b
		}
		return a
	})
}

func best[V any](better func(a, b V) V) Aggregator[V, Best[V], V] {
	add := func(total *Best[V], value V) {
		if total.found {
			value = better(total.value, value)
		}
		*total = Best[V]{value, true}
	}
	merge := func(total, part *Best[V]) {
		if part.found {
			add(total, part.value)
		}
	}
	return Aggregator[V, Best[V], V]{add, merge, func(total *Best[V]) V { return total.value }}
}

// List gives all the values, in no fixed order. Results of overlapping windows
// share whatever the values point to.
func List[V any]() Aggregator[V, []V, []V] {
	return Aggregator[V, []V, []V]{
		Add:    func(total *[]V, value V) { *total = append(*total, value) },
		Merge:  func(total, part *[]V) { *total = append(*total, *part...) },
		Result: func(total *[]V) []V { return slices.Clone(*total) },
	}
}

// Two is the total or the result of [Both].
type Two[A, B any] struct {
	First  A
	Second B
}

// Both runs two aggregators over the same values.
func Both[V, A, R, B, S any](first Aggregator[V, A, R], second Aggregator[V, B, S]) Aggregator[V, Two[A, B], Two[R, S]] {
	return Aggregator[V, Two[A, B], Two[R, S]]{
		Add: func(total *Two[A, B], value V) {
			first.Add(&total.First, value)
			second.Add(&total.Second, value)
		},
		Merge: func(total, part *Two[A, B]) {
			first.Merge(&total.First, &part.First)
			second.Merge(&total.Second, &part.Second)
		},
		Result: func(total *Two[A, B]) Two[R, S] {
			return Two[R, S]{first.Result(&total.First), second.Result(&total.Second)}
		},
	}
}
