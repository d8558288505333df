// Package loop adds cycles to a dataflow.
//
// Inside a loop [Context], times have one more counter. A stream comes in with
// [Enter], goes round through a [Feedback], which adds 1 to the counter, and goes
// out with [Leave]. Loops nest up to progress.MaxDepth deep, and different epochs
// go round at the same time.
//
// [Iterate] is the usual shape, running until nothing comes round. For a set
// number of rounds, or a test such as a tolerance, use a [Variable].
package loop

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// A Context is the inside of one loop.
type Context struct {
	inside    *scope.Scope
	limit     int
	rounds    int
	verdicts  *scope.Stream[again]
	variables []func() // each connects the verdicts to a Variable
}

// New adds a loop to a scope, which is a graph's root or another loop's.
func New(parent *scope.Scope, name string) *Context {
	inside := opaque.Open(*parent).NewLoop(name)
	face := scope.Scope(opaque.Of(inside))
	inside.Face = &face
	return &Context{inside: &face, limit: progress.MaxIteration}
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
// rounds, for a loop that ought to converge.
func (l *Context) Limit(rounds int) *Context {
	l.limit = l.checkRounds(rounds)
	return l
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

// pass builds a stage that sends each batch on through send.
func pass[T any](stage scope.Stage, in scope.Stream[T], outlet scope.Outlet[T], send func(scope.Time, []T, *scope.Output[T]) error) scope.Stream[T] {
	inlet := scope.AddInput(stage, in, exchange.Pipeline[T]())
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out := outlet.Open(v)
		inlet.OnRecv(v, func(t scope.Time, batch []T) error { return send(t, batch, out) })
	})
	return outlet.Stream()
}

func forward[T any](_ scope.Time, batch []T, out *scope.Output[T]) error {
	out.Forward(batch)
	return nil
}

// Enter brings a stream into the loop at iteration 0. It may come from any scope
// around the loop.
func Enter[T any](l *Context, outer scope.Stream[T]) scope.Stream[T] { return enter(l.inside, outer) }

func enter[T any](inside *scope.Scope, outer scope.Stream[T]) scope.Stream[T] {
	parent := inside.Parent()
	if outer.Scope().Depth() < parent.Depth() {
		outer = enter(parent, outer)
	}
	stage := crossing(parent, "enter", plan.Ingress, opaque.Open(*inside))
	return pass(stage, outer, scope.AddOutput[T](stage), forward[T])
}

// EnterAt brings each record into the loop at an iteration of its own.
func EnterAt[T any](l *Context, outer scope.Stream[T], iteration func(T) int) scope.Stream[T] {
	entered := Enter(l, outer)
	stage := scope.NewStage(l.inside, "delay")
	inlet, outlet := scope.AddInput(stage, entered, exchange.Pipeline[T]()), scope.AddOutput[T](stage)
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out := outlet.Open(v)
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
			}
			return nil
		})
	})
	return outlet.Stream()
}

// Leave takes the records of every iteration out of the loop.
func Leave[T any](l *Context, inner scope.Stream[T]) scope.Stream[T] {
	stage := crossing(l.inside, "leave", plan.Egress, l.plan().Parent)
	return pass(stage, inner, scope.AddOutput[T](stage), forward[T])
}

// A Feedback carries records from one iteration to the next. Its stream can be
// read before it is connected, which is how a cycle is made.
type Feedback[T any] struct {
	loop   *Context
	stage  scope.Stage
	outlet scope.Outlet[T]
}

// NewFeedback adds a feedback to the loop. It must be connected once.
func NewFeedback[T any](l *Context) Feedback[T] {
	stage := crossing(l.inside, "feedback", plan.Feedback, l.plan())
	return Feedback[T]{l, stage, scope.AddOutput[T](stage)}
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
	pass(f.stage, next, f.outlet, func(t scope.Time, batch []T, out *scope.Output[T]) error {
		if t.Iteration() >= l.limit-1 {
			return fmt.Errorf("%v has not ended after its limit of %d rounds, at %v", l.plan(), l.limit, t)
		}
		return forward(t, batch, out)
	})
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
