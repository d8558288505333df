// Package bitset is a set of stage numbers that is read in order.
package bitset

import (
	"math/bits"

	"github.com/gyre/gyre/internal/apart"
)

// Set has a summary level, so that a sweep skips the stages that are not in it. The zero
// value is empty.
type Set struct{ words, summary []uint64 }

// Add puts i in the set.
func (b *Set) Add(i int) {
	for i/64 >= len(b.words) {
		b.words, b.summary = append(b.words, make([]uint64, 64)...), append(apart.Ready(b.summary), 0)
	}
	b.words[i>>6] |= 1 << (i & 63)
	b.summary[i>>12] |= 1 << (i >> 6 & 63)
}

// Remove takes out i, which must be in the set.
func (b *Set) Remove(i int) {
	if b.words[i>>6] &^= 1 << (i & 63); b.words[i>>6] == 0 {
		b.summary[i>>12] &^= 1 << (i >> 6 & 63)
	}
}

// Next returns the least member at or after i, or -1.
func (b *Set) Next(i int) int {
	word := i >> 6
	if word >= len(b.words) {
		return -1
	}
	if rest := b.words[word] >> (i & 63); rest != 0 {
		return i + bits.TrailingZeros64(rest)
	}
	for word++; word < len(b.words); word = word&^63 + 64 {
		if rest := b.summary[word>>6] >> (word & 63); rest != 0 {
			word += bits.TrailingZeros64(rest)
			return word<<6 + bits.TrailingZeros64(b.words[word])
		}
	}
	return -1
}
