package timely

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// A Recv takes a batch of records and their time. The batch may be edited, and is
// valid until the call returns. An error ends the computation.
type Recv[T any] = func(t Time, batch []T) error

// Unary adds a custom stage with one input and one output. Each worker calls build
// once to make its vertex. For other shapes and for placement, see [scope.NewStage].
func Unary[T, U any](in Stream[T], name string, by exchange.Partition[T], build func(v *Vertex, out *Output[U]) Recv[T]) Stream[U] {
	stage := scope.NewStage(in.Scope(), name)
	inlet, outlet := scope.AddInput(stage, in, by), scope.AddOutput[U](stage)
	stage.Build(func(v *Vertex) { inlet.OnRecv(v, build(v, outlet.Open(v))) })
	return outlet.Stream()
}

// Binary is [Unary] with two inputs.
func Binary[A, B, U any](a Stream[A], b Stream[B], name string, aBy exchange.Partition[A], bBy exchange.Partition[B],
	build func(v *Vertex, out *Output[U]) (Recv[A], Recv[B]),
) Stream[U] {
	stage := scope.NewStage(a.Scope(), name)
	first, second, outlet := scope.AddInput(stage, a, aBy), scope.AddInput(stage, b, bBy), scope.AddOutput[U](stage)
	stage.Build(func(v *Vertex) {
		recvA, recvB := build(v, outlet.Open(v))
		first.OnRecv(v, recvA)
		second.OnRecv(v, recvB)
	})
	return outlet.Stream()
}

// Sink is [Unary] with no output. The probe passes an epoch once every worker's
// vertex has finished it.
func Sink[T any](in Stream[T], name string, by exchange.Partition[T], build func(v *Vertex) Recv[T]) *Probe {
	return NewProbe(Unary(in, name, by, func(v *Vertex, _ *Output[struct{}]) Recv[T] { return build(v) }))
}
