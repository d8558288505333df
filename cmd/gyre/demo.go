package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/cmd/gyre/internal/live"
	"github.com/gyre/gyre/cmd/gyre/internal/live/integers"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/static"
)

func init() {
	commands = append(commands, func(in *invocation) *cobra.Command {
		d := new(demo)
		command := &cobra.Command{Use: "demo", Short: "Load a generated graph, change it, and watch the answers follow", Args: cobra.NoArgs}
		command.Flags().Uint64Var(&d.nodes, "nodes", 500_000, "generate `N` vertices, and three edges for each")
		return in.job(command, job{check: d.check, run: d.run})
	})
}

type (
	demoEdge   = graphio.Edge[uint32]
	demoChange = live.Change[uint64]
)

// A demo slides a window along the edges of a random graph.
type demo struct {
	*session
	nodes, edges, slides uint64
	generator            graphio.Generator

	computation  *timely.Computation
	input        *timely.Input[live.EdgeChange[uint64]]
	labels, hops demoAnswer
	// A whole graph sent to once has its labels computed afresh.
	once   *timely.Input[demoEdge]
	afresh *timely.Result[timely.Pair[uint32, uint32]]
}

// A demoAnswer adds up a result's changes.
type demoAnswer struct {
	*timely.Result[demoChange]
	values map[uint32]uint32
}

// at applies an epoch, and returns the number of vertices that it changed.
func (a *demoAnswer) at(ctx context.Context, epoch uint64) (int, error) {
	changes, err := a.At(ctx, epoch)
	if a.values == nil {
		a.values = make(map[uint32]uint32, len(changes))
	}
	changed := 0
	for _, c := range changes {
		if _, known := a.values[uint32(c.Vertex)]; c.Sign < 0 || !known {
			changed++
		}
	}
	for _, c := range changes {
		// One of the label and the number is zero.
		if vertex, value := uint32(c.Vertex), uint32(c.Label)+uint32(c.Number); c.Sign > 0 {
			a.values[vertex] = value
		} else if a.values[vertex] == value {
			delete(a.values, vertex)
		}
	}
	return changed, err
}

func (d *demo) check([]string) (err error) {
	if d.nodes < 100 || d.nodes > 100_000_000 {
		return fmt.Errorf("--nodes is %d and must be from 100 to 100000000", d.nodes)
	}
	d.edges, d.slides = 3*d.nodes, min(d.nodes/10, 5000)
	d.generator, err = graphio.Uniform(d.nodes, d.edges+d.slides, 1)
	return err
}

