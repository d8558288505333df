package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/index"
	"github.com/gyre/gyre/scope"
)

// checkKey keeps the graph from starting if K cannot be a key.
func checkKey[K comparable](s *scope.Scope) {
	_, err := exchange.NewKey[K]()
	s.Refuse(err)
}

// Distinct keeps one of each record in each epoch. Inside a loop, this and the
// other operators by epoch work on each iteration apart.
func Distinct[T comparable](in Stream[T]) Stream[T] {
	checkKey[T](in.Scope())
	return keepingTime(Unary(in, "distinct", exchange.ByValue[T](), func(v *Vertex, out *Output[T]) Recv[T] {
		v.Stateless()
		seen := scope.NewPerTime(v, func(_ Time, seen *index.Index[T]) error {
			seen.Clear()
			return nil
		})
		return func(t Time, batch []T) error {
			seen := seen.At(t)
			known := len(seen.Keys)
			index.Number(seen, batch)
			out.SendAll(seen.Keys[known:])
			return nil
		}
	}))
}

// Union gives, once each, the records of an epoch that are in either stream.
func Union[T comparable](a, b Stream[T]) Stream[T] { return Distinct(a.Concat(b)) }

// Intersect gives, once each, the records of an epoch that are in both streams.
func Intersect[T comparable](a, b Stream[T]) Stream[T] {
	needEveryRound("Intersect", a.Stage(), b.Stage())
	return sift(a, b, "intersect", inFirst|inSecond)
}

// Except gives, once each, the records of an epoch that are in a and not in b.
func Except[T comparable](a, b Stream[T]) Stream[T] {
	needEveryRound("Except", a.Stage(), b.Stage())
	return sift(a, b, "except", inFirst)
}

type membership uint8

const (
	inFirst membership = 1 << iota
	inSecond
)

func sift[T comparable](a, b Stream[T], name string, want membership) Stream[T] {
	checkKey[T](a.Scope())
	by := exchange.ByValue[T]()
	return keepingTime(Binary(a, b, name, by, by, func(v *Vertex, out *Output[T]) (Recv[T], Recv[T]) {
		v.Stateless()
		seen := scope.NewPerTime(v, func(_ Time, seen *exchange.Table[T, membership]) error {
			for n, in := range seen.Values() {
				if in == want {
					out.Send(seen.Keys()[n])
				}
			}
			seen.Clear()
			return nil
		})
		mark := func(side membership) Recv[T] {
			return func(t Time, batch []T) error {
				seen := seen.At(t)
				numbers := exchange.NumberLeading(seen, batch)
				in := seen.Values()
				for _, n := range numbers {
					in[n] |= side
				}
				return nil
			}
		}
		return mark(inFirst), mark(inSecond)
	}))
}
