package static

import "math/bits"

// A bitmap is a set of small numbers.
type bitmap []uint64

// newBitmap has room for the numbers up to largest.
func newBitmap(largest uint32) bitmap { return make(bitmap, largest/64+1) }

func (b bitmap) has(x uint32) bool { return b[x/64]&(1<<(x%64)) != 0 }
func (b bitmap) add(x uint32)      { b[x/64] |= 1 << (x % 64) }

// A census is a bitmap that can count its members.
type census struct {
	bitmap
	before []uint32 // the members before each word
	total  uint64
}

func (b bitmap) census() *census {
	c := &census{bitmap: b, before: make([]uint32, len(b))}
	for i, word := range b {
		c.before[i] = uint32(c.total)
		c.total += uint64(bits.OnesCount64(word))
	}
	return c
}

// below returns the number of members less than x.
func (c *census) below(x uint32) uint32 {
	return c.before[x/64] + uint32(bits.OnesCount64(c.bitmap[x/64]&(1<<(x%64)-1)))
}

// members returns the first n that are at least from.
func (b bitmap) members(from uint32, n int) []uint32 {
	members := make([]uint32, 0, n)
	for i, mask := from/64, ^uint64(0)<<(from%64); len(members) < n; i, mask = i+1, ^uint64(0) {
		for word := b[i] & mask; word != 0 && len(members) < n; word &= word - 1 {
			members = append(members, 64*i+uint32(bits.TrailingZeros64(word)))
		}
	}
	return members
}

// uniteAll makes each worker's bitmap the union of them all. Each merges one part.
func (b bitmap) uniteAll(t *team) {
	part := func(w int) bitmap { return b[w*len(b)/t.size : (w+1)*len(b)/t.size] }
	boxes := make([][]uint64, t.size)
	for w := range boxes {
		boxes[w] = part(w)
	}
	swap(t, boxes, 0) // lent: no part is written here until its worker has answered
	merged := make([]uint64, len(part(t.me)))
	for w, box := range boxes {
		for i, word := range box {
			merged[i] |= word
		}
		boxes[w] = merged
	}
	swap(t, boxes, 0)
	for w, box := range boxes {
		copy(part(w), box)
	}
}
