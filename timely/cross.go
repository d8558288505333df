package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// Cross gives f's result for each record of an epoch together with each of a few others,
// such as a total or a model's parameters. The few are copied to every worker, and the many
// stay where they are. Calls share what their records point to, so f must not edit that.
func Cross[A, B, U any](many Stream[A], few Stream[B], f func(a A, b B) U) Stream[U] {
	needEveryRound("Cross", many.Stage(), few.Stage())
	type sides struct {
		many []A
		few  []B
	}
	return keepingTime(Binary(many, few, "cross", exchange.Pipeline[A](), exchange.Broadcast[B](), func(v *Vertex, out *Output[U]) (Recv[A], Recv[B]) {
		v.Stateless()
		times := scope.NewPerTime(v, func(_ Time, s *sides) error {
			for _, a := range s.many {
				for _, b := range s.few {
					out.Send(f(a, b))
				}
			}
			*s = sides{}
			return nil
		})
		return func(t Time, batch []A) error {
				s := times.At(t)
				s.many = gather(s.many, batch)
				return nil
			}, func(t Time, batch []B) error {
				s := times.At(t)
				s.few = append(s.few, batch...)
				return nil
			}
	}))
}
