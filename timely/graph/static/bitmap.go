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

// uniteAll makes each worker's bitmap the union of them all.
func (b bitmap) uniteAll(t *team) {
	mergeAll(t, b, func(union, words []uint64) {
		for i, word := range words {
			union[i] |= word
		}
	})
}

// appendNew appends the members that old lacks, and adds them to it.
func (b bitmap) appendNew(members []uint32, old bitmap) []uint32 {
	for i, word := range b {
		for fresh := word &^ old[i]; fresh != 0; fresh &= fresh - 1 {
			members = append(doubled(members, 1), uint32(64*i+bits.TrailingZeros64(fresh)))
		}
		old[i] |= word
	}
	return members
}
