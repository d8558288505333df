package static

import "slices"

// A direction says which of its edges a vertex keeps, as arcs.
type direction int

const (
	outward direction = iota
	inward
	bothWays // the arc of an in-edge has its reversed bit set
	upward   // as bothWays, but only the end that is lower in a [pecking] keeps an arc
)

// A layout is the form in which an algorithm wants the graph.
type layout struct {
	arcs       direction
	undirected bool // every edge goes both ways, and no arc is reversed
	loops      bool // keep self-loops
	distinct   bool // sort each vertex's arcs and drop repeats
	weighted   bool
}

func (l layout) twoWay() bool { return l.undirected || l.arcs >= bothWays }

// stride returns the words that an edge takes.
func (l layout) stride() int {
	if l.weighted {
		return 2
	}
	return 1
}

// A shard is one worker's vertices with their arcs. A vertex's rank is its place in
// the order of all ids, and each worker holds a range of ranks, which it indexes
// from 0. An arc is its far end's rank times two, plus a reversed bit.
type shard struct {
	*team
	starts  []uint32 // each worker's first rank, and then the number of vertices
	offsets []uint32 // each vertex's first arc, and then the number of arcs
	arcs    []uint32
	weights []uint64 // the bits of each arc's weight, if any
}

func (g *shard) first() uint32            { return g.starts[g.me] }
func (g *shard) vertices() int            { return int(g.starts[g.me+1] - g.starts[g.me]) }
func (g *shard) allVertices() uint32      { return g.starts[g.size] }
func (g *shard) owner(rank uint32) int    { return countUpTo(g.starts[1:g.size], rank) }
func (g *shard) arcsOf(v uint32) []uint32 { return g.arcs[g.offsets[v]:g.offsets[v+1]] }

// sortArcs sorts a short list by insertion with no branch on its values.
func sortArcs(arcs []uint32) {
	if len(arcs) > 48 {
		slices.Sort(arcs)
		return
	}
	for i := 1; i < len(arcs); i++ {
		carried := arcs[i]
		for j, arc := range arcs[:i] {
			arcs[j], carried = min(arc, carried), max(arc, carried)
		}
		arcs[i] = carried
	}
}

// rewrite replaces each vertex's arcs with as many or fewer. There are no weights.
func (g *shard) rewrite(edit func(v uint32, arcs []uint32) []uint32) {
	var start, kept uint32
	for v, end := range g.offsets[1:] {
		kept += uint32(copy(g.arcs[kept:], edit(uint32(v), g.arcs[start:end])))
		g.offsets[v+1], start = kept, end
	}
	g.arcs = g.arcs[:kept]
}
