package graph

import (
	"slices"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely/collection"
)

// tell sends each vertex's value to its neighbours.
func tell[N, V comparable](values collection.Collection[N, V], edges Edges[N]) collection.Collection[N, V] {
	return collection.Join(values, edges, func(_ N, value V, to N) (N, V) { return to, value })
}

// KCore gives each vertex its core number in the simple undirected graph: the greatest k
// such that it lies in a subgraph whose vertices all have k neighbours.
func KCore[N comparable](g *Graph[N]) collection.Collection[N, uint32] {
	edges := g.neighbours()
	degrees := collection.Map(collection.Count(collection.Keys(edges)), func(n N, degree int64) (N, uint32) { return n, uint32(degree) })
	// Starting from its degree, each vertex falls to the h-index of its neighbours' values.
	cores := collection.Iterate(degrees, func(l *loop.Context, cores collection.Collection[N, uint32]) collection.Collection[N, uint32] {
		return collection.Reduce(tell(cores, edges.Enter(l)), func(_ N, heard []collection.Weighted[uint32], emit func(uint32)) {
			var h, atLeast int64
			for _, core := range slices.Backward(heard) {
				atLeast += core.Weight
				h = max(h, min(atLeast, int64(core.Value)))
			}
			emit(uint32(h))
		})
	})
	return withZeros(g, cores)
}

// CDLP finds communities by label propagation, as LDBC Graphalytics defines it. Labels
// start as ids. In each iteration every vertex takes the commonest label of its
// neighbours, and of those the least. A neighbour linked both ways counts twice.
func CDLP[N comparable](g *Graph[N], iterations int) collection.Collection[N, N] {
	links := g.links()
	linked := collection.Distinct(collection.Keys(links))
	labels := collection.Repeat(ownLabels(linked), iterations, func(l *loop.Context, labels Edges[N]) Edges[N] {
		return collection.Reduce(tell(labels, links.Enter(l)), func(_ N, heard []collection.Weighted[N], emit func(N)) {
			commonest := heard[0]
			for _, label := range heard {
				if label.Weight > commonest.Weight {
					commonest = label
				}
			}
			emit(commonest.Value)
		})
	})
	return labels.Concat(ownLabels(g.Vertices().Concat(linked.Negate())))
}
