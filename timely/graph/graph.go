// Package graph provides graph algorithms whose answers follow their graph as edges
// come and go. Each takes a [Graph] and returns a collection, so they compose with each
// other and with any operator of package collection.
//
// Vertex ids are any plain comparable type, except in [PageRank]. A repeated edge counts once, and stays until
// all its copies are removed; one with more removed than added is absent. Algorithms that
// ignore direction count the copies of both directions together. For a graph that never changes, package static is faster.
package graph

import (
	"github.com/gyre/gyre/timely/collection"
)

// Set is a collection of vertices.
type Set[N comparable] = collection.Collection[N, collection.Unit]

// Edges is a collection of edges, each from its key to its value.
type Edges[N comparable] = collection.Collection[N, N]

// A Graph is a collection of edges and the vertices that they touch. Algorithms that run
// on one Graph share its indexes.
type Graph[N comparable] struct {
	edges      Edges[N]
	undirected bool
	declared   []Set[N]

	// Each is built on first use.
	symmetric, simple *Edges[N]
	vertices          *Set[N]
}

// Directed returns the graph of these edges, with further vertices that no edge need touch.
func Directed[N comparable](edges Edges[N], vertices ...Set[N]) *Graph[N] {
	return &Graph[N]{edges: edges, declared: vertices}
}

// Undirected is [Directed] where each edge also stands for its reverse.
func Undirected[N comparable](edges Edges[N], vertices ...Set[N]) *Graph[N] {
	both := collection.Symmetric(edges)
	return &Graph[N]{edges: both, symmetric: &both, undirected: true, declared: vertices}
}

func once[T any](cached **T, build func() T) T {
	if *cached == nil {
		built := build()
		*cached = &built
	}
	return **cached
}

// bothWays returns each edge and its reverse.
func (g *Graph[N]) bothWays() Edges[N] {
	return once(&g.symmetric, func() Edges[N] { return collection.Symmetric(g.edges) })
}

func properEdge[N comparable](from, to N) bool { return from != to }

// neighbours returns the simple undirected graph: each edge once each way, and no loops.
func (g *Graph[N]) neighbours() Edges[N] {
	return once(&g.simple, func() Edges[N] { return collection.Distinct(collection.Filter(g.bothWays(), properEdge)) })
}

// links returns, for each two neighbours each way round, one copy for each direction in
// which an edge joins them.
func (g *Graph[N]) links() Edges[N] {
	if g.undirected {
		return g.neighbours().Concat(g.neighbours())
	}
	return collection.Symmetric(collection.Distinct(collection.Filter(g.edges, properEdge)))
}

// sides returns collections whose keys together are the ends of all edges.
func (g *Graph[N]) sides() []Edges[N] {
	if g.symmetric != nil {
		return []Edges[N]{*g.symmetric}
	}
	return []Edges[N]{g.edges, collection.Transpose(g.edges)}
}

// mentions gives each vertex, with any positive weight.
func (g *Graph[N]) mentions() Set[N] {
	sides := g.sides()
	all := collection.KeySet(sides[0])
	for _, side := range sides[1:] {
		all = all.Concat(collection.KeySet(side))
	}
	for _, vertices := range g.declared {
		all = all.Concat(collection.Distinct(vertices))
	}
	return all
}

// Vertices gives each vertex once.
func (g *Graph[N]) Vertices() Set[N] {
	return once(&g.vertices, func() Set[N] { return collection.Distinct(g.mentions()) })
}

// ownLabels labels each of some vertices with itself.
func ownLabels[N comparable](vertices Set[N]) collection.Collection[N, N] {
	return collection.Map(vertices, func(n N, _ collection.Unit) (N, N) { return n, n })
}

func same[T any](x T) T { return x }

// withZeros gives the zero V to the vertices that values leaves out.
func withZeros[N, V comparable](g *Graph[N], values collection.Collection[N, V]) collection.Collection[N, V] {
	return collection.Max(values.Concat(collection.Map(g.Vertices(), func(n N, _ collection.Unit) (N, V) {
		var zero V
		return n, zero
	})))
}
