package scope

import "github.com/gyre/gyre/exchange"

// Concat merges s with other streams of its scope.
func (s Stream[T]) Concat(others ...Stream[T]) Stream[T] {
	stage := NewStage(s.Scope(), "concat")
	var inlets []Inlet[T]
	for _, in := range append([]Stream[T]{s}, others...) {
		inlets = append(inlets, AddInput(stage, in, exchange.Pipeline[T]()))
	}
	outlet := AddOutput[T](stage)
	stage.Build(func(v *Vertex) {
		v.Stateless()
		out := outlet.Open(v)
		for _, inlet := range inlets {
			inlet.OnRecv(v, func(_ Time, batch []T) error {
				out.Forward(batch)
				return nil
			})
		}
	})
	return outlet.Stream()
}
