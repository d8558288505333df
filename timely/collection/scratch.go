package collection

import (
	"iter"
	"reflect"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

var arenas = scope.NewLocal(func(*timely.Vertex) *arena.Arena { return new(arena.Arena) })

// arraysOf returns the worker's source of bulk arrays.
func arraysOf[T any](v *timely.Vertex) arena.Of[T] { return arena.For[T](arenas.Get(v)) }

var pools sync.Map // of *sync.Pool, by reflect.Type

// pool recycles scratch memory between all stages. The collector empties it when
// the program idles.
type pool[T any] struct{ shared *sync.Pool }

func poolOf[T any]() pool[T] {
	shared, ok := pools.Load(reflect.TypeFor[T]())
	if !ok {
		shared, _ = pools.LoadOrStore(reflect.TypeFor[T](), &sync.Pool{New: func() any { return new(T) }})
	}
	return pool[T]{shared.(*sync.Pool)}
}

func (p pool[T]) get() *T  { return p.shared.Get().(*T) }
func (p pool[T]) put(x *T) { p.shared.Put(x) }

// sized returns a slice of length n, reusing s if it can. The contents are unspecified.
func sized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/2)
	}
	return s[:n]
}

// emptied keeps a slice's memory if it is small.
func emptied[T any](s []T) []T {
	if cap(s) > fewChanges {
		return nil
	}
	clear(s)
	return s[:0]
}

// empty is emptied for a table.
func empty[K comparable, V any](t *exchange.Table[K, V]) {
	if t.Len() > fewChanges {
		*t = exchange.Table[K, V]{}
	}
	t.Clear()
}

// runs yields the bounds of each run of n keys.
func runs(n int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := 0; from < n && yield(from, min(from+runKeys, n)); from += runKeys { //nolint:revive // the condition yields
		}
	}
}

func held[T any](s []T) int { return cap(s) * int(reflect.TypeFor[T]().Size()) }
