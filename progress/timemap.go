package progress

import (
	"iter"

	"github.com/gyre/gyre/internal/apart"
)

// headLimit bounds the slice that an insertion may have to shift. It has room for all the
// epochs that an input may run ahead by. Tests lower it.
var headLimit = 288

// TimeMap is a map from times to values, ordered by [Time.Compare]. It does not
// allocate in the steady state while it holds few times, and stays logarithmic
// with many. The zero value is empty. A pointer to a value is valid until the
// map next changes.
type TimeMap[V any] struct {
	head []timed[V] // the earliest entries; empty only if the map is
	tail *tail      // the rest, or nil
}

type timed[V any] struct {
	time  Time
	value V
}

// Len returns the number of times.
func (m *TimeMap[V]) Len() int {
	if m.tail != nil {
		return len(m.head) + m.tail.len()
	}
	return len(m.head)
}

// search returns the index of the first entry of the head at or after t.
func (m *TimeMap[V]) search(t Time) int {
	low, high := 0, len(m.head)
	for low < high {
		if mid := int(uint(low+high) / 2); m.head[mid].time.before(t) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// Find returns the value at t, or nil.
func (m *TimeMap[V]) Find(t Time) *V {
	if found, value := m.Seek(t); found == t {
		return value
	}
	return nil
}

// First returns the earliest time and its value, which is nil in an empty map.
func (m *TimeMap[V]) First() (Time, *V) {
	if len(m.head) == 0 {
		return Time{}, nil
	}
	return m.head[0].time, &m.head[0].value
}

// Seek returns the first time at or after t, and its value or nil.
func (m *TimeMap[V]) Seek(t Time) (Time, *V) {
	if i := m.search(t); i < len(m.head) {
		return m.head[i].time, &m.head[i].value
	}
	if m.tail == nil {
		return Time{}, nil
	}
	found, boxed := m.tail.seek(t)
	value, _ := boxed.(*V)
	return found, value
}

// Put returns the value at t, adding a zero one if there was none.
func (m *TimeMap[V]) Put(t Time) (value *V, added bool) {
	i := m.search(t)
	if i < len(m.head) && m.head[i].time == t {
		return &m.head[i].value, false
	}
	if i == len(m.head) && (m.tail != nil || i == headLimit) {
		if value := m.Find(t); value != nil {
			return value, false
		}
		return m.spill(timed[V]{time: t}), true
	}
	if len(m.head) == headLimit {
		m.spill(m.head[headLimit-1])
	} else {
		m.head = append(apart.Ready(m.head), timed[V]{})
	}
	if i+1 < len(m.head) {
		copy(m.head[i+1:], m.head[i:])
	}
	m.head[i] = timed[V]{time: t}
	return &m.head[i].value, true
}

func (m *TimeMap[V]) spill(e timed[V]) *V {
	if m.tail == nil {
		m.tail = newTail()
	}
	m.tail.put(e.time, &e.value)
	return &e.value
}

// Take removes t and returns its value, or the zero value.
func (m *TimeMap[V]) Take(t Time) (value V) {
	if i := m.search(t); i < len(m.head) && m.head[i].time == t {
		value = m.head[i].value
		last := len(m.head) - 1
		if i < last {
			copy(m.head[i:], m.head[i+1:])
		}
		m.head[last] = timed[V]{}
		m.head = m.head[:last]
	} else if m.tail != nil {
		if taken, ok := m.tail.take(t).(*V); ok {
			value = *taken
		}
	}
	if m.tail != nil {
		m.refill()
	}
	return value
}

func (m *TimeMap[V]) refill() {
	for len(m.head) < headLimit/2 && m.tail.len() > 0 {
		t, _ := m.tail.seek(Time{})
		m.head = append(m.head, timed[V]{t, *m.tail.take(t).(*V)})
	}
	if m.tail.len() == 0 {
		m.tail = nil
	}
}

// All yields the entries in order. The map must not change meanwhile.
func (m *TimeMap[V]) All() iter.Seq2[Time, *V] {
	return func(yield func(Time, *V) bool) {
		for i := range m.head {
			if !yield(m.head[i].time, &m.head[i].value) {
				return
			}
		}
		if m.tail != nil {
			m.tail.each(func(t Time, value any) bool { return yield(t, value.(*V)) })
		}
	}
}
