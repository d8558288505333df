// Package mail carries letters between the goroutines of a process, and lets
// those goroutines sleep until something happens.
package mail

import "sync/atomic"

const pageSize = 64

type page[T any] struct {
	letters [pageSize]T
	next    *page[T]
}

type pad [64]byte // keeps the two ends off each other's cache lines

// Queue is an unbounded FIFO for one writer and one reader at a time. The reader
// sees the letters of one Publish all at once. The zero value is empty.
type Queue[T any] struct {
	_       pad
	last    *page[T]
	written uint64
	_       pad

	published atomic.Uint64
	_         pad

	reading *page[T]
	read    uint64
	_       pad

	first *page[T]
	spare atomic.Pointer[page[T]] // a page that the reader has finished
}

// Add returns a zero letter to fill in before the next Publish.
func (q *Queue[T]) Add() *T {
	if q.written%pageSize == 0 {
		q.turn()
	}
	q.written++
	return &q.last.letters[(q.written-1)%pageSize]
}

func (q *Queue[T]) turn() {
	fresh := q.spare.Swap(nil)
	if fresh == nil {
		fresh = new(page[T])
	}
	if q.last == nil {
		q.first = fresh
	} else {
		q.last.next = fresh
	}
	q.last = fresh
}

// Publish shows the reader all letters added so far, and returns how many there
// have ever been.
func (q *Queue[T]) Publish() uint64 {
	q.published.Store(q.written)
	return q.written
}

// Ready returns the number of letters that Next can return.
func (q *Queue[T]) Ready() int { return int(q.published.Load() - q.read) }

// Next returns the oldest ready letter, valid until the next call.
func (q *Queue[T]) Next() *T {
	if q.read%pageSize == 0 {
		if done := q.reading; done == nil {
			q.reading, q.first = q.first, nil
		} else {
			q.reading = done.next
			*done = page[T]{}
			q.spare.Store(done)
		}
	}
	q.read++
	return &q.reading.letters[(q.read-1)%pageSize]
}
