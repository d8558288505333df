// Package radix sorts by radix. Its functions return the positions of their input in
// ascending order, with equal values in order of position. They take fewer than 2^32.
package radix

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Integers orders numbers.
func Integers[N uint32 | uint64](values []N) []uint32 {
	keys := make([]sortKey, len(values))
	for i, n := range values {
		keys[i] = sortKey{uint32(n), uint32(uint64(n) >> 32), uint32(i)}
	}
	if !slices.IsSorted(values) {
		sortKeys(keys, make([]sortKey, len(keys)))
	}
	return positions(keys)
}

// Strings orders text by its bytes.
func Strings[S ~string](values []S) []uint32 {
	keys := make([]sortKey, len(values))
	for i := range keys {
		keys[i].at = uint32(i)
	}
	if !slices.IsSorted(values) {
		orderStrings(keys, make([]sortKey, len(keys)), values, 0)
	}
	return positions(keys)
}

func positions(keys []sortKey) []uint32 {
	order := make([]uint32, len(keys))
	for i, k := range keys {
		order[i] = k.at
	}
	return order
}

// A sortKey is 12 bytes rather than 16 because its 64 bits are in two halves.
type sortKey struct{ low, high, at uint32 }

func (k sortKey) value() uint64 { return uint64(k.high)<<32 | uint64(k.low) }

// orderStrings sorts values that agree before depth, eight bytes at a time.
func orderStrings[S ~string](keys, spare []sortKey, values []S, depth int) {
	const deepest = 256
	if len(keys) < 16 || depth >= deepest {
		slices.SortFunc(keys, func(a, b sortKey) int {
			return cmp.Or(strings.Compare(string(values[a.at]), string(values[b.at])), cmp.Compare(a.at, b.at))
		})
		return
	}
	longest := 0
	for i := range keys {
		var word [8]byte
		value := values[keys[i].at]
		if longest = max(longest, len(value)); len(value) >= depth+8 {
			copy(word[:], value[depth:depth+8]) // one load
		} else {
			copy(word[:], value[min(depth, len(value)):])
		}
		keys[i].high, keys[i].low = binary.BigEndian.Uint32(word[:]), binary.BigEndian.Uint32(word[4:])
	}
	if longest <= depth { // they differ at most in trailing zeros
		orderStrings(keys, spare, values, deepest)
		return
	}
	sortKeys(keys, spare)
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].value() == keys[0].value() {
			n++
		}
		if n > 1 {
			orderStrings(keys[:n], spare, values, depth+8)
		}
		keys = keys[n:]
	}
}

// sortKeys is a stable radix sort on only those bits that vary.
func sortKeys(keys, spare []sortKey) {
	const digitBits, digits = 11, 1 << 11
	if len(keys) < digits/16 {
		for i, k := range keys {
			for ; i > 0 && keys[i-1].value() > k.value(); i-- {
				keys[i] = keys[i-1]
			}
			keys[i] = k
		}
		return
	}
	var varying uint64
	for _, k := range keys {
		varying |= k.value() ^ keys[0].value()
	}
	from, to := keys, spare[:len(keys)]
	for varying != 0 {
		shift := uint(bits.TrailingZeros64(varying)) & 63
		varying &^= (digits - 1) << shift
		var next [digits]uint32
		for _, k := range from {
			next[k.value()>>shift%digits]++
		}
		var sum uint32
		for digit, n := range next {
			next[digit], sum = sum, sum+n
		}
		for _, k := range from {
			digit := k.value() >> shift % digits
			to[next[digit]] = k
			next[digit]++
		}
		from, to = to, from
	}
	if &from[0] != &keys[0] {
		copy(keys, from)
	}
}
