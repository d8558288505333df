package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// A pile's chunks grow with it, between these numbers of items. The piles of a band of
// neighbouring groups cut theirs from shared blocks, so that the memory which they give back
// is in pieces large enough to build on.
const (
	leastChunk = 32
	mostChunk  = 1 << 11
	bandGroups = 16
)

// piles is a growing heap of items for each key group. Items are never copied to make room.
type piles[T any] struct {
	newest [exchange.Groups][]T
	full   [exchange.Groups][][]T
	bands  [exchange.Groups / bandGroups]band[T]
}

type band[T any] struct {
	blocks [][]T // the last has room
	items  int   // that have been cut
}

// grow makes room in a group's newest chunk.
func (p *piles[T]) grow(arrays arena.Of[T], group int) {
	b, size := &p.bands[group/bandGroups], min(leastChunk<<min(len(p.chunks(group))/2, 8), mostChunk)
	last := len(b.blocks) - 1
	if last < 0 || len(b.blocks[last])+size > cap(b.blocks[last]) {
		b.blocks, last = append(b.blocks, arrays.Make(max(size, min(max(bandGroups*size, b.items/8), arrays.Most())))), last+1
	}
	end := len(b.blocks[last])
	p.newest[group], b.blocks[last] = b.blocks[last][end:end:end+size], b.blocks[last][:end+size]
	b.items += size
}

// chunks returns all of a group's items.
func (p *piles[T]) chunks(group int) [][]T {
	if p.newest[group] != nil {
		p.full[group], p.newest[group] = append(p.full[group], p.newest[group]), nil
	}
	return p.full[group]
}

func (p *piles[T]) len(group int) (n int) {
	for _, chunk := range p.chunks(group) {
		n += len(chunk)
	}
	return n
}

// free gives up a group's items. It must be called for every group, in order.
func (p *piles[T]) free(arrays arena.Of[T], group int) {
	if p.newest[group], p.full[group] = nil, nil; group%bandGroups == bandGroups-1 {
		b := &p.bands[group/bandGroups]
		for _, block := range b.blocks {
			arrays.Free(block)
		}
		*b = band[T]{}
	}
}
