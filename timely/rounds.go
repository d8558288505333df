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
// that only entered it. From the second round on they would silently match nothing.
func needEveryRound(operator string, a, b scope.Stage) {
	entered, other := opaque.Open(a), opaque.Open(b)
	if !inFirstRound(entered) {
		entered, other = other, entered
	}
	if inFirstRound(entered) && goesRound(other, entered.Out) {
		entered.Scope.Graph.Refuse(fmt.Errorf("%s works on each round of %v apart, and a stream from loop.Enter is in the first round only: "+
			"bring it in with loop.Constant", operator, entered.Out))
	}
}

// inFirstRound reports whether a stage is sure to send only in the first round of its loop.
func inFirstRound(stage *plan.Stage) bool {
	return !upstream(stage, func(s *plan.Stage) (found, further bool) {
		return !s.KeepsTime && s.Kind != plan.Ingress, s.KeepsTime
	})
}

// goesRound reports whether a feedback of the loop leads to a stage.
func goesRound(stage *plan.Stage, loop *plan.Scope) bool {
	return upstream(stage, func(s *plan.Stage) (found, further bool) {
		return s.Kind == plan.Feedback && s.Out == loop, s.Out.Depth >= loop.Depth
	})
}

// upstream searches a stage and those that lead to it, as far as look allows.
func upstream(stage *plan.Stage, look func(*plan.Stage) (found, further bool)) bool {
	seen := map[*plan.Stage]bool{}
	var search func(*plan.Stage) bool
	search = func(s *plan.Stage) bool {
		if seen[s] {
			return false
		}
		seen[s] = true
		found, further := look(s)
		return found || further && slices.ContainsFunc(s.Inputs, func(c *plan.Connector) bool { return search(c.From.Stage) })
	}
	return search(stage)
}
