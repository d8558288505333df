// Package loop adds cycles to a dataflow.
//
// Inside a loop [Context], times have one more counter. A stream comes in once with
// [Enter] or in every round with [Constant], goes round through a [Feedback], which
// adds 1 to the counter, and goes out with [Leave]. Loops nest up to
// [progress.MaxDepth] deep, and different epochs go round at the same time.
//
// [Iterate] is the usual shape, running until nothing comes round. For a set
// number of rounds, or a test such as a tolerance, use a [Variable].
package loop

import (
	"cmp"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// DefaultLimit is the [Context.Limit] of a loop that sets neither that nor
// [Context.Rounds]. It is about 16 million.
const DefaultLimit = 1 << 24

// A Context is the inside of one loop.
type Context struct {
	inside    *scope.Scope
	limit     int // 0 unless it is set
	rounds    int
	verdicts  *scope.Stream[again]
	variables []func() // each connects the verdicts to a Variable
	pulses    []*pulse
	constants []func(*pulse) // each connects a pulse to a Constant
}

// New adds a loop to a scope, which is a graph's root or another loop's.
func New(parent *scope.Scope, name string) *Context {
	inside := opaque.Open(*parent).NewLoop(name)
	face := scope.Scope(opaque.Of(inside))
	inside.Face = &face
	return &Context{inside: &face}
}

// Scope returns the scope inside the loop.
func (l *Context) Scope() *scope.Scope { return l.inside }

func (l *Context) plan() *plan.Scope { return opaque.Open(*l.inside) }

// Serial lets an epoch in only once the computation has finished all earlier ones,
// so that vertices inside see one epoch at a time.
func (l *Context) Serial() *Context {
	l.plan().Serial = true
	return l
}

// Limit makes it an error for records to still be going round after this many
// rounds. Set it well below [DefaultLimit] if rounds are slow, to hear sooner of a
// loop that does not converge.
func (l *Context) Limit(rounds int) *Context {
	l.limit = l.checkRounds(rounds)
	return l
}

// goRound fails if records of this time may not go round again.
func (l *Context) goRound(t scope.Time) error {
	limit := cmp.Or(l.limit, max(l.rounds, DefaultLimit))
	if t.Iteration() < limit-1 {
		return nil
	}
	return fmt.Errorf("%v has not ended after its limit of %d rounds, at %v: if it needs more, set its Limit", l.plan(), limit, t)
}

func (l *Context) checkRounds(rounds int) int {
	if rounds < 1 || rounds > progress.MaxIteration {
		l.inside.Refuse(fmt.Errorf("%v: %d rounds is outside 1 to %d", l.plan(), rounds, progress.MaxIteration))
	}
	return rounds
}

// crossing is a stage that only changes the times of records.
func crossing(in *scope.Scope, name string, kind plan.Kind, out *plan.Scope) scope.Stage {
	stage := scope.NewStage(in, name)
	opaque.Open(stage).Kind, opaque.Open(stage).Out = kind, out
	return stage
}

// pass builds a stage that sends each batch on.
func pass[T any](stage scope.Stage, in scope.Stream[T]) scope.Stream[T] {
	inlet, outlet := scope.AddInput(stage, in, exchange.Pipeline[T]()), scope.AddOutput[T](stage)
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out := outlet.Open(v)
		inlet.OnRecv(v, func(_ scope.Time, batch []T) error {
			out.Forward(batch)
			return nil
		})
	})
	return outlet.Stream()
}

// Enter brings a stream into the loop, at iteration 0 only: for records that every
// round needs, see [Constant]. It may come from any scope around the loop.
func Enter[T any](l *Context, outer scope.Stream[T]) scope.Stream[T] { return enter(l.inside, outer) }

func enter[T any](inside *scope.Scope, outer scope.Stream[T]) scope.Stream[T] {
	parent := inside.Parent()
	if outer.Scope().Depth() < parent.Depth() {
		outer = enter(parent, outer)
	}
	stage := crossing(parent, "enter", plan.Ingress, opaque.Open(*inside))
	return pass(stage, outer)
}

// EnterAt brings each record into the loop at an iteration of its own. The iterations
// that it skips count towards the loop's [Context.Limit].
func EnterAt[T any](l *Context, outer scope.Stream[T], iteration func(T) int) scope.Stream[T] {
	entered := Enter(l, outer)
	stage := scope.NewStage(l.inside, "delay")
	inlet, outlet := scope.AddInput(stage, entered, exchange.Pipeline[T]()), scope.AddOutput[T](stage)
	opaque.Open(stage).KeepsOuterTime = true
	pulse := l.newPulse(stage)
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out, beats := outlet.Open(v), pulse.open(v)
		var byTime progress.TimeMap[[]T]
		inlet.OnRecv(v, func(t scope.Time, batch []T) error {
			for _, record := range batch {
				i := iteration(record)
				if i < 0 || i > progress.MaxIteration {
					return fmt.Errorf("iteration %d is outside 0 to %d", i, progress.MaxIteration)
				}
				records, _ := byTime.Put(t.WithIteration(i))
				*records = append(*records, record)
			}
			for at, records := byTime.First(); records != nil; at, records = byTime.First() {
				out.SendAt(at, byTime.Take(at)...)
				if beats != nil && at != t {
					beats.SendAt(at, again{})
				}
			}
			return nil
		})
	})
	return outlet.Stream()
}

// Leave takes the records of every iteration out of the loop.
func Leave[T any](l *Context, inner scope.Stream[T]) scope.Stream[T] {
	stage := crossing(l.inside, "leave", plan.Egress, l.plan().Parent)
	return pass(stage, inner)
}

// Iterate runs body on a stream and then on whatever body sends round again, until
// nothing comes. It returns what body sent out, from every iteration.
func Iterate[T, U any](in scope.Stream[T], name string, body func(l *Context, records scope.Stream[T]) (again scope.Stream[T], out scope.Stream[U])) scope.Stream[U] {
	l := New(in.Scope(), name)
	feedback := NewFeedback[T](l)
	again, out := body(l, Enter(l, in).Concat(feedback.Stream()))
	feedback.Connect(again)
	return Leave(l, out)
}
