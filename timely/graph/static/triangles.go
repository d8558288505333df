package static

import (
	"runtime"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// Triangles gives the number of triangles at each vertex of the simple undirected graph.
func Triangles[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, int64]] {
	g.Undirected = true
	return onShards(g, "triangles", layout{arcs: upward, distinct: true}, func(g *shard, ids []N) answer[N, int64] {
		links, _ := countLinks(g)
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
	return onShards(g, "lcc", layout{arcs: upward, distinct: true}, func(g *shard, ids []N) answer[N, float64] {
		links, far := countLinks(g)
		ends := make([]uint32, len(far.values))
		for _, arc := range g.arcs {
			ends[arc>>1]++
		}
		lower := totals(far, ends)
		return everyVertex(ids, func(v int) float64 {
			if d := uint64(lower[v]) + uint64(len(g.arcsOf(uint32(v)))); d >= 2 {
				return float64(ways*links[v]) / float64(d*(d-1))
			}
			return 0
		})
	})
}

// pairUp leaves one arc for each two neighbours. Its low bit then says that it stands for
// an edge each way.
func pairUp(_ uint32, arcs []uint32) []uint32 {
	merged := arcs[:0]
	for _, arc := range arcs {
		if last := len(merged) - 1; last >= 0 && merged[last]>>1 == arc>>1 {
			merged[last] |= 1
		} else {
			merged = append(merged, arc&^1)
		}
	}
	return merged
}

// A linkCounter finds each triangle u, v, w of an oriented graph on v's worker,
// which is sent u's arcs. Each corner gains the edges of the opposite side.
type linkCounter struct {
	*shard
	links   []uint64   // for each vertex here
	far     []uint32   // for the far end of each arc here
	credits [][]uint64 // pairs of a rank and its links, for each worker

	// The arcs of the u in hand are in one of these.
	few   [1 << 12]uint32 // by the low bits of their rank, or else none
	edges []uint8         // by rank: how many link it with u

	steps []step
}

// A step is an arc from u to a v that is here, and where v's arcs lie.
type step struct{ uv, start, end uint32 }

// countLinks returns the number of edges among each vertex's neighbours, and a mirror
// that it has made of the arcs.
func countLinks(g *shard) ([]uint64, *mirror[uint64]) {
	// Rounds are short, to bound memory.
	const wordsPerRound = 1 << 18
	g.rewrite(pairUp)
	c := &linkCounter{
		shard: g, links: make([]uint64, g.vertices()), far: make([]uint32, len(g.arcs)),
		credits: make([][]uint64, g.size), edges: make([]uint8, g.allVertices()),
	}
	for i := range c.few {
		c.few[i] = none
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
			for lists[w] = list[:0]; len(list) > 0; {
				list = c.closeSome(w, list)
			}
		}
		c.settle()
	}
	thirds := newMirror[uint64](g, g.arcs)
	for i, links := range c.far {
		if links > 0 {
			thirds.values[g.arcs[i]>>1] += uint64(links)
		}
	}
	for v, links := range totals(thirds, thirds.values) {
		c.links[v] += links
	}
	return c.links, thirds
}

// closeSome takes the first few u of a worker's list, and returns the rest. It loads what
// they will read beforehand, so that the cache misses overlap.
func (c *linkCounter) closeSome(worker int, list []uint32) (rest []uint32) {
	c.check()
	var ends [32]int // of each u's steps
	steps, first, some := c.steps[:0], c.first(), 0
	for rest = list; len(rest) > 0 && some < len(ends) && len(steps) < 256; rest = rest[2+rest[1]:] {
		n := len(steps)
		steps = doubled(steps, int(rest[1]))[:n+int(rest[1])]
		for _, uv := range rest[2 : 2+rest[1]] {
			var here int
			if steps[n].uv = uv; uv>>1-first < uint32(len(c.links)) {
				here = 1
			}
			n += here
		}
		steps, ends[some] = steps[:n], n
		some++
	}
	c.steps = steps
	c.locate(steps)
	from := 0
	for _, end := range ends[:some] {
		if links := c.close(list[2:2+list[1]], steps[from:end]); links > 0 {
			c.credits[worker] = append(c.credits[worker], uint64(list[0]), links)
		}
		list, from = list[2+list[1]:], end
	}
	return rest
}

func (c *linkCounter) locate(steps []step) {
	first, offsets, arcs := c.first(), c.offsets, c.arcs
	for i := range steps {
		s := &steps[i]
		s.start, s.end = offsets[s.uv>>1-first], offsets[s.uv>>1-first+1]
	}
	var loaded uint32
	for _, s := range steps {
		if s.start < s.end {
			loaded |= arcs[s.start] | arcs[s.end-1]
		}
	}
	runtime.KeepAlive(loaded)
}

// close finds the triangles of one u's arcs, and returns the links that u gains.
func (c *linkCounter) close(arcs []uint32, steps []step) (links uint64) {
	const most = 64 // more would seldom find room
	few, held := &c.few, 0
	slot := func(arc uint32) *uint32 { return &few[arc>>1%uint32(len(few))] }
	for ; len(arcs) <= most && held < len(arcs) && *slot(arcs[held]) == none; held++ {
		*slot(arcs[held]) = arcs[held]
	}
	if held < len(arcs) {
		links = c.closeMany(arcs, steps)
	} else {
		for _, s := range steps {
			for i, vw := range c.arcs[s.start:s.end] {
				if uw := *slot(vw); uw^vw < 2 {
					links += uint64(vw&1) + 1
					c.links[s.uv>>1-c.first()] += uint64(uw&1) + 1
					c.far[int(s.start)+i] += s.uv&1 + 1
				}
			}
		}
	}
	for _, arc := range arcs[:held] {
		*slot(arc) = none
	}
	return links
}

// closeMany is close with a mark for every rank, which may not fit in the cache.
func (c *linkCounter) closeMany(arcs []uint32, steps []step) (links uint64) {
	edges := c.edges
	for _, arc := range arcs {
		edges[arc>>1] = uint8(arc&1) + 1
	}
	for _, s := range steps {
		u, v := meet(edges, c.arcs[s.start:s.end], c.far[s.start:s.end], s.uv&1+1)
		links += u
		c.links[s.uv>>1-c.first()] += v
	}
	for _, arc := range arcs {
		edges[arc>>1] = 0
	}
	return links
}

// meet adds uv for each of v's arcs that leads to a mark, and returns what u and v gain.
// Among vertices of high degree that is as likely as not, so it does not branch.
//
//go:noinline
func meet(marks []uint8, arcs, far []uint32, uv uint32) (u, v uint64) {
	far = far[:len(arcs)]
	for i, vw := range arcs {
		uw := uint32(marks[vw>>1])
		met := -((uw + 1) >> 1)
		u, v = u+uint64(met&(vw&1+1)), v+uint64(uw)
		far[i] += met & uv
	}
	return u, v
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
