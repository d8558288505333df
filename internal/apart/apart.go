// Package apart allocates small things on cache lines of their own. The allocator packs
// them side by side, whichever worker asks, and a line that two cores write by turns
// costs more than a whole callback.
package apart

import "reflect"

const bytes = 64

// New returns a pointer to a copy of value.
func New[T any](value T) *T {
	padded := &struct {
		_     [bytes]byte
		value T
		_     [bytes]byte
	}{value: value}
	return &padded.value
}

// Make returns n zero values, in an array of whole lines with room for more. The
// allocator aligns such an array, and append keeps it whole as it doubles.
func Make[T any](n int) []T {
	size := int(reflect.TypeFor[T]().Size()) | bytes
	step := bytes / (size & -size)
	return make([]T, n, (n/step+1)*step)
}

// Ready returns a slice to append to: s, or an empty one from [Make] if s has no array.
func Ready[T any](s []T) []T {
	if cap(s) == 0 {
		return Make[T](0)
	}
	return s
}