func (d *demo) run(ctx context.Context, s *session, _ []string) error {
	d.session = s
	g := timely.NewGraph()
	input, edges := timely.NewInput[live.EdgeChange[uint64]](g, "edges")
	source := only(g, uint64(d.edge(d.slides).From))
	answer := func(job string) *timely.Result[demoChange] {
		return timely.Collect(integers.Build(live.Job[uint64]{Name: job, Edges: edges, Vertices: source, Sources: source, Undirected: true}))
	}
	d.input, d.labels.Result, d.hops.Result = input, answer("wcc"), answer("bfs")
	once, whole := timely.NewInput[demoEdge](g, "whole graph")
	d.once, d.afresh = once, timely.Collect(static.WCC(static.Graph[uint32]{Edges: whole}))
	return s.compute(ctx, g, func(c *timely.Computation) error {
		if d.computation = c; !s.first() {
			return nil
		}
		if c.Epoch() > 0 {
			return errors.New("the demo does not resume from a checkpoint")
		}
		s.bar.hide()
		for _, act := range []func(context.Context) error{d.load, d.showChanges, d.slide, d.verify} {
			if err := act(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) edge(i uint64) demoEdge {
	var one [1]demoEdge
	d.generator.Fill(one[:], i)
	return one[0]
}

// window returns the graph after some slides.
func (d *demo) window(slides uint64) []demoEdge {
	edges := make([]demoEdge, d.edges)
	d.generator.Fill(edges, slides)
	return edges
}

// A demoEpoch is how many vertices' answers changed, and how long that took.
type demoEpoch struct {
	labels, hops int
	latency      time.Duration
}

func (d *demo) change(ctx context.Context, copies int64, edges ...demoEdge) (e demoEpoch, err error) {
	changes := make([]live.EdgeChange[uint64], len(edges))
	for i, edge := range edges {
		changes[i].Edge.From, changes[i].Edge.To, changes[i].Copies = uint64(edge.From), uint64(edge.To), copies
	}
	began := time.Now()
	if err := d.input.Send(ctx, changes...); err != nil {
		return e, err
	}
	epoch := d.computation.Advance()
	if err := cmp.Or(d.labels.Wait(ctx, epoch), d.hops.Wait(ctx, epoch)); err != nil {
		return e, err
	}
	e.latency = rounded(time.Since(began))
	if e.labels, err = d.labels.at(ctx, epoch); err == nil {
		e.hops, err = d.hops.at(ctx, epoch)
	}
	return e, err
}

func (d *demo) load(ctx context.Context) error {
	d.say("A random graph has %d vertices and %d edges. Two answers follow it:", d.nodes, d.edges)
	d.say("its connected components, and each vertex's hops from vertex %d.\n", d.edge(d.slides).From)
	e, err := d.change(ctx, 1, d.window(0)...)
	if err != nil {
		return err
	}
	components, farthest := 0, uint32(0)
	for vertex, label := range d.labels.values {
		if vertex == label {
			components++
		}
	}
	for _, hops := range d.hops.values {
		farthest = max(farthest, hops)
	}
	d.say("First answers in %v: %s; %d vertices within %d hops.\n", e.latency, counted(components, "component"), e.hops, farthest)
	return nil
}

// showChanges makes changes one at a time, and undoes them.
func (d *demo) showChanges(ctx context.Context) error {
	const row = "  %-22s %12v %12v %10v"
	d.say(row, "change", "labels moved", "hops moved", "latency")
	near, outside := d.edge(d.slides).To, uint32(d.nodes)
	edges := []demoEdge{{From: outside, To: outside + 1}, {From: outside + 1, To: outside + 2}, {From: outside, To: d.edge(0).To}, {From: near, To: outside + 2}}
	for _, copies := range []int64{1, -1} {
		for _, edge := range edges {
			e, err := d.change(ctx, copies, edge)
			if err != nil {
				return err
			}
			d.say(row, fmt.Sprintf("%c %d %d", "- +"[copies+1], edge.From, edge.To), e.labels, e.hops, e.latency)
		}
		slices.Reverse(edges)
	}
	return nil
}

func (d *demo) slide(ctx context.Context) error {
	var latencies []time.Duration
	for i := range d.slides {
		added, addErr := d.change(ctx, 1, d.edge(d.edges+i))
		removed, removeErr := d.change(ctx, -1, d.edge(i))
		if err := cmp.Or(addErr, removeErr); err != nil {
			return err
		}
		latencies = append(latencies, added.latency, removed.latency)
	}
	slices.Sort(latencies)
	n := len(latencies)
	d.say("\n%d more changes, waiting for each: median %v, 99th percentile %v.", n, latencies[n/2], latencies[n*99/100])
	return nil
}

func (d *demo) verify(ctx context.Context) error {
	edges, began := d.window(d.slides), time.Now()
	if err := d.once.Send(ctx, edges...); err != nil {
		return err
	}
	pairs, err := d.afresh.At(ctx, d.computation.Advance())
	if err != nil {
		return err
	}
	took, labels := rounded(time.Since(began)), make(map[uint32]uint32, len(pairs))
	for _, p := range pairs {
		labels[p.Key] = p.Value
	}
	if !maps.Equal(labels, d.labels.values) {
		return errors.New("the components that followed the changes differ from those computed afresh")
	}
	d.say("Computing the components afresh takes %v, and gives the same labels.\n", took)
	d.say("On a graph of your own:  gyre wcc edges.csv --changes -")
	return nil
}
