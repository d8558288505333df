// Package opaque lets a public type carry an internal value that Gyre's other
// packages can reach and users cannot.
package opaque

// Box is the underlying type of such public types, which convert to and from it.
type Box[T any] struct{ value T }

// Of returns a Box that holds value.
func Of[T any](value T) Box[T] { return Box[T]{value} }

// Open returns the value in a Box, or in a type defined as one.
func Open[T any, B ~struct{ value T }](b B) T { return Box[T](b).value }
