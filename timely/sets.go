package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// keyOf returns the Key for K. If K cannot be one, the graph will not start.
func keyOf[K comparable](s *scope.Scope) *exchange.Key[K] {
	key, err := exchange.NewKey[K]()
	s.Refuse(err)
	return key
}

// Distinct keeps one of each record in each epoch. Inside a loop, this and the
// other operators by epoch work on each iteration apart.
func Distinct[T comparable](in Stream[T]) Stream[T] {
	key := keyOf[T](in.Scope())
	return Unary(in, "distinct", exchange.ByValue[T](), func(v *Vertex, out *Output[T]) Recv[T] {
		v.Stateless()
		seen := scope.NewPerTime(v, func(_ Time, seen *exchange.Table[T, struct{}]) error {
			seen.Clear()
			return nil
		})
		return func(t Time, batch []T) error {
			seen := seen.At(t)
			for _, record := range batch {
				if _, added := seen.Put(key.Hash(record), record); added {
					out.Send(key.Canonical(record))
				}
			}
			return nil
		}
	})
}

// Union gives, once each, the records of an epoch that are in either stream.
func Union[T comparable](a, b Stream[T]) Stream[T] { return Distinct(a.Concat(b)) }

// Intersect gives, once each, the records of an epoch that are in both streams.
func Intersect[T comparable](a, b Stream[T]) Stream[T] {
	return sift(a, b, "intersect", inFirst|inSecond)
}

// Except gives, once each, the records of an epoch that are in a and not in b.
func Except[T comparable](a, b Stream[T]) Stream[T] { return sift(a, b, "except", inFirst) }

type membership uint8

const (
	inFirst membership = 1 << iota
	inSecond
)

func sift[T comparable](a, b Stream[T], name string, want membership) Stream[T] {
	key, by := keyOf[T](a.Scope()), exchange.ByValue[T]()
	return Binary(a, b, name, by, by, func(v *Vertex, out *Output[T]) (Recv[T], Recv[T]) {
		v.Stateless()
		seen := scope.NewPerTime(v, func(_ Time, seen *exchange.Table[T, membership]) error {
			for record, in := range seen.All() {
				if *in == want {
					out.Send(record)
				}
			}
			seen.Clear()
			return nil
		})
		mark := func(side membership) Recv[T] {
			return func(t Time, batch []T) error {
				seen := seen.At(t)
				for _, record := range batch {
					in, _ := seen.Put(key.Hash(record), record)
					*in |= side
				}
				return nil
			}
		}
		return mark(inFirst), mark(inSecond)
	})
}
