package collection

import (
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// queueChunk is the number of items in each chunk of a queue.
const queueChunk = 16 * runKeys

// queue is items in order of arrival, which are never copied to make room.
type queue[T any] struct {
	arrays arena.Of[T]
	chunks [][]T
	taken  int // from the first chunk
	len    int
}

func (q *queue[T]) open(v *timely.Vertex) { q.arrays = arraysOf[T](v) }

func (q *queue[T]) push(item T) {
	last := len(q.chunks) - 1
	if last < 0 {
		q.chunks, last = append(q.chunks, nil), 0 // the first grows as needed
	} else if len(q.chunks[last]) == queueChunk {
		q.chunks, last = append(q.chunks, q.arrays.Make(queueChunk)), last+1
	}
	q.chunks[last] = append(q.chunks[last], item)
	q.len++
}

// at returns the ith oldest item.
func (q *queue[T]) at(i int) T { return q.chunks[(q.taken+i)/queueChunk][(q.taken+i)%queueChunk] }

// take moves the oldest items to dst, and returns those that it has filled: at least one,
// unless either is empty.
func (q *queue[T]) take(dst []T) []T {
	if q.len == 0 {
		return nil
	}
	first := q.chunks[0]
	n := copy(dst, first[q.taken:])
	clear(first[q.taken:][:n])
	switch q.taken, q.len = q.taken+n, q.len-n; {
	case q.len == 0 && cap(first) < queueChunk:
		q.chunks[0], q.taken = first[:0], 0
	case q.len == 0 || q.taken == queueChunk:
		q.arrays.Free(first)
		q.chunks[0], q.chunks, q.taken = nil, q.chunks[1:], 0
	}
	return dst[:n]
}
