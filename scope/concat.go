package scope

import (
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/vertex"
)

// Concat merges s with other streams of its scope.
func (s Stream[T]) Concat(others ...Stream[T]) Stream[T] {
	ports := []*plan.Port{s.port}
	for _, other := range others {
		ports = append(ports, other.port)
	}
	return Stream[T]{concat(ports)}
}

func concat(ports []*plan.Port) *plan.Port {
	stage, record := NewStage(scopeOfPort(ports[0]), "concat"), ports[0].Record
	opaque.Open(stage).KeepsTime = true
	for _, port := range ports {
		stage.connect(port, route.Rule{})
	}
	stage.Build(func(v *Vertex) {
		v.Stateless()
		out := v.impl().Outputs[0]
		for _, inlet := range v.impl().Inlets {
			inlet.OnRecv = func(_ Time, batch shape.Slice) error {
				out.Forward(batch)
				return nil
			}
		}
	})
	return stage.addPort(record, func(v *vertex.Vertex) { vertex.NewPort(v, record, nil, new(shape.Slice)) })
}
