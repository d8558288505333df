package collection

import "github.com/gyre/gyre/timely/collection/internal/arena"

// A pile's chunks grow with it, between these numbers of items.
const (
	leastChunk = 32
	mostChunk  = 1 << 11
)

// pile is a growing heap of items, which are never copied to make room.
type pile[T any] struct {
	newest []T
	full   [][]T
	inFull int
}

// grow makes room in newest.
func (p *pile[T]) grow(arrays arena.Of[T]) {
	if p.newest != nil {
		p.full, p.inFull = append(p.full, p.newest), p.inFull+len(p.newest)
	}
	p.newest = arrays.Make(min(max(leastChunk, min(512, 4*p.inFull), p.inFull/4), mostChunk))
}

// chunks returns all the items.
func (p *pile[T]) chunks() [][]T {
	if p.newest != nil {
		p.full, p.newest = append(p.full, p.newest), nil
	}
	return p.full
}

func (p *pile[T]) free(arrays arena.Of[T]) {
	for _, chunk := range p.chunks() {
		arrays.Free(chunk)
	}
	*p = pile[T]{}
}
