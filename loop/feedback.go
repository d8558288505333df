package loop

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/scope"
)

// A Feedback carries records from one iteration to the next. Its stream can be
// read before it is connected, which is how a cycle is made.
type Feedback[T any] struct {
	loop   *Context
	stage  scope.Stage
	outlet scope.Outlet[T]
	pulse  *pulse
}

// NewFeedback adds a feedback to the loop. It must be connected once.
func NewFeedback[T any](l *Context) Feedback[T] {
	stage := crossing(l.inside, "feedback", plan.Feedback, l.plan())
	return Feedback[T]{l, stage, scope.AddOutput[T](stage), l.newPulse(stage)}
}

// Stream returns the connected stream's records, one iteration later.
func (f Feedback[T]) Stream() scope.Stream[T] { return f.outlet.Stream() }

// Connect closes the cycle.
func (f Feedback[T]) Connect(next scope.Stream[T]) {
	l := f.loop
	if stage := opaque.Open(f.stage); len(stage.Inputs) > 0 {
		l.inside.Refuse(fmt.Errorf("feedback %q is connected twice", stage.ID))
		return
	}
	inlet := scope.AddInput(f.stage, next, exchange.Pipeline[T]())
	f.stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out, beats := f.outlet.Open(v), f.pulse.open(v)
		inlet.OnRecv(v, func(t scope.Time, batch []T) error {
			if err := l.goRound(t); err != nil {
				return err
			}
			if beats != nil {
				beats.Send(again{})
			}
			out.Forward(batch)
			return nil
		})
	})
}
