// Package splitmix draws random numbers by their index, so that any worker can make
// any part of a generated input.
package splitmix

import "math"

// Draw returns output i, from 0, of the SplitMix64 generator.
func Draw(seed, i uint64) uint64 {
	z := seed + (i+1)*0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// Two scales the low and the high half of a draw to numbers below n, which is at most 1<<32.
func Two(draw, n uint64) (low, high uint32) {
	return uint32(draw & math.MaxUint32 * n >> 32), uint32(draw >> 32 * n >> 32)
}
