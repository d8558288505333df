package main

import "github.com/gyre/gyre/internal/splitmix"

// The generators are fixed and simple, so that another system can be given the same input.

// draw returns output i, from 0, of SplitMix64 with seed 1.
func draw(i int) uint64 { return splitmix.Draw(1, uint64(i)) }

// A randomGraph makes any edge from its index. Indexes from Edges on give further
// edges, to add as changes. Repeated edges and loops stay.
type randomGraph struct {
	Nodes, Edges int
	scale        int                           // of an R-MAT graph, or 0
	shape        func(i int) (from, to uint32) // if set, it makes the edges
}

// Graph returns a uniform graph with the sizes "nodes" and "edges" or, under
// --rmat, an R-MAT graph with "scale" and "edges". The arguments are the full sizes.
func (t *Trial) Graph(nodes, edges, scale, rmatEdges int) randomGraph {
	if !t.request.RMAT {
		return t.uniformGraph(nodes, edges)
	}
	scale = t.Size("scale", scale, 8)
	t.mu.Lock()
	t.sample.RMAT = true
	t.mu.Unlock()
	return randomGraph{Nodes: 1 << scale, Edges: t.Size("edges", rmatEdges, 600), scale: scale}
}

func (t *Trial) uniformGraph(nodes, edges int) randomGraph {
	return randomGraph{Nodes: t.Size("nodes", nodes, 300), Edges: t.Size("edges", edges, 600)}
}

// Edge returns edge i.
func (g randomGraph) Edge(i int) (from, to uint32) {
	if g.shape != nil {
		return g.shape(i)
	}
	if g.scale == 0 {
		return uniformEdge(i, g.Nodes)
	}
	// Each bit of the two ends is 00, 01, 10 or 11 with chances .57, .19, .19 and .05.
	for level := range g.scale {
		p := int32(draw(i*g.scale+level) >> 32 * 100 >> 32)
		above := func(bound int32) uint32 { return uint32(bound-1-p) >> 31 }
		from, to = from<<1|above(76), to<<1|(above(57)^above(76)^above(95))
	}
	return from, to
}

// uniformEdge is edge i of graphio.Uniform with seed 1.
func uniformEdge(i, nodes int) (from, to uint32) { return splitmix.Two(draw(i), uint64(nodes)) }
