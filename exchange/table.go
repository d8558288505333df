package exchange

import (
	"reflect"

	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/internal/shape"
)

// A Table is a hash map that looks up a batch of keys at a time. It numbers its entries
// from 0, in order of arrival, so that more about them can lie in plain slices. Keys are
// compared as by [Key.Equal] and stored in canonical form. Adding one of a type that
// [NewKey] refuses panics.
//
// The zero Table is empty and ready to use. It must not be copied once used, and is not
// safe for concurrent use. A pointer to a value, and the slices of keys and values, are
// valid until an entry is next added or removed. It gives its memory back as it empties.
type Table[K comparable, V any] struct {
	index  index.Index[K]
	values []V
}

// NumberLeading returns the number of the key with which each record starts, and adds
// those that are new with a zero value. K must be T, or its first field. The next call
// reuses the result. With many keys it is several times faster than [Table.Put], since
// their cache misses overlap.
func NumberLeading[T any, K comparable, V any](t *Table[K, V], records []T) []uint32 {
	numbers := index.Number(&t.index, records)
	t.values = index.Extend(t.values, len(t.index.Keys))
	shape.Warm(t.values, numbers)
	return numbers
}

// Keys returns the keys by their number. One may be replaced only by an equal one.
func (t *Table[K, V]) Keys() []K { return t.index.Keys }

// Values returns the values by their key's number, for editing.
func (t *Table[K, V]) Values() []V { return t.values }

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return len(t.values) }

// Bytes returns the size of the table's memory, without what its entries point to.
func (t *Table[K, V]) Bytes() int {
	return t.index.Bytes() + cap(t.values)*int(reflect.TypeFor[V]().Size())
}

// Find returns the value for k, or nil.
func (t *Table[K, V]) Find(k K) *V {
	if n := t.index.Find(k); n >= 0 {
		return &t.values[n]
	}
	return nil
}

// Put returns the value for k, first adding a zero value if there is none.
func (t *Table[K, V]) Put(k K) (v *V, added bool) {
	n := t.index.Put(k)
	if added = n == len(t.values); added {
		t.values = index.Extend(t.values, n+1)
	}
	return &t.values[n], added
}

// Delete removes k and reports whether it was there. The last entry takes its number.
func (t *Table[K, V]) Delete(k K) bool {
	n := t.index.Delete(k)
	if n >= 0 {
		t.values = index.Remove(t.values, n)
	}
	return n >= 0
}

// DeleteFunc removes the entries for which del returns true. The others keep their order,
// and are numbered from 0 again. Del must not use the table.
func (t *Table[K, V]) DeleteFunc(del func(k K, v *V) bool) {
	keys, kept := t.index.Keys, 0
	for n, k := range keys {
		if !del(k, &t.values[n]) {
			keys[kept], t.values[kept] = k, t.values[n]
			kept++
		}
	}
	if kept < len(keys) {
		t.index.Truncate(kept)
		t.values = index.Shorten(t.values, kept)
	}
}

// Clear removes every entry. It keeps the memory, unless that is far more than they needed.
func (t *Table[K, V]) Clear() {
	t.index.Clear()
	t.values = index.Empty(t.values)
}
