package window

import "math/bits"

// An index finds the numbers of rows by the hashes of their keys. Unlike an
// exchange.Table it holds no key, and at about 8 bytes a row it stays in the cache.
// A full bucket overflows into the next.
type index []bucket

// A bucket fills from its first slot.
type bucket struct {
	tags    uint64 // a byte for each slot: 0 if it is empty, or else a tag
	numbers [8]int32
}

const (
	// An index is built with minLoad rows in a bucket, and again once it has maxLoad.
	minLoad, maxLoad = 3, 6

	lowBits, highBits = 0x0101010101010101, 0x8080808080808080
)

// tagOf avoids the top bits of a hash, which one worker's keys have in common.
func tagOf(hash uint64) uint64 { return hash>>32&0x7f | 0x80 }

func (x index) home(hash uint64) int { return int(uint64(uint32(hash)) * uint64(len(x)) >> 32) }

func (x index) next(at int) int {
	if at++; at == len(x) {
		return 0
	}
	return at
}

// matches has the high bit of each byte whose slot has a hash's tag, and perhaps of
// later slots that are in use.
func (b *bucket) matches(hash uint64) uint64 {
	differences := b.tags ^ tagOf(hash)*lowBits
	return (differences - lowBits) &^ differences & highBits
}

// first returns the number in the first of some matches, or in slot 0 if there is none.
func (b *bucket) first(matches uint64) int32 { return b.numbers[bits.TrailingZeros64(matches)>>3&7] }

func (b *bucket) full() bool { return b.tags>>63 != 0 }

func (b *bucket) add(hash uint64, number int32) {
	used := bits.Len64(b.tags) & 56
	b.tags |= tagOf(hash) << used
	b.numbers[used>>3] = number
}

// add adds a row that the index does not have.
func (x index) add(hash uint64, number int32) {
	at := x.home(hash)
	for x[at].full() {
		at = x.next(at)
	}
	x[at].add(hash, number)
}

// guess gives each hash its likeliest row, or any other. It has no branch to
// mispredict, so its cache misses overlap.
func (x index) guess(hashes []uint64, numbers []int32) {
	numbers = numbers[:len(hashes)]
	for i, hash := range hashes {
		b := &x[x.home(hash)]
		numbers[i] = b.first(b.matches(hash))
	}
}

// emptied returns the memory of an index that had this many rows, unless little was used.
func (x index) emptied(rows int) index {
	if len(x) > 2*rows+8 {
		return nil
	}
	clear(x)
	return x
}
