package graphio

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Order returns the positions of ids in ascending order of id, and equal ids in
// order of position. It sorts by radix, and takes fewer than 2^32 ids.
func Order[N ID](ids []N) []uint32 {
	order := make([]uint32, len(ids))
	if slices.IsSorted(ids) {
		for i := range order {
			order[i] = uint32(i)
		}
		return order
	}
	keys := make([]sortKey, len(ids))
	switch ids := any(ids).(type) {
	case []uint32:
		orderIntegers(keys, ids)
	case []uint64:
		orderIntegers(keys, ids)
	case []Name:
		for i := range keys {
			keys[i].at = uint32(i)
		}
		orderNames(keys, make([]sortKey, len(keys)), ids, 0)
	}
	for i, k := range keys {
		order[i] = k.at
	}
	return order
}

// A sortKey is 12 bytes rather than 16 because its 64 bits are in two halves.
type sortKey struct{ low, high, at uint32 }

func (k sortKey) value() uint64 { return uint64(k.high)<<32 | uint64(k.low) }

func orderIntegers[N uint32 | uint64](keys []sortKey, ids []N) {
	for i, id := range ids {
		keys[i] = sortKey{uint32(id), uint32(uint64(id) >> 32), uint32(i)}
	}
	sortKeys(keys, make([]sortKey, len(keys)))
}

// orderNames sorts names that agree before depth, eight bytes at a time.
func orderNames(keys, spare []sortKey, names []Name, depth int) {
	const deepest = 256
	if len(keys) < 16 || depth >= deepest {
		slices.SortFunc(keys, func(a, b sortKey) int {
			return cmp.Or(cmp.Compare(names[a.at], names[b.at]), cmp.Compare(a.at, b.at))
		})
		return
	}
	for i := range keys {
		var word [8]byte
		name := names[keys[i].at]
		copy(word[:], name[min(depth, len(name)):])
		keys[i].high, keys[i].low = binary.BigEndian.Uint32(word[:]), binary.BigEndian.Uint32(word[4:])
	}
	sortKeys(keys, spare)
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].value() == keys[0].value() {
			n++
		}
		if n > 1 {
			orderNames(keys[:n], spare, names, depth+8)
		}
		keys = keys[n:]
	}
}

// sortKeys is a stable radix sort on only those bits that vary.
func sortKeys(keys, spare []sortKey) {
	const digitBits, digits = 11, 1 << 11
	if len(keys) < digits/16 {
		slices.SortStableFunc(keys, func(a, b sortKey) int { return cmp.Compare(a.value(), b.value()) })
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
