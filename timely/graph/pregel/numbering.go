package pregel

import (
	"math"
	"slices"

	"github.com/gyre/gyre/exchange"
)

// A numbering gives ids dense numbers in order of first sight, so that supersteps
// index arrays and hash nothing.
type numbering[ID comparable] struct {
	key   *exchange.Key[ID]
	table exchange.Table[ID, uint32]
	ids   []ID

	hashes  []uint64
	numbers []uint32
}

// prefetchRun is how many lookups' cache misses overlap.
const prefetchRun = 256

// number returns the number of each id, valid until the next call.
func (n *numbering[ID]) number(ids []ID) []uint32 {
	n.numbers = n.numbers[:0]
	if n.hashes == nil {
		n.hashes = make([]uint64, prefetchRun)
	}
	for run := range slices.Chunk(ids, prefetchRun) {
		hashes := n.hashes[:len(run)]
		exchange.HashLeading(n.key, run, hashes)
		n.table.Prefetch(hashes)
		for i, id := range run {
			number, added := n.table.Put(hashes[i], id)
			if added {
				if uint64(len(n.ids)) == math.MaxUint32 {
					panic("pregel: more than 2^32 - 1 vertices on one worker")
				}
				*number, n.ids = uint32(len(n.ids)), append(roomy(n.ids), n.key.Canonical(id))
			}
			n.numbers = append(n.numbers, *number)
		}
	}
	return n.numbers
}

// roomy has room for one more. Append would grow a long slice by only a quarter, and
// so copy it five times over.
func roomy[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s))
}

// extend adds zero values to s until it has n.
func extend[T any](s []T, n int) []T {
	if n > cap(s) {
		s = slices.Grow(s, max(n-len(s), len(s)))
	}
	return append(s, make([]T, n-len(s))...)
}

// dense reports whether visiting all of a set in order beats visiting some at random.
func dense(some, all int) bool { return some > all/16 }
