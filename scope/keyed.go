package scope

import (
	"iter"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/shape"
)

// Keyed is a vertex's map from keys to values, saved and moved by key group. The
// stage's inputs must be partitioned by the same key. A pointer to a value is
// valid until the next Put or Delete, or the end of the callback.
type Keyed[K comparable, V any] struct {
	key     *exchange.Key[K]
	groups  [exchange.Groups]exchange.Table[K, V]
	changed [exchange.Groups]bool
	deep    bool // a copy of a value can be used to edit it
}

// NewKeyed returns an empty map that the engine keeps for v. Call it from the factory.
func NewKeyed[K comparable, V any](v *Vertex, name string) *Keyed[K, V] {
	key, err := exchange.NewKey[K]()
	if err != nil {
		v.Fail(err)
	}
	m := &Keyed[K, V]{key: key, deep: shape.RecordOf[V]().Deep}
	v.Keep(name, ByGroup, keyedState[K, V]{m})
	v.lastKept().Type = exchange.CodecFor[K]().Signature() + " to " + exchange.CodecFor[V]().Signature()
	v.ReportSize(m.bytes)
	return m
}

// edit returns the table for a hash, which the caller may change.
func (m *Keyed[K, V]) edit(hash uint64) *exchange.Table[K, V] {
	group := exchange.Group(hash)
	m.changed[group] = true
	return &m.groups[group]
}

// Get returns a copy of k's value, and whether it has one. Edits to a map, slice or
// pointer's target in it are saved too.
func (m *Keyed[K, V]) Get(k K) (value V, ok bool) {
	hash := m.key.Hash(k)
	if found := m.groups[exchange.Group(hash)].Find(hash, k); found != nil {
		if m.deep {
			m.edit(hash)
		}
		return *found, true
	}
	return value, false
}

// Put returns k's value for editing, adding a zero one if there was none.
func (m *Keyed[K, V]) Put(k K) (value *V, added bool) {
	hash := m.key.Hash(k)
	return m.edit(hash).Put(hash, k)
}

// Delete removes k, and reports whether it was there.
func (m *Keyed[K, V]) Delete(k K) bool {
	hash := m.key.Hash(k)
	return m.edit(hash).Delete(hash, k)
}

// Len returns the number of keys.
func (m *Keyed[K, V]) Len() (n int) {
	for group := range m.groups {
		n += m.groups[group].Len()
	}
	return n
}

func (m *Keyed[K, V]) bytes() (n int) {
	for group := range m.groups {
		n += m.groups[group].Bytes()
	}
	return n
}

// All yields every key with its value for editing, in no fixed order. The loop may
// delete the key that it was just given, and must not add any.
func (m *Keyed[K, V]) All() iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		for group := range m.groups {
			for k, value := range m.groups[group].All() {
				m.changed[group] = true
				if !yield(k, value) {
					return
				}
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
	var entries []entry[K, V]
	for group := range m.groups {
		if !m.changed[group] && (!w.Full() || m.groups[group].Len() == 0) {
			continue
		}
		m.changed[group], entries = false, entries[:0]
		for k, value := range m.groups[group].All() {
			entries = append(entries, entry[K, V]{k, *value})
		}
		if len(entries) == 0 {
			w.Replace(group, nil)
			continue
		}
		chunk, err := exchange.CodecFor[entry[K, V]]().Append(nil, entries)
		if err != nil {
			return err
		}
		w.Replace(group, chunk)
	}
	return nil
}

func (m keyedState[K, V]) Load(group int, chunk []byte) error {
	entries, _, err := exchange.CodecFor[entry[K, V]]().Decode(nil, chunk)
	table := &m.groups[group]
	table.Reserve(len(entries))
	for _, e := range entries {
		value, _ := table.Put(m.key.Hash(e.Key), e.Key)
		*value = e.Value
	}
	return err
}
