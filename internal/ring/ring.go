// Package ring provides a growable FIFO for one goroutine.
package ring

// Ring is a FIFO that allocates only to grow. The zero value is empty.
type Ring[T any] struct {
	items []T // its length is 0 or a power of two
	head  int
	count int
}

// Len returns the number of items.
func (r *Ring[T]) Len() int { return r.count }

// At returns the item with i older ones before it.
func (r *Ring[T]) At(i int) *T { return &r.items[(r.head+i)&(len(r.items)-1)] }

// Push adds the newest item.
func (r *Ring[T]) Push(item T) { *r.Add() = item }

// Add is Push of a zero item, to fill in.
func (r *Ring[T]) Add() *T {
	if r.count == len(r.items) {
		grown := make([]T, max(8, 2*r.count)) // eight words make whole cache lines
		copy(grown[copy(grown, r.items[r.head:]):], r.items[:r.head])
		r.items, r.head = grown, 0
	}
	r.count++
	return r.At(r.count - 1)
}

// Pop removes and returns the oldest item.
func (r *Ring[T]) Pop() T {
	item := r.items[r.head]
	r.Drop()
	return item
}

// Drop removes the oldest item.
func (r *Ring[T]) Drop() {
	var zero T
	r.items[r.head] = zero
	r.head = (r.head + 1) & (len(r.items) - 1)
	if r.count--; r.count == 0 && len(r.items) > 1<<12 {
		*r = Ring[T]{}
	}
}
