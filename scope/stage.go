package scope

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/vertex"
)

// A Stage is a step of the dataflow with any number of inputs and outputs. Add
// those with [AddInput] and [AddOutput], and give it a factory with [Stage.Build].
type Stage opaque.Box[*plan.Stage]

// NewStage adds a stage to a scope. Errors, statistics and checkpoints know it
// by its name, to which a number is added if the scope has one of that name.
func NewStage(s *Scope, name string) Stage { return Stage(opaque.Of(s.plan().NewStage(name))) }

// On places the stage on at most this many workers, counted from worker 0.
func (s Stage) On(workers int) Stage {
	stage := opaque.Open(s)
	if stage.Placed = workers; workers < 1 {
		stage.Scope.Graph.Refuse(fmt.Errorf("stage %q is placed on %d workers", stage.ID, workers))
	}
	return s
}

// Beside keeps the stage on the same workers as another when a rescale gives stages
// their shares, as it must be if they divide one [Local] state between them.
func (s Stage) Beside(other Stage) Stage {
	stage := opaque.Open(s)
	stage.Beside = append(stage.Beside, opaque.Open(other))
	return s
}

// Stage returns the stage that sends the stream.
func (s Stream[T]) Stage() Stage { return Stage(opaque.Of(stageOfPort(s.port))) }

// Serial keeps each epoch's records from the stage until the whole computation
// has finished all earlier epochs.
func (s Stage) Serial() Stage {
	opaque.Open(s).Serial = true
	return s
}

// Build sets the factory, which makes the stage's vertex on each worker by
// setting its callbacks. Factories run at the same time on different workers, and
// again whenever the computation restarts. What one closes over is that vertex's
// own, and needs no lock.
func (s Stage) Build(factory func(v *Vertex)) {
	opaque.Open(s).Factory = func(v *vertex.Vertex) {
		face := Vertex(opaque.Of(v))
		factory(&face)
	}
}

// An Inlet is an input of a stage.
type Inlet[T any] struct {
	stage *plan.Stage
	index int
}

// AddInput connects a stream to a stage. The partition picks the vertex that
// receives each record.
func AddInput[T any](s Stage, from Stream[T], by exchange.Partition[T]) Inlet[T] {
	return Inlet[T]{opaque.Open(s), s.connect(from.port, opaque.Open(by))}
}

// connect returns the index of the new input.
func (s Stage) connect(from *plan.Port, rule route.Rule) int {
	stage, source := opaque.Open(s), scopeOfPort(from).plan()
	g := stage.Scope.Graph
	switch {
	case source.Graph != g:
		g.Refuse(fmt.Errorf("stage %q reads %v, which is in another graph", stage.ID, from.Stage))
	case source != stage.Scope:
		g.Refuse(fmt.Errorf("stage %q is in %v but reads %v in %v: a stream must enter and leave each loop",
			stage.ID, stage.Scope, from.Stage, source))
	case rule.Err != nil:
		g.Refuse(fmt.Errorf("stage %q: %w", stage.ID, rule.Err))
	}
	if from.Stage.Kind == plan.Input && rule.Kind == route.Pipeline {
		rule = route.Rule{Kind: route.LocalFirst, Detail: route.Confined}
	}
	c := &plan.Connector{
		Connector: vertex.Connector{Record: from.Record, Rule: rule}, From: from, To: stage,
		Route: rule.Kind, Detail: rule.Detail, Worker: rule.Worker, Unportable: from.Record.Err,
	}
	stage.Inputs = append(stage.Inputs, c)
	if source.Graph == g {
		from.Connectors = append(from.Connectors, c)
	}
	return len(stage.Inputs) - 1
}

// OnRecv sets the callback for this input of a vertex. It gets batches that are
// never empty, and may get many for one time. An error ends the computation.
func (in Inlet[T]) OnRecv(v *Vertex, recv func(t Time, batch []T) error) {
	v.of(in.stage).Inlets[in.index].OnRecv = func(t Time, batch shape.Slice) error { return recv(t, shape.Typed[T](batch)) }
}

// An Outlet is an output of a stage.
type Outlet[T any] struct{ port *plan.Port }

// AddOutput gives a stage another output.
func AddOutput[T any](s Stage) Outlet[T] {
	record := shape.RecordOf[T]()
	return Outlet[T]{s.addPort(record, func(v *vertex.Vertex) {
		out := apart.New(Output[T]{})
		out.port = vertex.NewPort(v, record, out, shape.Header(&out.records))
	})}
}

func (s Stage) addPort(record *shape.Record, attach func(*vertex.Vertex)) *plan.Port {
	stage := opaque.Open(s)
	port := &plan.Port{Stage: stage, Index: len(stage.Outputs), Type: record.Signature, Record: record, Attach: attach}
	stage.Outputs = append(stage.Outputs, port)
	return port
}

// Stream returns what the stage sends on this output.
func (o Outlet[T]) Stream() Stream[T] { return Stream[T](o) }

// Open returns a vertex's end of this output.
func (o Outlet[T]) Open(v *Vertex) *Output[T] {
	return v.of(o.port.Stage).Outputs[o.port.Index].Face.(*Output[T])
}
