package arena

import (
	"math/bits"
	"reflect"
	"unsafe"
)

// IsInteger reports whether T is an integer type, named or not.
func IsInteger[T any]() bool { return isInteger(reflect.TypeFor[T]()) }

func isInteger(t reflect.Type) bool { return reflect.Int <= t.Kind() && t.Kind() <= reflect.Uintptr }

// IsWord reports whether T is 1, 2, 4 or 8 bytes of nothing but integers, so that two values
// are equal just when their bits are.
func IsWord[T any]() bool {
	t := reflect.TypeFor[T]()
	return t.Size() <= 8 && bits.OnesCount(uint(t.Size())) == 1 && integerBytes(t) == t.Size()
}

// integerBytes leaves out padding, and blank fields, which == ignores.
func integerBytes(t reflect.Type) (n uintptr) {
	switch {
	case isInteger(t):
		return t.Size()
	case t.Kind() == reflect.Array:
		return uintptr(t.Len()) * integerBytes(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				n += integerBytes(field.Type)
			}
		}
	}
	return n
}

// Word returns the bits of a value, for generic code that cannot convert one. T must satisfy
// [IsWord].
func Word[T any](x *T) uint64 {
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

// Leading returns the K with which a record starts. K must be T, its first field, or that
// field's first and so on.
func Leading[K, T any](record *T) K { return *(*K)(unsafe.Pointer(record)) }
