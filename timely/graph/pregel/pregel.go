// Package pregel runs vertex programs (Malewicz et al., SIGMOD 2010).
//
// A program runs in supersteps. In each, every active vertex reads the messages
// sent to it in the one before, changes its value and sends more. A vertex that
// votes to halt sleeps until a message comes, and the program ends when all sleep.
//
// Each epoch's edges are a whole graph, computed from scratch. For answers that
// follow changes to one graph, see packages collection and graph.
//
// A worker holds up to 1.7 billion vertices, and as many distinct targets. Messages
// are kept for a superstep; with a combiner, only one for each worker and target.
package pregel

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Edge is directed, and has a value such as a weight. For none, E is struct{}.
type Edge[ID comparable, E any] struct {
	From, To ID
	Value    E
}

// A Program is for vertices with values of V, edges with values of E, and messages of M.
type Program[ID comparable, V, E, M any] struct {
	// Compute is one vertex's part in a superstep. It runs on many workers at once.
	// The vertex and the slice of messages, which are in no fixed order, are valid
	// until it returns. What a message points to is shared, and must not be changed.
	Compute func(v *Vertex[ID, V, E, M], messages []M)
	// Combine, if set, merges two messages for one vertex, so that Compute gets at
	// most one. It must be commutative and associative: a floating-point sum may
	// vary in its last bits from run to run.
	Combine func(a, b M) M
	// Aggregators lists those that Compute uses.
	Aggregators []AnyAggregator
	// MaxSupersteps, unless it is 0, ends the program after that many even if
	// vertices are still active. That is no error, but with 0 it is one to run more
	// than [loop.DefaultLimit].
	MaxSupersteps int
}

// Iteration 0 loads the graph, iteration s+1 is superstep s, and this one, which
// is complete only when all the others are, sends the values.
const lastIteration = progress.MaxIteration - 1

// Run gives each vertex's final value. The vertices are the ends of the edges, and
// start active with zero values.
func Run[ID comparable, V, E, M any](edges timely.Stream[Edge[ID, E]], program Program[ID, V, E, M]) timely.Stream[timely.Pair[ID, V]] {
	return build(nil, edges, program)
}

// RunFrom is [Run] with first values for some vertices, which need have no edge.
// Two values for one vertex in an epoch are an error.
func RunFrom[ID comparable, V, E, M any](values timely.Stream[timely.Pair[ID, V]], edges timely.Stream[Edge[ID, E]], program Program[ID, V, E, M]) timely.Stream[timely.Pair[ID, V]] {
	return build(&values, edges, program)
}

func (p *Program[ID, V, E, M]) validate() error {
	switch {
	case p.Compute == nil:
		return errors.New("pregel: the program has no Compute")
	case p.MaxSupersteps < 0 || p.MaxSupersteps >= lastIteration:
		return fmt.Errorf("pregel: MaxSupersteps is %d, outside 0 to %d", p.MaxSupersteps, lastIteration-1)
	}
	return nil
}

func build[ID comparable, V, E, M any](values *timely.Stream[timely.Pair[ID, V]], edges timely.Stream[Edge[ID, E]], program Program[ID, V, E, M]) timely.Stream[timely.Pair[ID, V]] {
	key, _ := exchange.NewKey[ID]() // the partitions report a bad ID
	edges.Scope().Refuse(program.validate())
	l := loop.New(edges.Scope(), "pregel")
	if program.MaxSupersteps == 0 {
		program.MaxSupersteps = lastIteration - 1
	} else {
		l.Limit(progress.MaxIteration)
	}
	stage := scope.NewStage(l.Scope(), "supersteps")
	edgesIn := scope.AddInput(stage, loop.Enter(l, edges), exchange.ByLeading[Edge[ID, E], ID]())
	var valuesIn scope.Inlet[timely.Pair[ID, V]]
	if values != nil {
		valuesIn = scope.AddInput(stage, loop.Enter(l, *values), exchange.ByLeading[timely.Pair[ID, V], ID]())
	}
	parcelsIn, parcelsOut := cycle(l, stage, exchange.Custom(func(p parcel[ID, M], _ int) int { return p.To }))
	var aggregators []func(*timely.Vertex) channel
	for _, a := range program.Aggregators {
		aggregators = append(aggregators, a.attach(l, stage))
	}
	results := scope.AddOutput[timely.Pair[ID, V]](stage)

	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		var channels []channel
		for _, open := range aggregators {
			channels = append(channels, open(v))
		}
		jobs := map[timely.Time]*job[ID, V, E, M]{}
		v.ReportSize(func() (bytes int) {
			for _, j := range jobs {
				bytes += j.bytes()
			}
			return bytes
		})
		jobAt := func(t timely.Time) *job[ID, V, E, M] {
			j := jobs[t.WithIteration(0)]
			if j == nil {
				j = newJob(&program, key, v, parcelsOut.Open(v), channels)
				jobs[t.WithIteration(0)] = j
				v.NotifyAt(t.WithIteration(lastIteration))
			}
			v.NotifyAt(t)
			return j
		}
		edgesIn.OnRecv(v, func(t timely.Time, batch []Edge[ID, E]) error { jobAt(t).addEdges(batch); return nil })
		if values != nil {
			valuesIn.OnRecv(v, func(t timely.Time, batch []timely.Pair[ID, V]) error { return jobAt(t).addValues(batch) })
		}
		parcelsIn.OnRecv(v, func(t timely.Time, batch []parcel[ID, M]) error {
			waiting := &jobAt(t).waiting[t.Iteration()%2]
			*waiting = append(*waiting, batch...)
			return nil
		})
		v.OnNotify(func(t timely.Time) error {
			j := jobs[t.WithIteration(0)]
			switch i := t.Iteration(); {
			case j == nil: // only aggregates have come
				for _, c := range channels {
					c.begin(t)
				}
			case i == lastIteration:
				delete(jobs, t.WithIteration(0))
				out := results.Open(v)
				for index, id := range j.own.ids {
					out.Send(timely.Pair[ID, V]{Key: id, Value: j.values[index]})
				}
			case j.step(t):
				v.NotifyAt(t.Next())
			}
			return nil
		})
	})
	return loop.Leave(l, results.Stream())
}

// cycle joins a new output of a stage to a new input, one iteration later.
func cycle[T any](l *loop.Context, stage scope.Stage, by exchange.Partition[T]) (scope.Inlet[T], scope.Outlet[T]) {
	feedback, outlet := loop.NewFeedback[T](l), scope.AddOutput[T](stage)
	feedback.Connect(outlet.Stream())
	return scope.AddInput(stage, feedback.Stream(), by), outlet
}
