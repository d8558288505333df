package collection

import (
	"reflect"
	"sync"
)

var pools sync.Map // of *sync.Pool, by reflect.Type

// pool recycles scratch memory between all stages. The collector empties it when
// the program idles.
type pool[T any] struct{ shared *sync.Pool }

func poolOf[T any]() pool[T] {
	shared, _ := pools.LoadOrStore(reflect.TypeFor[T](), &sync.Pool{New: func() any { return new(T) }})
	return pool[T]{shared.(*sync.Pool)}
}

func (p pool[T]) get() *T  { return p.shared.Get().(*T) }
func (p pool[T]) put(x *T) { p.shared.Put(x) }

// sized returns a slice of length n, reusing s if it can. The contents are unspecified.
func sized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
