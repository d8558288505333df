package main

import (
	"context"
	"math"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func init() {
	register(Case{Name: "bfs-vertex", About: "custom vertices generate 10M edges, index them and search", Run: bfsVertex})
}

// A link is an edge from Node to Other, or word that Other has reached Node.
type link struct{ Node, Other uint32 }

func bfsVertex(ctx context.Context, t *Trial) error {
	graph := t.uniformGraph(1_000_000, 10_000_000)
	t.Expect(func() Answer { return relaxDepths(graph) })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		edges := timely.Generate(g, "edges", func(v *timely.Vertex, out *timely.Output[link]) error {
			for i, end := share(v, graph.Edges); i < end; i++ {
				from, to := uniformEdge(i, graph.Nodes)
				out.Send(link{from, to})
			}
			return nil
		})
		root := timely.Generate(g, "root", func(v *timely.Vertex, out *timely.Output[link]) error {
			if v.Worker() == 0 {
				out.Send(link{0, 0})
			}
			return nil
		})
		l, byNode := loop.New(g.Root(), "levels"), exchange.ByLeading[link, uint32]()
		cycle := loop.NewFeedback[link](l)
		cycle.Connect(timely.Binary(loop.Enter(l, edges), loop.Enter(l, root).Concat(cycle.Stream()), "search", byNode, byNode,
			func(v *timely.Vertex, out *timely.Output[link]) (_, _ timely.Recv[link]) {
				return search(t, graph.Nodes, v, out)
			}))
	})
	t.Report("seconds", elapsed.Seconds())
	return err
}

// search makes a vertex that visits one level in each iteration.
func search(t *Trial, nodes int, v *timely.Vertex, out *timely.Output[link]) (onEdges, onVisits timely.Recv[link]) {
	const unreached = math.MaxUint32
	parent := make([]uint32, nodes)
	for i := range parent {
		parent[i] = unreached
	}
	var edges [][]link
	var offsets, targets []uint32
	rows, sum := t.Tally("rows"), t.Tally("sum")
	levels := scope.NewPerTime(v, func(at timely.Time, reached *[]uint32) error {
		if offsets == nil {
			offsets, targets = compressRows(nodes, edges)
			edges = nil
		}
		for _, node := range *reached {
			for _, target := range targets[offsets[node]:offsets[node+1]] {
				out.Send(link{target, node})
			}
		}
		*rows += int64(len(*reached))
		*sum += int64(len(*reached) * at.Iteration())
		*reached = (*reached)[:0]
		return nil
	})
	v.NotifyAt(v.Now())
	onEdges = func(_ timely.Time, batch []link) error {
		edges = append(edges, append([]link(nil), batch...))
		return nil
	}
	// A level is sent only once the last is complete, so the first visit is the shallowest.
	onVisits = func(at timely.Time, batch []link) error {
		reached := levels.At(at)
		for _, visit := range batch {
			if parent[visit.Node] == unreached {
				parent[visit.Node] = visit.Other
				*reached = append(*reached, visit.Node)
			}
		}
		return nil
	}
	return onEdges, onVisits
}

// compressRows is a counting sort: node n's targets are targets[offsets[n]:offsets[n+1]].
func compressRows(nodes int, edges [][]link) (offsets, targets []uint32) {
	offsets = make([]uint32, nodes+2)
	for _, batch := range edges {
		for _, e := range batch {
			offsets[e.Node+2]++
		}
	}
	for i := 1; i < len(offsets); i++ {
		offsets[i] += offsets[i-1]
	}
	targets = make([]uint32, offsets[nodes+1])
	for _, batch := range edges {
		for _, e := range batch {
			targets[offsets[e.Node+1]] = e.Other
			offsets[e.Node+1]++
		}
	}
	return offsets, targets
}

// relaxDepths is the oracle. It needs no index: it sweeps the edges until no depth falls.
func relaxDepths(graph randomGraph) Answer {
	depths := make([]int32, graph.Nodes)
	for node := 1; node < graph.Nodes; node++ {
		depths[node] = math.MaxInt32
	}
	for fell := true; fell; {
		fell = false
		for i := range graph.Edges {
			if from, to := uniformEdge(i, graph.Nodes); depths[from] < depths[to]-1 {
				depths[to], fell = depths[from]+1, true
			}
		}
	}
	var rows, sum int64
	for _, depth := range depths {
		if depth != math.MaxInt32 {
			rows, sum = rows+1, sum+int64(depth)
		}
	}
	return Answer{"rows": rows, "sum": sum}
}
