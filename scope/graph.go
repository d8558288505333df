// Package scope builds the logical graph: stages joined by typed streams, in
// nested scopes. It is also where custom vertices are written.
//
// A graph is built once in each process, from one goroutine. Mistakes do not
// panic; they are reported together, with file and line, when it starts. Each
// stage then runs as one [Vertex] on each worker, made by the stage's factory.
//
// # Who owns a batch
//
// A batch belongs to the callback that receives it, until that callback returns.
// It may be edited, and must be copied to be kept. Sending a record gives away
// whatever the record points to. Built with -race, the engine overwrites batches
// that it has taken back, so that keeping one shows up in tests.
package scope

import (
	"errors"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/progress"
)

// Time is an epoch and one counter for each enclosing loop.
type Time = progress.Time

// A Graph is a dataflow under construction.
type Graph opaque.Box[*plan.Graph]

// NewGraph returns an empty graph.
func NewGraph() *Graph {
	g := Graph(opaque.Of(plan.New()))
	return &g
}

// Root returns the scope outside every loop.
func (g *Graph) Root() *Scope { return scopeOf(opaque.Open(*g).Root) }

// A Scope is the top level of a graph or the inside of a loop. All the inputs of
// a stage are in one scope, so that their times are alike.
type Scope opaque.Box[*plan.Scope]

func scopeOf(s *plan.Scope) *Scope {
	if s.Face == nil {
		face := Scope(opaque.Of(s))
		s.Face = &face
	}
	return s.Face.(*Scope)
}

func (s *Scope) plan() *plan.Scope { return opaque.Open(*s) }

// Parent returns the scope around a loop, or nil at the top level.
func (s *Scope) Parent() *Scope {
	if parent := s.plan().Parent; parent != nil {
		return scopeOf(parent)
	}
	return nil
}

// Depth returns the number of loops around s, which is that of its times.
func (s *Scope) Depth() int { return s.plan().Depth }

// Refuse records a mistake in the use of an operator, unless err is nil. The
// graph will not start.
func (s *Scope) Refuse(err error) {
	if err != nil {
		s.plan().Graph.Refuse(err)
	}
}

// A Stream is the output of a stage: records of T, each with a time. Any number
// of stages may read one.
type Stream[T any] struct{ port *plan.Port }

var errZeroStream = errors.New("gyre: a zero Stream was used: streams come from inputs and operators")

// Scope returns the scope that the stream is in. It panics on a zero Stream.
func (s Stream[T]) Scope() *Scope { return scopeOfPort(s.port) }

func scopeOfPort(port *plan.Port) *Scope { return scopeOf(stageOfPort(port).Out) }

func stageOfPort(port *plan.Port) *plan.Stage {
	if port == nil {
		panic(errZeroStream)
	}
	return port.Stage
}
