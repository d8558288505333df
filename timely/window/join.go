package window

import (
	"fmt"
	"time"

	"github.com/gyre/gyre/timely"
)

// either is a value from one side of a join.
type either[A, B any] struct {
	second bool
	a      A
	b      B
}

func union[K comparable, A, B any](a Keyed[K, A], b Keyed[K, B]) Keyed[K, either[A, B]] {
	first := KeyBy(a, func(p timely.Pair[K, A]) (K, either[A, B]) { return p.Key, either[A, B]{a: p.Value} })
	return first.Concat(KeyBy(b, func(p timely.Pair[K, B]) (K, either[A, B]) { return p.Key, either[A, B]{second: true, b: p.Value} }))
}

// CoGroup is [Aggregate] over two streams, each with its own aggregator. A side that
// has no event for a key and window gives its result's zero value.
func CoGroup[K comparable, V, A, R, W, B, S any](a Keyed[K, V], b Keyed[K, W], kind Kind, first Aggregator[V, A, R], second Aggregator[W, B, S]) Stream[Result[K, Two[R, S]]] {
	a.events.Scope().Refuse(first.check())
	a.events.Scope().Refuse(second.check())
	return Aggregate(union(a, b), kind, Both(
		only(first, func(e either[V, W]) (V, bool) { return e.a, !e.second }),
		only(second, func(e either[V, W]) (W, bool) { return e.b, e.second }),
	))
}

// only aggregates the values that pick finds.
func only[T, V, A, R any](by Aggregator[V, A, R], pick func(T) (V, bool)) Aggregator[T, Two[A, bool], R] {
	return Aggregator[T, Two[A, bool], R]{
		Add: func(total *Two[A, bool], from T) {
			if value, ok := pick(from); ok {
				by.Add(&total.First, value)
				total.Second = true
			}
		},
		Merge: func(total, part *Two[A, bool]) {
			if part.Second {
				by.Merge(&total.First, &part.First)
				total.Second = true
			}
		},
		Result: func(total *Two[A, bool]) (result R) {
			if total.Second {
				result = by.Result(&total.First)
			}
			return result
		},
	}
}

// Join gives f's result for each two events that have the same key and window.
func Join[K comparable, A, B, U any](a Keyed[K, A], b Keyed[K, B], kind Kind, f func(key K, a A, b B) U) Stream[Result[K, U]] {
	return FlatMap(CoGroup(a, b, kind, List[A](), List[B]()), func(r Result[K, Two[[]A, []B]], emit func(Result[K, U])) {
		for _, a := range r.Value.First {
			for _, b := range r.Value.Second {
				emit(Result[K, U]{r.Key, r.Window, f(r.Key, a, b), r.Early})
			}
		}
	})
}

// IntervalJoin gives f's result for each two events that have the same key, where
// b's time less a's is at least lower and at most upper. Either may be negative. A
// result has the later of the two times, and comes when the watermark passes that.
func IntervalJoin[K comparable, A, B, U any](a Keyed[K, A], b Keyed[K, B], lower, upper time.Duration, f func(key K, a Event[A], b Event[B]) U) Stream[U] {
	if lower > upper || lower < -MaxSpan || upper > MaxSpan {
		a.events.Scope().Refuse(fmt.Errorf("an interval from %v to %v: the bounds must be in order, and within 20 years", lower, upper))
	}
	type recent = Two[[]Event[A], []Event[B]] // in order of time
	return process(union(a, b), fmt.Sprintf("interval join %v to %v", lower, upper), Handler[K, either[A, B], recent, U]{
		TTL: max(upper, -lower) + 1,
		OnEvent: func(c *Context[K, recent, U], e either[A, B]) {
			s := c.State()
			s.First, s.Second = since(s.First, c.Time.Add(-upper)), since(s.Second, c.Time.Add(lower))
			if e.second {
				b := Event[B]{e.b, c.Time}
				for i := 0; i < len(s.First) && s.First[i].Time <= c.Time.Add(-lower); i++ {
					c.Emit(f(c.Key, s.First[i], b))
				}
				s.Second = append(s.Second, b)
				return
			}
			a := Event[A]{e.a, c.Time}
			for i := 0; i < len(s.Second) && s.Second[i].Time <= c.Time.Add(upper); i++ {
				c.Emit(f(c.Key, a, s.Second[i]))
			}
			s.First = append(s.First, a)
		},
	})
}

// since drops the events before an instant from a sorted slice.
func since[T any](events []Event[T], at Instant) []Event[T] {
	n := 0
	for n < len(events) && events[n].Time < at {
		n++
	}
	if clear(events[:n]); n == len(events) {
		return events[:0]
	}
	return events[n:]
}
