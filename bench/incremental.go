package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

type (
	// pairs is a graph's edges, or an answer about it.
	pairs      = collection.Collection[uint32, uint32]
	pairChange = collection.Change[uint32, uint32]
)

// An incremental case loads a graph, and then changes it: by turns a new edge comes and
// the oldest goes.
type incremental struct {
	graph   func(*Trial) randomGraph
	program func(g *timely.Graph, edges pairs) pairs
	oracle  func(nodes int, edges [][2]uint32) Answer
	// change makes and times the changes. It is nil if there are none.
	change func(ctx context.Context, t *Trial, c *changer) error
}

func largeGraph(t *Trial) randomGraph { return t.Graph(1_000_000, 10_000_000, 20, 16<<20) }

// start builds the case's dataflow, and starts it for c.
func (in incremental) start(ctx context.Context, t *Trial, c *changer, config timely.Config, clock func() time.Time) error {
	g := timely.NewGraph()
	input, changes := timely.NewInput[pairChange](g, "changes")
	edges := collection.From(loadEdges(g, config, c.graph, clock).Concat(changes), "edges")
	c.input, c.probe = input, timely.Sink(in.program(g, edges).Stream(), "tally", exchange.Pipeline[pairChange](), func(v *timely.Vertex) timely.Recv[pairChange] {
		v.Stateless()
		rows, sum := t.Tally("rows"), t.Tally("sum")
		return func(_ timely.Time, batch []pairChange) error {
			for _, change := range batch {
				*rows, *sum = *rows+change.Weight, *sum+change.Weight*int64(change.Value)
			}
			return nil
		}
	})
	t.Expect(func() Answer { return in.oracle(c.graph.Nodes, c.edges()) })
	run, err := timely.Start(ctx, g, config)
	if err == nil {
		c.run = run
	}
	return err
}

func (in incremental) run(ctx context.Context, t *Trial) error {
	c, start := &changer{graph: in.graph(t), first: t.First()}, sync.OnceValue(time.Now)
	if err := in.start(ctx, t, c, t.Config, start); err != nil {
		return err
	}
	defer c.run.Close()
	if _, err := c.timed(ctx, 1, 0); err != nil {
		return err
	}
	t.Report("seconds", time.Since(start()).Seconds())
	if in.change != nil {
		if err := in.change(ctx, t, c); err != nil {
			return err
		}
	}
	return c.run.Finish(ctx)
}

// loadEdges is a source of the graph in epoch 0. Uniform edges cost so little that they are
// made as they are sent, on the clock; others are made beforehand.
func loadEdges(g *timely.Graph, config timely.Config, graph randomGraph, start func() time.Time) timely.Stream[pairChange] {
	const piece = 1 << 16
	pieces := make([][][2]uint32, (graph.Edges+piece-1)/piece)
	for p := range pieces {
		if (graph.scale > 0 || graph.shape != nil) && p/config.Workers%config.Cluster.Processes() == config.Cluster.Process {
			pieces[p] = graph.slice(p*piece, min((p+1)*piece, graph.Edges))
		}
	}
	return timely.Generate(g, "graph", func(v *timely.Vertex, out *timely.Output[pairChange]) error {
		start()
		for p := v.Worker(); p < len(pieces); p += v.Workers() {
			for _, e := range pieces[p] {
				out.Send(pairChange{Key: e[0], Value: e[1], Weight: 1})
			}
			for i := p*piece + len(pieces[p]); i < min((p+1)*piece, graph.Edges); i++ {
				from, to := uniformEdge(i, graph.Nodes)
				out.Send(pairChange{Key: from, Value: to, Weight: 1})
			}
			pieces[p] = nil
		}
		return nil
	})
}

func (g randomGraph) slice(first, end int) [][2]uint32 {
	edges := make([][2]uint32, end-first)
	for i := range edges {
		edges[i][0], edges[i][1] = g.Edge(first + i)
	}
	return edges
}

// changer is the host of an incremental case. Process 0 sends all the changes.
type changer struct {
	graph randomGraph
	first bool
	input *timely.Input[pairChange]
	probe *timely.Probe
	run   *timely.Computation
	made  int
}

// edges returns the graph as the changes have left it.
func (c *changer) edges() [][2]uint32 { return c.graph.slice(c.made/2, c.graph.Edges+(c.made+1)/2) }

// timed sends some epochs of n changes each, and waits for the last.
func (c *changer) timed(ctx context.Context, epochs, n int) (time.Duration, error) {
	changes := make([]pairChange, epochs*n)
	for i := range changes {
		edge, weight := c.graph.Edges+c.made/2, int64(1)
		if c.made%2 == 1 {
			edge, weight = c.made/2, -1
		}
		from, to := c.graph.Edge(edge)
		changes[i] = pairChange{Key: from, Value: to, Weight: weight}
		c.made++
	}
	start, last := time.Now(), uint64(0)
	for e := range epochs {
		if c.first {
			if err := c.input.Send(ctx, changes[e*n:(e+1)*n]...); err != nil {
				return 0, err
			}
		}
		last = c.run.Advance()
	}
	err := c.probe.Wait(ctx, last)
	return time.Since(start), err
}

// repeat returns the time of each of some rounds.
func (c *changer) repeat(ctx context.Context, rounds, epochs, n int) (each []time.Duration, total time.Duration, err error) {
	for range rounds {
		elapsed, err := c.timed(ctx, epochs, n)
		if err != nil {
			return nil, 0, err
		}
		each, total = append(each, elapsed), total+elapsed
	}
	return each, total, nil
}

func singlyThenInBatches(ctx context.Context, t *Trial, c *changer) error {
	latencies, _, err := c.repeat(ctx, t.Size("singles", 1000, 20), 1, 1)
	if err != nil {
		return err
	}
	slices.Sort(latencies)
	t.Report("p50_us", latencies[len(latencies)/2].Seconds()*1e6)
	rounds, batch := t.Size("rounds", 10, 2), t.Size("batch", 1000, 50)
	_, total, err := c.repeat(ctx, rounds, 1, batch)
	t.Report("changes_per_s", float64(rounds*batch)/total.Seconds())
	return err
}

func withoutWaiting(ctx context.Context, t *Trial, c *changer) error {
	rounds, batch := t.Size("rounds", 10, 2), t.Size("batch", 1000, 50)
	_, total, err := c.repeat(ctx, rounds, batch, 2)
	t.Report("pairs_per_s", float64(rounds*batch)/total.Seconds())
	return err
}
