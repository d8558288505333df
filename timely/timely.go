// Package timely builds and runs dataflow computations with loops, across the
// cores of one machine or several processes.
//
// A program makes a [Graph], adds inputs ([NewInput], [Source]) and operators,
// asks for results ([Collect], [Subscribe], [NewProbe]) and calls [Start]. It then
// sends records, ends each batch of them, an epoch, with [Computation.Advance],
// and reads that epoch's result. In a cluster every process runs the same program.
//
// Package loop adds cycles, and package collection answers that follow changing
// input. Functions given to operators run on many workers at once; their panics,
// like the errors of vertices, end the computation and reach its caller.
package timely

import (
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/worker"
)

type (
	// Graph is a dataflow under construction.
	Graph = scope.Graph
	// Stream is a sequence of records, each with a time.
	Stream[T any] = scope.Stream[T]
	// Time is an epoch and one counter for each enclosing loop.
	Time = scope.Time
	// Vertex is one worker's share of a stage.
	Vertex = scope.Vertex
	// Output sends a vertex's records.
	Output[T any] = scope.Output[T]
	// Config sizes a computation and places it in a cluster. The zero value works.
	// See [worker.Config] for its fields: Workers, Cluster, Checkpoints and others.
	Config = worker.Config
)

// Pair is a record with a key, as the keyed operators take.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// NewGraph returns an empty graph. Build it from one goroutine, and start it once.
func NewGraph() *Graph { return scope.NewGraph() }
