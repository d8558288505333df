package static

import (
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// Triangles gives the number of triangles at each vertex of the simple undirected graph.
func Triangles[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, int64]] {
	g.Undirected = true
	return onShards(g, "triangles", layout{distinct: true}, func(g *shard, ids []N) answer[N, int64] {
		orient(g)
		links := countLinks(g)
		return everyVertex(ids, func(v int) int64 { return int64(links[v]) })
	})
}

// LCC gives each vertex's local clustering coefficient, as LDBC Graphalytics defines
// it: the directed edges among its d in- and out-neighbours over d(d-1), or 0 where
// d is under 2.
func LCC[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, float64]] {
	ways := uint64(1)
	if g.Undirected {
		ways = 2
	}
	return onShards(g, "lcc", layout{arcs: bothWays, distinct: true}, func(g *shard, ids []N) answer[N, float64] {
		degrees := orient(g)
		links := countLinks(g)
		return everyVertex(ids, func(v int) float64 {
			if d := uint64(degrees[v]); d >= 2 {
				return float64(ways*links[v]) / float64(d*(d-1))
			}
			return 0
		})
	})
}

// orient returns each vertex's number of neighbours. It leaves one arc for each two
// neighbours, at the one of lower degree, so that even a hub has few. An arc's low
// bit then says that it stands for an edge each way.
func orient(g *shard) (degrees []uint32) {
	degrees = make([]uint32, g.vertices())
	g.rewrite(func(v uint32, arcs []uint32) []uint32 {
		merged := arcs[:0]
		for _, arc := range arcs {
			if last := len(merged) - 1; last >= 0 && merged[last]>>1 == arc>>1 {
				merged[last] |= 1
			} else {
				merged = append(merged, arc&^1)
			}
		}
		degrees[v] = uint32(len(merged))
		return merged
	})
	mirrored := slices.Clone(g.arcs)
	far := newMirror[uint32](g, mirrored)
	far.refresh(degrees, 0)
	g.rewrite(func(v uint32, arcs []uint32) []uint32 {
		own, kept := pack(degrees[v], g.first()+v), 0
		for i, arc := range arcs {
			var higher int
			if pack(far.values[mirrored[i]>>1], arc>>1) > own {
				higher = 1
			}
			arcs[kept] = arc
			kept += higher
		}
		mirrored = mirrored[len(arcs):]
		return arcs[:kept]
	})
	return degrees
}

// A linkCounter finds each triangle u, v, w of an oriented graph on v's worker,
// which is sent u's arcs. Each corner gains the edges of the opposite side.
type linkCounter struct {
	*shard
	links   []uint64   // for each vertex here
	far     []uint64   // for the far end of each arc here
	credits [][]uint64 // pairs of a rank and its links, for each worker
	edges   []uint8    // by rank: how many link it with the u in hand
}

// countLinks returns the number of edges among each vertex's neighbours.
func countLinks(g *shard) []uint64 {
	// Rounds are short, to bound memory.
	const wordsPerRound = 1 << 18
	c := linkCounter{
		shard: g, links: make([]uint64, g.vertices()), far: make([]uint64, len(g.arcs)),
		credits: make([][]uint64, g.size), edges: make([]uint8, g.allVertices()),
	}
	lists := make([][]uint32, g.size) // runs of a rank, a count and that many arcs
	for u, more := uint32(0), true; more; {
		for words := 0; words < wordsPerRound && int(u) < g.vertices(); u++ {
			arcs, told := g.arcsOf(u), -1
			for i := 0; i < len(arcs) && len(arcs) > 1; i++ {
				if w := g.owner(arcs[i] >> 1); w != told {
					lists[w] = append(append(lists[w], g.first()+u, uint32(len(arcs))), arcs...)
					told, words = w, words+len(arcs)+2
				}
			}
		}
		more = swap(g.team, lists, uint64(g.vertices()-int(u))) > 0
		for w, list := range lists {
			for lists[w] = list[:0]; len(list) > 0; list = list[2+list[1]:] {
				if links := c.close(list[2 : 2+list[1]]); links > 0 {
					c.credits[w] = append(c.credits[w], uint64(list[0]), links)
				}
			}
		}
		c.settle()
	}
	thirds := newMirror[uint64](g, g.arcs)
	for i, arc := range g.arcs {
		thirds.values[arc>>1] += c.far[i]
	}
	for v, links := range totals(thirds) {
		c.links[v] += links
	}
	return c.links
}

// close finds the triangles of one u's arcs, and returns the links that u gains.
func (c *linkCounter) close(arcs []uint32) (links uint64) {
	c.check()
	edges, first := c.edges, c.first()
	for _, arc := range arcs {
		edges[arc>>1] = uint8(arc&1) + 1
	}
	for _, uv := range arcs {
		v := uv>>1 - first
		if v >= uint32(len(c.links)) {
			continue
		}
		onward := c.arcsOf(v)
		far := c.far[c.offsets[v]:][:len(onward)]
		for i, vw := range onward {
			if uw := edges[vw>>1]; uw != 0 {
				links += uint64(vw&1) + 1
				c.links[v] += uint64(uw)
				far[i] += uint64(uv&1) + 1
			}
		}
	}
	for _, arc := range arcs {
		edges[arc>>1] = 0
	}
	return links
}

// settle is a round that delivers credits.
func (c *linkCounter) settle() {
	swap(c.team, c.credits, 0)
	for w, credits := range c.credits {
		for i := 0; i < len(credits); i += 2 {
			c.links[uint32(credits[i])-c.first()] += credits[i+1]
		}
		c.credits[w] = credits[:0]
	}
}
