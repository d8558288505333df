package engine

import (
	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
)

// firstRight is the right that every worker has at every stage until it has run
// the factories, so that all begin with the same view.
func firstRight(stage *plan.Stage, epoch uint64) track.Pointstamp {
	return track.Pointstamp{
		Location: track.Rights(stage.Index),
		Time:     progress.At(epoch, make([]int, stage.Scope.Depth)...),
	}
}

// expand builds this worker's vertices, and gives them their state.
func (w *worker) expand(o *origin) {
	h, graph, epoch := &w.host, w.process.graph, o.epoch
	w.prepare(o)
	w.wire(graph)
	topology := graph.Topology()
	for i, stage := range graph.Stages {
		if v := h.Vertices[i]; v != nil {
			v.Start(epoch, func() { stage.Factory(v) })
			topology[i].Watched = v.Watches()
		}
		// A frontier where workers meet lets each keep most of its counts to itself.
		for _, c := range stage.Inputs {
			topology[i].Watched = topology[i].Watched || c.Route != route.Pipeline && h.Peers() > 1
		}
	}
	w.restore(o)
	h.Tracker = track.NewTracker(topology)
	for _, stage := range graph.Stages {
		h.Tracker.Update(firstRight(stage, epoch), int64(h.Peers()))
		h.Counts.Add(firstRight(stage, epoch), -1)
	}
	h.Advance()
}

func (w *worker) wire(graph *plan.Graph) {
	h := &w.host
	h.Vertices = make([]*vertex.Vertex, len(graph.Stages))
	ingress := map[*plan.Scope][]*vertex.Vertex{}
	for i, stage := range graph.Stages {
		workers := stage.Workers(h.Peers())
		if h.Index >= workers {
			continue
		}
		v := apart.New(vertex.Vertex{Host: h, Spec: vertex.Spec{
			Stage: i, Name: stage.String(), Depth: stage.Scope.Depth, Workers: workers,
			Serial: stage.IsSerial(), Summary: stage.Summary(), Input: stage.Kind == plan.Input, Internal: stage.Internal,
		}})
		for _, port := range stage.Outputs {
			port.Attach(v)
		}
		// An ingress that nothing reads may rank after its loop, where waiting for the
		// loop's credit could deadlock.
		if h.Vertices[i] = v; stage.Kind == plan.Ingress && len(stage.Outputs[0].Connectors) > 0 {
			ingress[stage.Out] = append(ingress[stage.Out], v)
		}
	}
	h.Links = make([]vertex.Link, len(graph.Connectors))
	for i, c := range graph.Connectors {
		from := c.From.Stage
		h.Links[i] = c.Open(h, vertex.Ends{
			Connector: i, From: h.Vertices[from.Index], Output: c.From.Index,
			To: h.Vertices[c.To.Index], Stage: c.To.Index, Workers: c.To.Workers(h.Peers()),
			Back: from.Kind == plan.Feedback, Ingress: ingress[from.Scope],
		})
	}
}
