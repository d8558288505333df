package main

import (
	"math/bits"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
)

func init() {
	smallGraph := func(t *Trial) randomGraph { return t.Graph(2000, 4000, 11, 4000) }
	add := func(name, peer, about string, in incremental) {
		register(Case{Name: name, Peer: peer, About: about, Run: in.run})
	}
	add("collection-bfs", "bfs", "hops from node 0, by Join, Min and Iterate", incremental{largeGraph, hops, hopsAnswer, singlyThenInBatches})
	add("collection-wcc", "wcc", "components, by Join, Min and Iterate", incremental{largeGraph, components, componentsAnswer, singlyThenInBatches})
	add("collection-scc", "scc", "edges within strong components, by nested loops", incremental{largeGraph, cyclicEdges, cyclicEdgesAnswer, singlyThenInBatches})
	add("collection-tc", "tc", "the transitive closure of a small graph", incremental{smallGraph, closure, closureAnswer, nil})
	add("collection-degrees", "degrees", "the distribution of out-degrees", incremental{largeGraph, degrees, degreesAnswer, nil})
	add("collection-bfs-pipelined", "bfs-pipelined", "collection-bfs, with 1,000 epochs sent at a time", incremental{largeGraph, hops, hopsAnswer, withoutWaiting})
	add("graph-bfs", "bfs", "graph.BFS under changes", incremental{largeGraph, func(g *timely.Graph, edges pairs) pairs {
		return graph.BFS(graph.Directed(edges), collection.Keys(nodeZero(g)))
	}, hopsAnswer, singlyThenInBatches})
	add("graph-wcc", "wcc", "graph.WCC under changes", incremental{largeGraph, func(_ *timely.Graph, edges pairs) pairs {
		return graph.WCC(graph.Directed(edges))
	}, componentsAnswer, singlyThenInBatches})
	add("graph-scc", "scc", "graph.SCC under changes", incremental{largeGraph, func(_ *timely.Graph, edges pairs) pairs {
		return graph.SCC(graph.Directed(edges))
	}, strongComponentsAnswer, singlyThenInBatches})
}

func nodeZero(g *timely.Graph) pairs {
	return collection.From(timely.Generate(g, "root", func(v *timely.Vertex, out *timely.Output[pairChange]) error {
		if v.Worker() == 0 {
			out.Send(pairChange{Weight: 1})
		}
		return nil
	}), "roots")
}

func hops(g *timely.Graph, edges pairs) pairs {
	roots := nodeZero(g)
	return collection.Iterate(roots, func(l *loop.Context, hops pairs) pairs {
		heard := collection.Join(hops, edges.Enter(l), func(_, hops, to uint32) (uint32, uint32) { return to, hops + 1 })
		return collection.Min(heard.Concat(roots.Enter(l)))
	})
}

// leastAncestors labels nodes with the least of the seeds that reach them. Small labels
// enter first, as in the peer's programs.
func leastAncestors(edges pairs, seeds collection.Collection[uint32, collection.Unit]) pairs {
	own := collection.Map(seeds, func(n uint32, _ collection.Unit) (uint32, uint32) { return n, n })
	l := loop.New(edges.Scope(), "labels")
	labels, set := collection.NewVariable[uint32, uint32](l)
	heard := collection.Join(labels, edges.Enter(l), func(_, label, to uint32) (uint32, uint32) { return to, label })
	least := collection.Min(heard.Concat(own.EnterAt(l, func(_, label uint32) int { return 256 * bits.Len32(label) })))
	set(least)
	return least.Leave(l)
}

func components(_ *timely.Graph, edges pairs) pairs {
	both := collection.Symmetric(edges)
	return leastAncestors(both, collection.Keys(both))
}

func cyclicEdges(_ *timely.Graph, edges pairs) pairs {
	type end struct{ node, label uint32 }
	type verdict struct {
		node uint32
		keep bool
	}
	// trim keeps the edges whose ends have one label and lead somewhere, and turns them round.
	trim := func(edges pairs) pairs {
		onward := collection.Keys(edges)
		labels := collection.Semijoin(leastAncestors(edges, onward), onward)
		arriving := collection.Join(edges, labels, func(from, to, label uint32) (uint32, end) { return to, end{from, label} })
		judged := collection.Join(arriving, labels, func(to uint32, from end, label uint32) (uint32, verdict) {
			return to, verdict{from.node, label == from.label}
		})
		return collection.FlatMap(judged, func(to uint32, from verdict, emit func(uint32, uint32)) {
			if from.keep {
				emit(to, from.node)
			}
		})
	}
	return collection.Iterate(edges, func(_ *loop.Context, edges pairs) pairs { return trim(trim(edges)) })
}

func closure(_ *timely.Graph, edges pairs) pairs {
	// Paths are kept by their far end, where they are extended.
	first := collection.Transpose(edges)
	return collection.Transpose(collection.Iterate(first, func(l *loop.Context, paths pairs) pairs {
		longer := collection.Join(paths, edges.Enter(l), func(_, from, to uint32) (uint32, uint32) { return to, from })
		return collection.Distinct(longer.Concat(first.Enter(l)))
	}))
}

func degrees(_ *timely.Graph, edges pairs) pairs {
	byDegree := collection.Map(collection.Count(edges), func(_ uint32, degree int64) (uint32, collection.Unit) {
		return uint32(degree), collection.Unit{}
	})
	return collection.Map(collection.Count(byDegree), func(degree uint32, nodes int64) (uint32, uint32) { return degree, uint32(nodes) })
}
