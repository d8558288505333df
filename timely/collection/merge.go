package collection

import (
	"math"
	"math/bits"
	"slices"
)

// entry is a change to one key's values.
type entry[V any] struct {
	value  V
	tick   tick
	weight int64
}

// fewValues is how many distinct entries are merged by scanning rather than hashing.
const fewValues = 12

// merger adds up the entries that have the same value and tick.
type merger[V comparable] struct {
	is     identity[V]
	slots  []int32
	sample []entry[V]
}

// merge works in place, and drops entries whose weights come to 0.
func (m *merger[V]) merge(entries []entry[V]) []entry[V] {
	if len(entries) == 1 && entries[0].weight != 0 {
		return entries
	}
	n, next := 0, 0
	if !m.is.irregular {
	scan:
		for ; next < len(entries) && n < fewValues; next++ {
			e := entries[next]
			for i := range entries[:n] {
				if seen := &entries[i]; seen.value == e.value && seen.tick == e.tick {
					seen.weight = plus(seen.weight, e.weight)
					continue scan
				}
			}
			entries[n] = e
			n++
		}
	}
	if next < len(entries) {
		n = m.mergeByHash(append(entries[:n], entries[next:]...))
	}
	kept := entries[:0]
	for _, e := range entries[:n] {
		if e.weight != 0 {
			kept = append(kept, e)
		}
	}
	return kept
}

func (m *merger[V]) mergeByHash(entries []entry[V]) (n int) {
	slots := sized(m.slots, 4<<bits.Len(uint(len(entries))))
	if len(slots) <= 1<<14 {
		m.slots = slots
	}
	clear(slots)
	mask := len(slots) - 1
	for _, e := range entries {
		for i := int(m.is.Hash(e.value)+uint64(e.tick)*0x9e3779b9) & mask; ; i = (i + 1) & mask {
			if slots[i] == 0 {
				entries[n] = e
				n++
				slots[i] = int32(n)
				break
			}
			seen := &entries[slots[i]-1]
			if seen.tick == e.tick && (seen.value == e.value || m.is.irregular && m.is.Equal(seen.value, e.value)) {
				seen.weight = plus(seen.weight, e.weight)
				break
			}
		}
	}
	return n
}

// repetitive estimates whether each value occurs several times, from the repeats in
// a sample that is long enough to have some if so.
func (m *merger[V]) repetitive(values []V) bool {
	const short = 32
	if len(values) <= short {
		return len(values) > 3 && values[0] == values[1] && values[1] == values[2] && values[2] == values[3]
	}
	n := min(len(values), max(short, 4*int(math.Sqrt(float64(len(values))))))
	m.sample = m.sample[:0]
	for _, value := range values[:n] {
		m.sample = append(m.sample, entry[V]{value: value, weight: 1})
	}
	return n-len(m.merge(m.sample)) >= min(short, n/2)
}

// positive merges entries and keeps those whose weight is above 0.
func (m *merger[V]) positive(entries []entry[V]) []entry[V] {
	return slices.DeleteFunc(m.merge(entries), func(e entry[V]) bool { return e.weight < 0 })
}
