package arena

import (
	"reflect"
	"unsafe"
)

// IsInteger reports whether T is an integer type, named or not.
func IsInteger[T any]() bool {
	kind := reflect.TypeFor[T]().Kind()
	return reflect.Int <= kind && kind <= reflect.Uintptr
}

// Ordinal returns the bits of an integer, for generic code that cannot convert one. T must
// satisfy [IsInteger].
func Ordinal[T any](x *T) uint64 {
	switch p := unsafe.Pointer(x); unsafe.Sizeof(*x) {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	default:
		return uint64(*(*uint8)(p))
	}
}
