package pregel

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Aggregator combines a value over the whole graph in each superstep, for every
// vertex to read in the next. List it in [Program.Aggregators].
type Aggregator[A any] struct {
	identity A
	combine  func(a, b A) A
}

// NewAggregator returns an aggregator that starts each superstep at identity: 0 for
// a sum, say. Combine must be commutative and associative, and leave its arguments as they are.
func NewAggregator[A any](identity A, combine func(a, b A) A) *Aggregator[A] {
	return &Aggregator[A]{identity, combine}
}

// AnyAggregator is an [Aggregator] of any type.
type AnyAggregator interface {
	attach(l *loop.Context, stage scope.Stage) func(*timely.Vertex) channel
}

// AnyVertex is a [Vertex] of any type.
type AnyVertex interface{ channels() []channel }

// Add contributes to this superstep's value.
func (a *Aggregator[A]) Add(v AnyVertex, value A) {
	c := a.channel(v)
	c.partial, c.added = a.combine(c.partial, value), true
}

// Value returns what was added in the superstep before. Every vertex sees the same.
func (a *Aggregator[A]) Value(v AnyVertex) A { return a.channel(v).total }

func (a *Aggregator[A]) channel(v AnyVertex) *aggregate[A] {
	for _, c := range v.channels() {
		if c, ok := c.(*aggregate[A]); ok && c.Aggregator == a {
			return c
		}
	}
	panic("pregel: Compute uses an aggregator that is not in Program.Aggregators")
}

// A channel is one worker's end of an aggregator.
type channel interface {
	begin(t timely.Time)
	end()
}

type aggregate[A any] struct {
	*Aggregator[A]
	total, partial A
	added          bool
	worker         int
	out            *timely.Output[timely.Pair[int, A]]
	heard          map[timely.Time][]timely.Pair[int, A]
}

func (a *Aggregator[A]) attach(l *loop.Context, stage scope.Stage) func(*timely.Vertex) channel {
	inlet, outlet := cycle(l, stage, exchange.Broadcast[timely.Pair[int, A]]())
	return func(v *timely.Vertex) channel {
		c := &aggregate[A]{Aggregator: a, worker: v.Worker(), out: outlet.Open(v), heard: map[timely.Time][]timely.Pair[int, A]{}}
		inlet.OnRecv(v, func(t timely.Time, partials []timely.Pair[int, A]) error {
			c.heard[t] = append(c.heard[t], partials...)
			v.NotifyAt(t)
			return nil
		})
		return c
	}
}

// begin combines in the order of the workers, so that all of them round alike.
func (c *aggregate[A]) begin(t timely.Time) {
	partials := c.heard[t]
	delete(c.heard, t)
	slices.SortFunc(partials, func(a, b timely.Pair[int, A]) int { return a.Key - b.Key })
	c.total, c.partial, c.added = c.identity, c.identity, false
	for _, p := range partials {
		c.total = c.combine(c.total, p.Value)
	}
}

func (c *aggregate[A]) end() {
	if c.added {
		c.out.Send(timely.Pair[int, A]{Key: c.worker, Value: c.partial})
	}
}
