// Package arena recycles large pointer-free arrays between types.
//
// The collector lets garbage grow as large as what is live, and a library may not change
// that. Memory that is freed here is reused at once instead, so bulk data peaks near its
// real size and is faulted in only once. It all stays on the Go heap: an array that is
// never freed goes with its arena.
//
// It holds all of package collection's unsafe code.
package arena

import (
	"slices"
	"sort"
	"sync"
	"unsafe"

	"github.com/gyre/gyre/exchange"
)

const (
	pageBytes    = 256
	segmentBytes = 8 << 20
	// Arrays outside these sizes are left to the collector.
	leastBytes = 2 << 10
	mostBytes  = segmentBytes
)

type segment [segmentBytes / 8]uint64

func (s *segment) address() uintptr { return uintptr(unsafe.Pointer(s)) }

// spare holds empty segments until they are wanted or the collector takes them.
var spare = sync.Pool{New: func() any { return new(segment) }}

// An Arena is one goroutine's memory. The zero value is empty.
type Arena struct {
	segments []*segment // by address
	free     []extent   // by address; neighbours in one segment are merged
	next     int        // where in free the search for room resumes
}

type extent struct {
	segment       *segment
	offset, bytes int
}

// usedFirst is how many extents are tried before the end of a segment, which may never have
// been touched and so costs no memory yet.
const usedFirst = 32

func (a *Arena) take(bytes int) unsafe.Pointer {
	for tried := range min(len(a.free), usedFirst) {
		if i := (a.next + tried) % len(a.free); a.free[i].bytes >= bytes && a.free[i].offset+a.free[i].bytes < segmentBytes {
			a.next = i
			break
		}
	}
	for tried := 0; tried < len(a.free) && a.free[a.next%len(a.free)].bytes < bytes; tried++ {
		a.next++
	}
	if a.next %= max(1, len(a.free)); len(a.free) == 0 || a.free[a.next].bytes < bytes {
		s := spare.Get().(*segment)
		a.segments = slices.Insert(a.segments, a.segmentsUpTo(s.address()), s)
		a.next = a.extentsBefore(s.address())
		a.free = slices.Insert(a.free, a.next, extent{s, 0, segmentBytes})
	}
	e := &a.free[a.next]
	p := unsafe.Add(unsafe.Pointer(e.segment), e.offset)
	if e.offset, e.bytes = e.offset+bytes, e.bytes-bytes; e.bytes == 0 {
		a.free = slices.Delete(a.free, a.next, a.next+1)
	}
	return p
}

func (a *Arena) segmentsUpTo(address uintptr) int {
	return sort.Search(len(a.segments), func(i int) bool { return a.segments[i].address() > address })
}

func (a *Arena) extentsBefore(address uintptr) int {
	return sort.Search(len(a.free), func(i int) bool { return a.free[i].segment.address()+uintptr(a.free[i].offset) >= address })
}

func (a *Arena) give(address uintptr, bytes int) {
	n := a.segmentsUpTo(address) - 1
	if n < 0 || address-a.segments[n].address() >= segmentBytes {
		return
	}
	s, i := a.segments[n], a.extentsBefore(address)
	freed, end := extent{s, int(address - s.address()), bytes}, i
	if i < len(a.free) && a.free[i].segment == s && a.free[i].offset == freed.offset+bytes {
		freed.bytes += a.free[i].bytes
		end++
	}
	if i > 0 && a.free[i-1].segment == s && a.free[i-1].offset+a.free[i-1].bytes == freed.offset {
		i--
		freed.offset, freed.bytes = a.free[i].offset, freed.bytes+a.free[i].bytes
	}
	if freed.bytes < segmentBytes {
		a.free = slices.Replace(a.free, i, end, freed)
		return
	}
	a.free, a.segments = slices.Delete(a.free, i, end), slices.Delete(a.segments, n, n+1)
	spare.Put(s)
}

// Of makes and frees arrays of one type. Its zero value, and that for a type with
// pointers, leave all to the collector.
type Of[T any] struct{ arena *Arena }

// For returns an arena's source of arrays of T.
func For[T any](a *Arena) Of[T] {
	if !exchange.CodecFor[T]().Flat() {
		return Of[T]{}
	}
	return Of[T]{a}
}

// bytes returns the room that n items take in the arena, or 0 if they do not go there.
func (o Of[T]) bytes(n int) int {
	var item T
	if bytes := n * int(unsafe.Sizeof(item)); o.arena != nil && bytes >= leastBytes && bytes <= mostBytes {
		return (bytes + pageBytes - 1) &^ (pageBytes - 1)
	}
	return 0
}

// Most returns the length of the largest array that is recycled, or 1 for a huge T.
func (Of[T]) Most() int {
	var item T
	return max(1, mostBytes/max(1, int(unsafe.Sizeof(item))))
}

// Make returns an empty slice with room for n items, whose contents are unspecified.
func (o Of[T]) Make(n int) []T {
	if bytes := o.bytes(n); bytes > 0 {
		return unsafe.Slice((*T)(o.arena.take(bytes)), n)[:0]
	}
	return make([]T, 0, n)
}

// Free gives up a slice, which must have the start and capacity that it was made with. It
// ignores one that was made elsewhere.
func (o Of[T]) Free(s []T) {
	if bytes := o.bytes(cap(s)); bytes > 0 {
		o.arena.give(uintptr(unsafe.Pointer(unsafe.SliceData(s))), bytes)
	}
}

// Zeros frees old and returns n zero items.
func (o Of[T]) Zeros(old []T, n int) []T {
	o.Free(old)
	s := o.Make(n)[:n]
	clear(s)
	return s
}

// Move returns s's items with room for n in all, and frees s.
func (o Of[T]) Move(s []T, n int) []T {
	moved := append(o.Make(n), s...)
	o.Free(s)
	return moved
}

// Copy frees old, which must not overlap src, and returns a copy of src with no spare room.
func (o Of[T]) Copy(old, src []T) []T {
	o.Free(old)
	if len(src) == 0 {
		return nil
	}
	return append(o.Make(len(src)), src...)
}
