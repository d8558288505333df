package loop

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// Constant brings a stream into every round of the loop: the first, and each one into which
// anything comes, by a [Feedback] or [EnterAt]. Use it to join a loop's records with others
// that do not change.
//
// The stream is of the scope just outside; a nested loop takes a Constant of a Constant.
// All its records are sent in each round, so where a round touches few of them, a custom
// vertex that keeps them from [Enter], or a collection, does less work.
func Constant[T any](l *Context, outer scope.Stream[T]) scope.Stream[T] {
	if outer.Scope().Depth() < l.inside.Parent().Depth() {
		l.inside.Refuse(fmt.Errorf("a constant of %v must first be one of each loop around that", l.plan()))
	}
	entered, stage := Enter(l, outer), scope.NewStage(l.inside, "constant")
	inlet, outlet := scope.AddInput(stage, entered, exchange.Pipeline[T]()), scope.AddOutput[T](stage)
	opaque.Open(stage).KeepsOuterTime = true
	pulses := l.follow(stage)
	stage.Build(func(v *scope.Vertex) {
		v.Stateless()
		out, codec := outlet.Open(v), exchange.CodecFor[T]()
		var kept progress.TimeMap[[]T] // by the time of the first round
		var copies []T
		inlet.OnRecv(v, func(t scope.Time, batch []T) error {
			records, added := kept.Put(t)
			if *records = codec.Clone(*records, batch); added {
				v.CleanUpAt(t.WithIteration(progress.MaxIteration))
			}
			out.Forward(batch)
			return nil
		})
		for _, pulse := range *pulses {
			pulse.OnRecv(v, func(t scope.Time, _ []again) error { v.NotifyAt(t); return nil })
		}
		v.OnNotify(func(t scope.Time) error {
			first := t.WithIteration(0)
			if t.Iteration() == progress.MaxIteration {
				kept.Take(first)
			} else if records := kept.Find(first); records != nil {
				for part := range slices.Chunk(*records, copiedAtOnce) {
					copies = codec.Clone(copies[:0], part)
					out.Forward(copies)
				}
				clear(copies[:cap(copies)])
			}
			return nil
		})
	})
	return outlet.Stream()
}

// copiedAtOnce is how many of a constant's records are copied for one send.
const copiedAtOnce = 1024

// A pulse is the second output of a feedback or an EnterAt, which tells constants of each
// round that it starts. It is added only to loops that have a constant.
type pulse struct {
	stage  scope.Stage
	outlet *scope.Outlet[again]
}

func (l *Context) newPulse(stage scope.Stage) *pulse {
	p := &pulse{stage: stage}
	l.pulses = append(l.pulses, p)
	for _, connect := range l.constants {
		connect(p)
	}
	return p
}

// open returns nil if nothing follows the pulse.
func (p *pulse) open(v *scope.Vertex) *scope.Output[again] {
	if p.outlet == nil {
		return nil
	}
	return p.outlet.Open(v)
}

// follow gives a stage each of the loop's pulses, later ones too.
func (l *Context) follow(stage scope.Stage) *[]scope.Inlet[again] {
	var inlets []scope.Inlet[again]
	connect := func(p *pulse) {
		if p.outlet == nil {
			p.outlet = new(scope.AddOutput[again](p.stage))
		}
		inlets = append(inlets, scope.AddInput(stage, p.outlet.Stream(), exchange.Broadcast[again]()))
	}
	l.constants = append(l.constants, connect)
	for _, p := range l.pulses {
		connect(p)
	}
	return &inlets
}
