package collection

import "github.com/gyre/gyre/timely/collection/internal/arena"

// A told has this many bits for each key of the graph, so that ids may have gaps, and is
// worth clearing for a round with one key to expand for this many bits.
const (
	toldBitsPerKey  = 8
	toldBitsPerWork = 1 << 11
)

// told is the small integer keys to which a worker has, in one epoch, already sent an offer
// from a value that is at most bound. A second from bound itself cannot win. In a wide
// search that is most of them, and a bitmap stays in the cache where the winners do not.
type told[V, E any] struct {
	bits  []uint64
	bound V
	epoch uint64
	fresh []E
}

// prepare starts a round in which this many keys, mostly of this value, are expanded.
func (t *told[V, E]) prepare(value V, order func(a, b V) int, work, keys int) {
	switch size := toldBitsPerKey*keys + 64; {
	case work < size/toldBitsPerWork:
		return
	case t.bits == nil:
		t.bits = make([]uint64, size/64)
	case order(value, t.bound) < 0:
		clear(t.bits)
	}
	t.bound = value
}

// sift returns the keys that have not been told, until the next call, and notes them all.
func (t *told[V, E]) sift(keys []E) []E {
	t.fresh = sized(t.fresh, len(keys))
	bits, fresh, n := t.bits, t.fresh, 0
	for i := range keys {
		fresh[n] = keys[i]
		if id := arena.Word(&keys[i]); id/64 < uint64(len(bits)) {
			word := bits[id/64]
			bits[id/64] = word | 1<<(id%64)
			n -= int(word >> (id % 64) & 1)
		}
		n++
	}
	return fresh[:n]
}
