package collection

import (
	"fmt"
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
)

// Weighted is a value and how many copies of it there are.
type Weighted[V any] struct {
	Value  V
	Weight int64
}

// Reduce replaces each key's values with those that f emits for them. The values are
// distinct, in ascending order, of positive weight, never empty, and valid until f
// returns. A change to a key costs a call with all its values, so prefer [Count],
// [Sum], [Min], [Max] and [TopK] where they fit.
func Reduce[K, V, O comparable](c Collection[K, V], f func(key K, values []Weighted[V], emit func(O))) Collection[K, O] {
	order := orderOf[V](c.scope)
	return reduce(c, "reduce", nil, func() logic[K, V, O] {
		var sorted []Weighted[V]
		var emitted []entry[O]
		emit := func(result O) { emitted = append(emitted, entry[O]{value: result, weight: 1}) }
		return func(results []entry[O], k K, values []entry[V]) []entry[O] {
			sorted = sorted[:0]
			for _, e := range values {
				if e.weight > 0 {
					sorted = append(sorted, Weighted[V]{e.value, e.weight})
				}
			}
			if len(sorted) == 0 {
				return results
			}
			slices.SortFunc(sorted, func(a, b Weighted[V]) int { return order(a.Value, b.Value) })
			emitted = results
			f(k, sorted, emit)
			if results, emitted = emitted, nil; len(sorted) > fewChanges {
				sorted = nil
			}
			return results
		}
	})
}

// either is a value of one of two collections. Those of the first sort first.
type either[A, B any] struct {
	Second bool
	A      A
	B      B
}

// CoGroup is [Reduce] over two collections. It calls f for each key that is in either.
func CoGroup[K, A, B, O comparable](a Collection[K, A], b Collection[K, B], f func(key K, as []Weighted[A], bs []Weighted[B], emit func(O))) Collection[K, O] {
	both := Map(a, func(k K, a A) (K, either[A, B]) { return k, either[A, B]{A: a} }).
		Concat(Map(b, func(k K, b B) (K, either[A, B]) { return k, either[A, B]{Second: true, B: b} }))
	sides := poolOf[timely.Pair[[]Weighted[A], []Weighted[B]]]()
	return Reduce(both, func(k K, values []Weighted[either[A, B]], emit func(O)) {
		split := sides.get()
		as, bs := split.Key[:0], split.Value[:0]
		for _, v := range values {
			if v.Value.Second {
				bs = append(bs, Weighted[B]{v.Value.B, v.Weight})
			} else {
				as = append(as, Weighted[A]{v.Value.A, v.Weight})
			}
		}
		f(k, as, bs, emit)
		split.Key, split.Value = as, bs
		sides.put(split)
	})
}

// Distinct keeps one copy of each record whose weight is positive.
func Distinct[K, V comparable](c Collection[K, V]) Collection[K, V] {
	if units, ok := any(c).(Collection[K, Unit]); ok {
		return any(distinctKeys(units)).(Collection[K, V])
	}
	records := Map(c, func(k K, v V) (timely.Pair[K, V], Unit) { return timely.Pair[K, V]{Key: k, Value: v}, Unit{} })
	return Map(distinctKeys(records), func(p timely.Pair[K, V], _ Unit) (K, V) { return p.Key, p.Value })
}

// dropValues leaves only the keys.
func dropValues[K, V comparable](c Collection[K, V]) Collection[K, Unit] {
	if units, ok := any(c).(Collection[K, Unit]); ok {
		return units
	}
	return linear(c, "keys", func(_ timely.Time, batch []Change[K, V], out *timely.Output[Change[K, Unit]]) {
		// A run of one key, as a join or a hot key gives, travels as one change.
		run := Change[K, Unit]{Key: batch[0].Key, Weight: batch[0].Weight}
		for _, change := range batch[1:] {
			if change.Key == run.Key {
				run.Weight = plus(run.Weight, change.Weight)
			} else {
				out.Send(run)
				run = Change[K, Unit]{Key: change.Key, Weight: change.Weight}
			}
		}
		out.Send(run)
	})
}

// distinctKeys gives, once each, the keys whose records' weights add up to more than 0.
func distinctKeys[K, V comparable](c Collection[K, V]) Collection[K, Unit] {
	return judge(dropValues(c), "distinct", verdict[Unit]{0, 1, func(int64) Unit { return Unit{} }})
}

// Count gives each key's number of records. A key with none has no result.
func Count[K, V comparable](c Collection[K, V]) Collection[K, int64] {
	return judge(dropValues(c), "count", verdict[int64]{math.MinInt64, math.MaxInt64, func(n int64) int64 { return n }})
}

// Min keeps each key's least value. Structs compare field by field.
func Min[K, V comparable](c Collection[K, V]) Collection[K, V] {
	return first(c, "min", 1, orderOf[V](c.scope))
}

// Max keeps each key's greatest value.
func Max[K, V comparable](c Collection[K, V]) Collection[K, V] { return greatest(c, "max", 1) }

// TopK keeps each key's k greatest values, counting copies. Structs compare field by
// field, so put the score first.
func TopK[K, V comparable](c Collection[K, V], k int) Collection[K, V] {
	if k < 1 {
		c.scope.Refuse(fmt.Errorf("collection.TopK needs k of at least 1, not %d", k))
	}
	return greatest(c, "topk", k)
}

func greatest[K, V comparable](c Collection[K, V], name string, k int) Collection[K, V] {
	order := orderOf[V](c.scope)
	return first(c, name, k, func(a, b V) int { return order(b, a) })
}

func first[K, V comparable](c Collection[K, V], name string, k int, order func(a, b V) int) Collection[K, V] {
	return reduce(c, name, &ranking[V]{order, int64(k)}, func() logic[K, V, V] {
		return func(results []entry[V], _ K, values []entry[V]) []entry[V] { return append(results, values...) }
	})
}
