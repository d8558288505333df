package timely

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/scope"
)

// keepingTime notes that a stream's stage cannot move a record to a later round.
func keepingTime[T any](s Stream[T]) Stream[T] {
	opaque.Open(s.Stage()).KeepsTime = true
	return s
}

// needEveryRound refuses to pair, round by round, records that go round a loop with others
// that only entered it. From the second round on they would silently match nothing. The loop
// may be any of those around the streams.
func needEveryRound(operator string, a, b scope.Stage) {
	x, y := opaque.Open(a), opaque.Open(b)
	x.Out.Graph.CheckLater(func() error {
		for loop := x.Out; loop.Parent != nil; loop = loop.Parent {
			if inFirstRound(x, loop) && goesRound(y, loop) || inFirstRound(y, loop) && goesRound(x, loop) {
				return fmt.Errorf("%s works on each round of %v apart, and a stream from loop.Enter is in the first round only: "+
					"bring it in with loop.Constant", operator, loop)
			}
		}
		return nil
	})
}

// inFirstRound reports whether a stage is sure to send only in the first round of a loop.
func inFirstRound(stage *plan.Stage, loop *plan.Scope) bool {
	return !upstream(stage, loop, func(s *plan.Stage) (found, further bool) {
		if s.Kind == plan.Ingress && s.Out == loop {
			return false, false
		}
		// What passes through a nested loop comes out in the round in which it went in.
		nested := s.Scope.Depth > loop.Depth || s.Kind == plan.Ingress
		keeps := s.KeepsTime || nested && (s.Kind != plan.Operator || s.KeepsOuterTime)
		return !keeps, keeps
	})
}

// goesRound reports whether a feedback of the loop leads to a stage.
func goesRound(stage *plan.Stage, loop *plan.Scope) bool {
	return upstream(stage, loop, func(s *plan.Stage) (found, further bool) {
		return s.Kind == plan.Feedback && s.Out == loop, s.Out.Depth >= loop.Depth
	})
}

// upstream searches a stage and those that lead to it, as far as look allows, and as
// they bear on the rounds of a loop.
func upstream(stage *plan.Stage, loop *plan.Scope, look func(*plan.Stage) (found, further bool)) bool {
	seen := map[*plan.Stage]bool{}
	var search func(*plan.Stage) bool
	search = func(s *plan.Stage) bool {
		if seen[s] {
			return false
		}
		seen[s] = true
		found, further := look(s)
		inputs := s.Inputs
		if s.KeepsOuterTime && s.Scope.Depth > loop.Depth {
			inputs = inputs[:1]
		}
		return found || further && slices.ContainsFunc(inputs, func(c *plan.Connector) bool { return search(c.From.Stage) })
	}
	return search(stage)
}
