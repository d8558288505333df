package loop

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/scope"
)

// again says that a loop goes on after the round in which it was sent.
type again struct{}

// Rounds ends the loop's variables after this many rounds, or sooner if [Until]
// says so. Unlike a [Context.Limit], reaching it is no error.
func (l *Context) Rounds(rounds int) *Context {
	l.rounds = l.checkRounds(rounds)
	return l
}

// Until ends the loop's variables after the first round for which done returns
// true. Done gets all of that round's measures, from every worker and in no fixed
// order, and the number of rounds run. A round with no measure is the last too.
func Until[M any](l *Context, measures scope.Stream[M], done func(rounds int, measures []M) bool) {
	if l.verdicts != nil {
		l.inside.Refuse(fmt.Errorf("%v has two tests", l.plan()))
		return
	}
	stage := scope.NewStage(l.inside, "until").On(1)
	opaque.Open(stage).KeepsTime = true
	inlet, outlet := scope.AddInput(stage, measures, exchange.Gather[M]()), scope.AddOutput[again](stage)
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out := outlet.Open(v)
		rounds := scope.NewPerTime(v, func(t scope.Time, measures *[]M) error {
			if !done(t.Iteration()+1, *measures) {
				out.Send(again{})
			}
			*measures = reuse(*measures)
			return nil
		})
		inlet.OnRecv(v, func(t scope.Time, batch []M) error {
			measures := rounds.At(t)
			*measures = append(*measures, batch...)
			return nil
		})
	})
	verdicts := outlet.Stream()
	l.verdicts = &verdicts
	for _, connect := range l.variables {
		connect()
	}
}

func reuse[T any](records []T) []T {
	clear(records)
	return records[:0]
}

// A Variable is a set of records that each round of a loop replaces. A loop may
// have several, which end together, as [Context.Rounds] and [Until] say.
type Variable[T any] struct {
	loop     *Context
	feedback Feedback[T]
	current  scope.Stream[T]
	last     scope.Outlet[T]
	stage    scope.Stage // sends each round's records round again, or out
	onward   scope.Outlet[T]
}

// NewVariable adds a variable whose first round starts from initial, a stream
// outside the loop. It must be set once.
func NewVariable[T any](l *Context, initial scope.Stream[T]) *Variable[T] {
	x := &Variable[T]{loop: l, feedback: NewFeedback[T](l), stage: scope.NewStage(l.inside, "variable")}
	opaque.Open(x.stage).KeepsTime = true
	x.current = Enter(l, initial).Concat(x.feedback.Stream())
	x.onward, x.last = scope.AddOutput[T](x.stage), scope.AddOutput[T](x.stage)
	return x
}

// Stream returns the variable's records at the start of each round.
func (x *Variable[T]) Stream() scope.Stream[T] { return x.current }

// Result returns, outside the loop, the records that the last round set.
func (x *Variable[T]) Result() scope.Stream[T] { return Leave(x.loop, x.last.Stream()) }

// Set gives the variable's records at the end of each round.
func (x *Variable[T]) Set(next scope.Stream[T]) {
	l := x.loop
	x.feedback.Connect(x.onward.Stream())
	values := scope.AddInput(x.stage, next, exchange.Pipeline[T]())
	var verdicts scope.Inlet[again]
	connect := func() { verdicts = scope.AddInput(x.stage, *l.verdicts, exchange.Broadcast[again]()) }
	if l.variables = append(l.variables, connect); l.verdicts != nil {
		connect()
	}
	x.stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		onward, last := x.onward.Open(v), x.last.Open(v)
		send := func(t scope.Time, records []T, goesOn bool) {
			if goesOn && t.Iteration()+1 != l.rounds {
				onward.Forward(records)
			} else {
				last.Forward(records)
			}
		}
		if l.verdicts == nil {
			if l.rounds == 0 {
				v.Fail(fmt.Errorf("%v has a variable, but neither Rounds nor Until to end it", l.plan()))
			}
			values.OnRecv(v, func(t scope.Time, batch []T) error { send(t, batch, true); return nil })
			return
		}
		type round struct {
			records []T
			goesOn  bool
		}
		rounds := scope.NewPerTime(v, func(t scope.Time, r *round) error {
			send(t, r.records, r.goesOn)
			*r = round{records: reuse(r.records)}
			return nil
		})
		values.OnRecv(v, func(t scope.Time, batch []T) error {
			r := rounds.At(t)
			r.records = append(r.records, batch...)
			return nil
		})
		verdicts.OnRecv(v, func(t scope.Time, _ []again) error { rounds.At(t).goesOn = true; return nil })
	})
}
