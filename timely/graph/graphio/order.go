package graphio

import "github.com/gyre/gyre/internal/radix"

// Order returns the positions of ids in ascending order of id, and equal ids in
// order of position. It sorts by radix, and takes fewer than 2^32 ids.
func Order[N ID](ids []N) []uint32 {
	switch ids := any(ids).(type) {
	case []uint32:
		return radix.Integers(ids)
	case []uint64:
		return radix.Integers(ids)
	default:
		return radix.Strings(ids.([]Name))
	}
}
