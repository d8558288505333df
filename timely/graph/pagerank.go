package graph

import (
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/static"
)

// PageRank gives each vertex its rank, as [static.PageRank] does. One edge moves nearly
// every rank, so they are computed afresh in each epoch in which the graph changes.
func PageRank[N graphio.ID](g *Graph[N], iterations int, damping float64) collection.Collection[N, float64] {
	type part struct {
		To     N
		IsEdge bool
	}
	type record = timely.Pair[N, part]
	parts := collection.Map(g.edges, func(from, to N) (N, part) { return from, part{to, true} })
	for _, vertices := range g.declared {
		parts = parts.Concat(collection.Map(vertices, func(n N, _ collection.Unit) (N, part) { return n, part{} }))
	}
	return collection.Recompute(parts, func(records timely.Stream[record]) timely.Stream[timely.Pair[N, float64]] {
		edges := timely.Filter(records, func(r record) bool { return r.Value.IsEdge })
		vertices := timely.Filter(records, func(r record) bool { return !r.Value.IsEdge })
		return static.PageRank(static.Graph[N]{
			Edges:    timely.Map(edges, func(r record) graphio.Edge[N] { return graphio.Edge[N]{From: r.Key, To: r.Value.To} }),
			Vertices: timely.Map(vertices, func(r record) N { return r.Key }),
		}, iterations, damping)
	})
}
