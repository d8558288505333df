package window

import "math/bits"

// A heap is events with the earliest first. A slice sorted by time is one.
type heap[T any] []Event[T]

func (h *heap[T]) push(e Event[T]) {
	*h = append(*h, e)
	events, i := *h, len(*h)-1
	for ; i > 0 && e.Time < events[(i-1)/2].Time; i = (i - 1) / 2 {
		events[i] = events[(i-1)/2]
	}
	events[i] = e
}

func (h *heap[T]) pop() Event[T] {
	events, n := *h, len(*h)-1
	first, moved, i := events[0], events[n], 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && events[child+1].Time < events[child].Time {
			child++
		}
		if moved.Time <= events[child].Time {
			break
		}
		events[i] = events[child]
	}
	events[i], events[n] = moved, Event[T]{}
	*h = events[:n]
	return first
}

// next returns the earliest time, or End.
func (h heap[T]) next() Instant {
	if len(h) == 0 {
		return End
	}
	return h[0].Time
}

// A backlog is a heap that holds its first event in place. Most have no other, and
// so cost no allocation and no cache miss.
type backlog[T any] struct {
	first Event[T]
	any   bool
	later heap[T]
}

func (b *backlog[T]) push(e Event[T]) {
	switch {
	case !b.any:
		b.first, b.any = e, true
	case e.Time < b.first.Time:
		b.later.push(b.first)
		b.first = e
	default:
		b.later.push(e)
	}
}

func (b *backlog[T]) pop() Event[T] {
	first := b.first
	if b.first, b.any = (Event[T]{}), len(b.later) > 0; b.any {
		b.first = b.later.pop()
	}
	return first
}

// next returns the earliest time, or End.
func (b *backlog[T]) next() Instant {
	if !b.any {
		return End
	}
	return b.first.Time
}

// An alarm asks for an entry of a store once the watermark reaches a time.
type alarm struct {
	at    Instant
	entry uint32
}

// alarms is a radix heap: bucket b has the alarms whose time first differs from now
// at bit b-1. Advancing takes whole buckets and divides at most one, and only ever
// appends, so an alarm costs a few sequential copies where a tree would search.
type alarms struct {
	now     uint64
	buckets [65]*block
	free    *block
	len     int
}

type block struct {
	alarms [254]alarm
	len    int
	next   *block
}

// rank maps instants to unsigned numbers in the same order.
func rank(at Instant) uint64 { return uint64(at) ^ 1<<63 }

func (q *alarms) add(a alarm) {
	bucket := &q.buckets[bits.Len64(max(rank(a.at), q.now)^q.now)]
	b := *bucket
	if b == nil || b.len == len(b.alarms) {
		if b = q.free; b == nil {
			b = new(block)
		}
		q.free = b.next
		b.len, b.next, *bucket = 0, *bucket, b
	}
	b.alarms[b.len] = a
	b.len++
	q.len++
}

// advance removes the alarms at or before a watermark, and gives them to ring in
// runs, in no fixed order. Ring may add later ones.
func (q *alarms) advance(watermark Instant, ring func([]alarm)) {
	top := bits.Len64(rank(watermark) ^ q.now)
	taken := q.buckets
	clear(q.buckets[:top+1])
	q.now = rank(watermark)
	for _, b := range taken[:top+1] {
		for b != nil {
			q.len -= b.len
			due := b.alarms[:0]
			for _, a := range b.alarms[:b.len] {
				if a.at <= watermark {
					due = append(due, a)
				} else {
					q.add(a)
				}
			}
			ring(due)
			b.next, q.free, b = q.free, b, b.next
		}
	}
}
