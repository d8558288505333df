package arena

import "unsafe"

const (
	lineBytes = 64
	// A line read in order costs about this many times less than one read at random.
	sweepGain = 8
	// mostSwept is the size of an array that still leaves room in the cache for others.
	mostSwept = 4 << 20
)

// Sweep loads a whole array into the cache, if that costs less than so many lookups would
// in misses. It reports whether it did.
func Sweep[T any](s []T, lookups int) bool {
	var item T
	bytes := len(s) * int(unsafe.Sizeof(item))
	if bytes > min(lookups*sweepGain*lineBytes, mostSwept) {
		return false
	}
	read(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), bytes))
	return true
}

//go:noinline
func read(b []byte) (sum byte) {
	for i := 0; i < len(b); i += lineBytes {
		sum += b[i]
	}
	return sum
}
