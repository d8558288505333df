package timely

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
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
	return Binary(many, few, "cross", exchange.Pipeline[A](), exchange.Broadcast[B](), func(v *Vertex, out *Output[U]) (Recv[A], Recv[B]) {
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
	})
}

// needEveryRound refuses to pair, round by round, records that go round a loop with others
// that only entered it. From the second round on they would silently match nothing.
func needEveryRound(operator string, a, b scope.Stage) {
	entered, other := opaque.Open(a), opaque.Open(b)
	if entered.Kind != plan.Ingress {
		entered, other = other, entered
	}
	seen := map[*plan.Stage]bool{}
	var goesRound func(*plan.Stage) bool
	goesRound = func(s *plan.Stage) bool {
		if seen[s] || s.Out.Depth < entered.Out.Depth {
			return false
		}
		seen[s] = true
		return s.Kind == plan.Feedback && s.Out == entered.Out ||
			slices.ContainsFunc(s.Inputs, func(c *plan.Connector) bool { return goesRound(c.From.Stage) })
	}
	if entered.Kind == plan.Ingress && goesRound(other) {
		entered.Scope.Graph.Refuse(fmt.Errorf("%s works on each round of %v apart, and a stream from loop.Enter is in the first round only: "+
			"bring it in with loop.Constant", operator, entered.Out))
	}
}
