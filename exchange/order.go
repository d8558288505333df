package exchange

import "github.com/gyre/gyre/internal/shape"

// NewOrder returns a total order on T that is the same in every process. The
// function returns -1, 0 or +1, as [cmp.Compare] does, and does not allocate.
//
// Numbers sort by value with NaN first, false before true, strings by their
// bytes and times by their instant. Structs, arrays and slices sort by their
// first part that differs, a shorter slice first. Pointers sort by their
// targets, nil first. Two keys compare as 0 exactly when [Key.Equal] holds.
//
// Maps, interfaces, channels, functions, recursive types and math/big numbers
// are refused with an error naming the field.
func NewOrder[T any]() (func(a, b T) int, error) { return shape.Order[T]() }
