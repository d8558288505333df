package timely

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// Map replaces each record with f's result.
func Map[T, U any](in Stream[T], f func(T) U) Stream[U] {
	return keepingTime(Unary(in, "map", exchange.Pipeline[T](), func(v *Vertex, out *Output[U]) Recv[T] {
		v.Stateless()
		return func(_ Time, batch []T) error {
			for _, record := range batch {
				out.Send(f(record))
			}
			return nil
		}
	}))
}

// Filter keeps the records for which keep returns true.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	return keepingTime(Unary(in, "filter", exchange.Pipeline[T](), func(v *Vertex, out *Output[T]) Recv[T] {
		v.Stateless()
		return func(_ Time, batch []T) error {
			kept := 0
			for _, record := range batch {
				// Copying every record costs less than a branch that nobody can predict.
				var step int
				if batch[kept] = record; keep(record) {
					step = 1
				}
				kept += step
			}
			out.Forward(batch[:kept])
			return nil
		}
	}))
}

// FlatMap replaces each record with those that f emits, however many.
func FlatMap[T, U any](in Stream[T], f func(record T, emit func(U))) Stream[U] {
	return keepingTime(Unary(in, "flatmap", exchange.Pipeline[T](), func(v *Vertex, out *Output[U]) Recv[T] {
		v.Stateless()
		emit := out.Send
		return func(_ Time, batch []T) error {
			for _, record := range batch {
				f(record, emit)
			}
			return nil
		}
	}))
}

// Inspect calls f with each record and its time, and passes the stream on.
func Inspect[T any](in Stream[T], f func(Time, T)) Stream[T] {
	return keepingTime(Unary(in, "inspect", exchange.Pipeline[T](), func(v *Vertex, out *Output[T]) Recv[T] {
		v.Stateless()
		return func(t Time, batch []T) error {
			for _, record := range batch {
				f(t, record)
			}
			out.Forward(batch)
			return nil
		}
	}))
}

// Exchange moves records between workers.
func Exchange[T any](in Stream[T], by exchange.Partition[T]) Stream[T] {
	return keepingTime(Unary(in, "exchange", by, forward[T]))
}

func forward[T any](v *Vertex, out *Output[T]) Recv[T] {
	v.Stateless()
	return func(_ Time, batch []T) error {
		out.Forward(batch)
		return nil
	}
}

// Branch splits a stream into n, putting each record in the one that choose returns.
func Branch[T any](in Stream[T], n int, choose func(T) int) []Stream[T] {
	stage := scope.NewStage(in.Scope(), "branch")
	inlet := scope.AddInput(stage, in, exchange.Pipeline[T]())
	var outlets []scope.Outlet[T]
	var parts []Stream[T]
	for i := range n {
		outlets = append(outlets, scope.AddOutput[T](stage))
		parts = append(parts, keepingTime(outlets[i].Stream()))
	}
	stage.Build(func(v *Vertex) {
		v.Stateless()
		var outs []*Output[T]
		for _, outlet := range outlets {
			outs = append(outs, outlet.Open(v))
		}
		inlet.OnRecv(v, func(_ Time, batch []T) error {
			for _, record := range batch {
				i := choose(record)
				if i < 0 || i >= n {
					return fmt.Errorf("a record was put in part %d of %d", i, n)
				}
				outs[i].Send(record)
			}
			return nil
		})
	})
	return parts
}
