// Package live builds the graph jobs that follow changes.
//
// Each type of id instantiates most of the engine many times over, which is slow to
// compile. So that happens in packages integers and names, which build in parallel
// and stay cached while the command changes.
package live

import (
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// A Job is an algorithm, by the name of its command, and the graph to run it on.
type Job[N graphio.ID] struct {
	Name  string
	Edges timely.Stream[EdgeChange[N]]
	// Vertices and Sources have records in epoch 0 only.
	Vertices, Sources timely.Stream[N]
	Undirected        bool
	Iterations        int
	Damping           float64
}

// An EdgeChange adds copies of an edge, or removes them if negative.
type EdgeChange[N graphio.ID] struct {
	Edge   graphio.WeightedEdge[N]
	Copies int64
}

// A Change adds a vertex's value if Sign is 1, and removes it if -1. The value is
// Label where [Labels] says so, and otherwise Number.
type Change[N graphio.ID] struct {
	Vertex, Label N
	Number        float64
	Sign          int64
}

// Labels reports whether a job's values are vertices.
func Labels(job string) bool { return job == "wcc" || job == "scc" || job == "cdlp" }

// Build returns the net changes to a job's result.
func Build[N graphio.ID](j Job[N]) timely.Stream[Change[N]] {
	vertices := setOf(j.Vertices, "vertices")
	if j.Name == "sssp" {
		return numbers(graph.SSSP(lengths(j), setOf(j.Sources, "source"), vertices))
	}
	edges := collection.From(timely.Map(j.Edges, func(c EdgeChange[N]) collection.Change[N, N] {
		return collection.Change[N, N]{Key: c.Edge.From, Value: c.Edge.To, Weight: c.Copies}
	}), "edges")
	g := graph.Directed(edges, vertices)
	if j.Undirected {
		g = graph.Undirected(edges, vertices)
	}
	switch j.Name {
	case "wcc":
		return labels(graph.WCC(g))
	case "scc":
		return labels(graph.SCC(g))
	case "cdlp":
		return labels(graph.CDLP(g, j.Iterations))
	case "bfs":
		return numbers(graph.BFS(g, setOf(j.Sources, "source")))
	case "pagerank":
		return numbers(graph.PageRank(g, j.Iterations, j.Damping))
	case "lcc":
		return numbers(graph.LCC(g))
	case "triangles":
		return numbers(graph.Triangles(g))
	case "kcore":
		return numbers(graph.KCore(g))
	}
	panic("there is no graph job " + j.Name)
}

func lengths[N graphio.ID](j Job[N]) graph.Lengths[N] {
	type arc = collection.Arc[N, float64]
	return collection.From(timely.FlatMap(j.Edges, func(c EdgeChange[N], emit func(collection.Change[N, arc])) {
		e := c.Edge
		if emit(collection.Change[N, arc]{Key: e.From, Value: arc{To: e.To, Weight: e.Weight}, Weight: c.Copies}); j.Undirected {
			emit(collection.Change[N, arc]{Key: e.To, Value: arc{To: e.From, Weight: e.Weight}, Weight: c.Copies})
		}
	}), "edges")
}

func setOf[N comparable](members timely.Stream[N], name string) graph.Set[N] {
	type change = collection.Change[N, collection.Unit]
	return collection.Fixed(timely.Map(members, func(n N) change { return change{Key: n, Weight: 1} }), name)
}

func labels[N graphio.ID](result collection.Collection[N, N]) timely.Stream[Change[N]] {
	return timely.Map(result.Changes(), func(c collection.Change[N, N]) Change[N] {
		return Change[N]{Vertex: c.Key, Label: c.Value, Sign: c.Weight}
	})
}

func numbers[N graphio.ID, V uint32 | int64 | float64](result collection.Collection[N, V]) timely.Stream[Change[N]] {
	return timely.Map(result.Changes(), func(c collection.Change[N, V]) Change[N] {
		return Change[N]{Vertex: c.Key, Number: float64(c.Value), Sign: c.Weight}
	})
}
