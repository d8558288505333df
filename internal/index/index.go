// Package index numbers keys, a batch at a time, so that what belongs to them can lie in
// plain slices. Short strings and integers are compared inside the table, where a lookup
// reads one cache line and follows no pointer.
package index

import (
	"reflect"
	"slices"

	"github.com/gyre/gyre/internal/shape"
)

const (
	// A batch of under few keys is looked up one by one.
	few = 8
	// maxKeys is the capacity of the largest table whose numbers stay below 2³¹.
	maxKeys = 13 << 27
)

// An Index numbers keys from 0, in order of arrival. K must be fit to be a key. The zero
// Index is empty.
type Index[K comparable] struct {
	// Keys has each key in canonical form, by its number.
	Keys []K

	table
	key     *shape.Key
	numbers []uint32
}

// Number returns the number of the key with which each record starts, and adds those
// that are new. The result is valid until the next call.
func Number[K comparable, T any](x *Index[K], records []T) []uint32 {
	x.prepare()
	return x.number(shape.Leading[K](x.key, records))
}

func (x *Index[K]) number(keys shape.Keys[K]) []uint32 {
	x.numbers = slices.Grow(x.numbers[:0], keys.Len)[:keys.Len]
	if keys.Len < few {
		for i := range x.numbers {
			x.numbers[i] = uint32(x.put(x.print(keys.At(i)), keys.At(i)))
		}
		return x.numbers
	}
	var r run
	for from := 0; from < keys.Len; from += runLength {
		n := min(runLength, keys.Len-from)
		inexact := keys.Prints(x.key, x.seed, from, r.prints[:n])
		if x.lookUp(&r, n); inexact {
			x.confirm(&r, n, keys, from)
		}
		for _, i := range r.todo[:r.left] {
			r.numbers[i] = uint32(x.put(r.prints[i], keys.At(from+int(i))))
		}
		copy(x.numbers[from:], r.numbers[:n])
	}
	return x.numbers
}

// confirm compares the keys whose prints are only hashes with those that they matched,
// and lists those that differ too. Put decides about them, since keys such as NaN are
// equal in spite of ==.
func (x *Index[K]) confirm(r *run, n int, keys shape.Keys[K], from int) {
	shape.Touch(x.key, x.Keys, r.numbers[:n])
	r.left = 0
	for i, number := range r.numbers[:n] {
		if number == unknown || r.prints[i].More == shape.Inexact && x.Keys[number] != *keys.At(from + i) {
			r.todo[r.left] = uint8(i)
			r.left++
		}
	}
}

func (x *Index[K]) prepare() {
	if x.buckets == nil {
		if x.key = shape.KeyOf[K](); x.key.Err != nil {
			panic(x.key.Err)
		}
		x.grow(1)
	}
}

// grow rebuilds the index with room for some keys.
func (x *Index[K]) grow(keys int) {
	if keys > maxKeys {
		panic("gyre: a vertex has more than 1.7 billion keys: use more workers")
	}
	x.resize(keys)
	x.Keys = shape.Grown(x.Keys, capacity(len(x.buckets)))
}

func (x *Index[K]) print(k *K) shape.Print { return shape.PrintOf(x.key, x.seed, k) }

// locate returns the slot that has k, or else the empty one that would.
func (x *Index[K]) locate(p shape.Print, k *K) int {
	i := x.first(p)
	for p.More == shape.Inexact && x.at(i).rest != 0 && !shape.Equal(x.key, x.Keys[x.at(i).number()], *k) {
		i = x.seek(i+1, p)
	}
	return i
}

func (x *Index[K]) put(p shape.Print, k *K) int {
	s := x.at(x.locate(p, k))
	if s.rest != 0 {
		return s.number()
	}
	if len(x.Keys) == capacity(len(x.buckets)) {
		x.grow(len(x.Keys) + 1)
		s = x.at(x.locate(p, k))
	}
	if x.key.Regular {
		x.Keys = append(x.Keys, *k)
	} else {
		x.Keys = append(x.Keys, shape.Canonical(x.key, *k))
	}
	*s = slot{p.Hash, p.More | uint64(len(x.Keys))}
	return len(x.Keys) - 1
}

// Put returns k's number, and adds k if it is new.
func (x *Index[K]) Put(k K) int {
	x.prepare()
	return x.put(x.print(&k), &k)
}

// Find returns k's number, or -1.
func (x *Index[K]) Find(k K) int {
	if len(x.Keys) == 0 {
		return -1
	}
	return x.at(x.locate(x.print(&k), &k)).number()
}

// Delete removes k and returns the number that it had, or -1. The last key takes that
// number: see [Remove]. An Index gives its memory back as it empties.
func (x *Index[K]) Delete(k K) int {
	if len(x.Keys) == 0 {
		return -1
	}
	i := x.locate(x.print(&k), &k)
	number := x.at(i).number()
	if number < 0 {
		return -1
	}
	last := &x.Keys[len(x.Keys)-1]
	x.at(x.locate(x.print(last), last)).rest -= uint64(len(x.Keys) - 1 - number)
	x.remove(i)
	if x.Keys = Remove(x.Keys, number); x.sparse(len(x.Keys)) {
		x.grow(2 * len(x.Keys))
	}
	return number
}

// Truncate keeps the first n of Keys, which the caller may have rearranged.
func (x *Index[K]) Truncate(n int) {
	kept := x.Keys[:n]
	clear(x.Keys[n:])
	clear(x.buckets)
	if x.Keys = x.Keys[:0]; x.sparse(n) {
		x.grow(2 * n)
	}
	for run := range slices.Chunk(kept, runLength) {
		Number(x, run)
	}
}

// Clear removes every key. It keeps the memory, unless that is far more than they needed.
func (x *Index[K]) Clear() {
	if had := len(x.Keys); x.sparse(had) {
		*x = Index[K]{}
	} else if had > 0 {
		clear(x.buckets)
		x.Keys = Empty(x.Keys)
	}
}

// Bytes returns the size of the index, without what its keys point to.
func (x *Index[K]) Bytes() int {
	return len(x.buckets)*bucketBytes + cap(x.Keys)*int(reflect.TypeFor[K]().Size())
}

// Extend adds zero values to a slice that lies beside an Index, until it has n.
func Extend[V any](values []V, n int) []V {
	if n > cap(values) {
		values = shape.Grown(values, max(n, 2*cap(values)))
	}
	clear(values[min(len(values), n):n]) // they are zero, but a fresh page that is read first faults twice
	return values[:n]
}

// Remove does to such a slice what [Index.Delete] does to the keys.
func Remove[V any](values []V, number int) []V {
	last := len(values) - 1
	values[number] = values[last]
	return Shorten(values, last)
}

// Shorten does to such a slice what [Index.Truncate] does to the keys.
func Shorten[V any](values []V, n int) []V {
	if cap(values) > 1024 && 32*n < cap(values) {
		return append(make([]V, 0, 2*n), values[:n]...)
	}
	clear(values[n:])
	return values[:n]
}

// Empty does to such a slice what [Index.Clear] does to the keys.
func Empty[V any](values []V) []V {
	if cap(values) > 1024 && 32*len(values) < cap(values) {
		return nil
	}
	clear(values)
	return values[:0]
}
