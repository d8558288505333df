package scope

import (
	"iter"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/internal/shape"
)

// Keyed is a vertex's map from keys to values, saved and moved by key group. The
// stage's inputs must be partitioned by the same key. A pointer to a value is
// valid until a key is next put or deleted, or the end of the callback.
//
// It copies the strings in its keys, so a word does not keep its whole line alive.
type Keyed[K comparable, V any] struct {
	key     *shape.Key
	value   *shape.Record
	index   index.Index[K]
	values  []V     // by the key's number
	groups  []uint8 // likewise
	changed [exchange.Groups]bool
	settled bool // it has been saved or loaded, so a group with keys may be unchanged
	found   []*V
}

// NewKeyed returns an empty map that the engine keeps for v. Call it from the factory.
func NewKeyed[K comparable, V any](v *Vertex, name string) *Keyed[K, V] {
	m := &Keyed[K, V]{key: shape.KeyOf[K](), value: shape.RecordOf[V]()}
	if m.key.Err != nil {
		v.Fail(m.key.Err)
	}
	v.Keep(name, ByGroup, keyedState[K, V]{m})
	v.lastKept().Type = shape.RecordOf[K]().Signature + " to " + m.value.Signature
	v.ReportSize(func() int { return m.index.Bytes() + cap(m.values)*m.value.Size() + cap(m.groups) })
	return m
}

// admit gives zero values to the keys that the index has just gained.
func (m *Keyed[K, V]) admit() {
	keys, had := m.index.Keys, len(m.values)
	m.values, m.groups = index.Extend(m.values, len(keys)), index.Extend(m.groups, len(keys))
	for n := had; n < len(keys); n++ {
		shape.Detach(m.key, &keys[n])
		m.groups[n] = uint8(exchange.Group(shape.Hash(m.key, keys[n])))
		m.edit(n)
	}
}

// edit returns the value of a key's number, which the caller may change.
func (m *Keyed[K, V]) edit(n int) *V {
	m.changed[m.groups[n]] = true
	return &m.values[n]
}

// Get returns a copy of k's value, and whether it has one. Edits to a map, slice or
// pointer's target in it are saved too.
func (m *Keyed[K, V]) Get(k K) (value V, ok bool) {
	switch n := m.index.Find(k); {
	case n < 0:
		return value, false
	case m.value.Deep:
		return *m.edit(n), true
	default:
		return m.values[n], true
	}
}

// Put returns k's value for editing, adding a zero one if there was none.
func (m *Keyed[K, V]) Put(k K) (value *V, added bool) {
	n := m.index.Put(k)
	if added = n == len(m.values); added {
		m.admit()
	}
	return m.edit(n), added
}

// PutLeading is [Keyed.Put] for the key with which each record starts: K must be T, or
// its first field. It returns a value for each record, in a slice that the next call
// reuses. With many keys it is several times faster, since their cache misses overlap.
func PutLeading[T any, K comparable, V any](m *Keyed[K, V], records []T) []*V {
	return m.editAll(index.Number(&m.index, records))
}

func (m *Keyed[K, V]) editAll(numbers []uint32) []*V {
	m.admit()
	m.found = slices.Grow(m.found[:0], len(numbers))[:len(numbers)]
	found, values := m.found[:len(numbers)], m.values
	shape.Warm(values, numbers)
	for i, n := range numbers {
		found[i] = &values[n]
	}
	if m.settled {
		for _, n := range numbers {
			m.changed[m.groups[n]] = true
		}
	}
	return found
}

// Delete removes k, and reports whether it was there.
func (m *Keyed[K, V]) Delete(k K) bool {
	n := m.index.Delete(k)
	if n >= 0 {
		m.edit(n)
		before := cap(m.values)
		if m.values, m.groups = index.Remove(m.values, n), index.Remove(m.groups, n); cap(m.values) < before {
			m.found = nil // it points into the memory that was given back
		}
	}
	return n >= 0
}

// Len returns the number of keys.
func (m *Keyed[K, V]) Len() int { return len(m.values) }

// All yields every key with its value for editing, in no fixed order. The loop may
// delete the key that it was just given, and must not add any.
func (m *Keyed[K, V]) All() iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		// Going backwards, Delete moves only a key that has been seen.
		for n := len(m.values) - 1; n >= 0; n = min(n, len(m.values)) - 1 {
			if !yield(m.index.Keys[n], m.edit(n)) {
				return
			}
		}
	}
}

type entry[K, V any] struct {
	Key   K
	Value V
}

type keyedState[K comparable, V any] struct{ *Keyed[K, V] }

func (m keyedState[K, V]) Save(w StateWriter) error {
	full := w.Full()
	m.settled = true
	if !full && !slices.Contains(m.changed[:], true) {
		return nil
	}
	var sizes [exchange.Groups]int
	for _, group := range m.groups {
		sizes[group]++
	}
	var parts [exchange.Groups][]entry[K, V]
	for group, size := range sizes {
		if m.changed[group] || full && size > 0 {
			parts[group] = make([]entry[K, V], 0, size)
		}
	}
	for n, group := range m.groups {
		if parts[group] != nil {
			parts[group] = append(parts[group], entry[K, V]{m.index.Keys[n], m.values[n]})
		}
	}
	for group := range parts {
		if entries := parts[group]; len(entries) > 0 {
			chunk, err := exchange.CodecFor[entry[K, V]]().Append(nil, entries)
			if err != nil {
				return err
			}
			w.Replace(group, chunk)
		} else if entries != nil {
			w.Replace(group, nil)
		}
		parts[group], m.changed[group] = nil, false
	}
	return nil
}

func (m keyedState[K, V]) Load(group int, chunk []byte) error {
	entries, _, err := exchange.CodecFor[entry[K, V]]().Decode(nil, chunk)
	numbers := index.Number(&m.index, entries)
	m.admit()
	for i, n := range numbers {
		m.values[n] = entries[i].Value
	}
	m.changed[group], m.settled = false, true
	return err
}
