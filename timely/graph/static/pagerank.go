package static

import (
	"fmt"
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// PageRank gives each vertex's rank as LDBC Graphalytics defines it: ranks start at
// 1/n, and in each iteration the rank of vertices with no out-edge is spread over
// all. A self-loop is an out-edge. Damping is from 0 to 1, and usually 0.85.
func PageRank[N graphio.ID](g Graph[N], iterations int, damping float64) timely.Stream[timely.Pair[N, float64]] {
	if iterations < 0 || !(damping >= 0 && damping <= 1) {
		g.Edges.Scope().Refuse(fmt.Errorf("PageRank needs 0 or more iterations and a damping from 0 to 1, not %d and %v", iterations, damping))
	}
	return onShards(g, "pagerank", layout{arcs: inward, loops: true, distinct: true}, func(g *shard, ids []N) answer[N, float64] {
		ranks := pageRank(g, iterations, damping)
		return everyVertex(ids, func(v int) float64 { return ranks[v] })
	})
}

// The result does not depend on the workers, since one of them adds all of a
// vertex's shares, in order of id, and the rank of sinks is added in fixed point.
// Conversions keep the compiler from fusing operations on some machines only.
func pageRank(g *shard, iterations int, damping float64) []float64 {
	const unit = 1 << 62
	heard := newMirror[uint64](g, g.arcs)
	for _, arc := range g.arcs {
		heard.values[arc>>1]++
	}
	degrees, n := totals(heard), float64(g.allVertices())
	ranks, shares := slices.Repeat([]float64{1 / n}, g.vertices()), make([]uint64, g.vertices())
	tiles := cutTiles(g, len(heard.values))
	for range iterations {
		var sunk uint64
		for v, rank := range ranks {
			if degrees[v] == 0 {
				sunk += uint64(int64(float64(rank*unit) + 0.5))
			} else {
				shares[v] = math.Float64bits(rank / float64(int64(degrees[v])))
			}
		}
		sunk = heard.refresh(shares, sunk)
		base := (1-damping)/n + float64(damping*(float64(sunk)/unit))/n
		clear(ranks)
		for _, tile := range tiles {
			tile.add(ranks, heard.values)
		}
		for v, sum := range ranks {
			ranks[v] = base + float64(damping*sum)
		}
	}
	return ranks
}

// tileSide is how many sums or shares fit easily in a core's cache.
const tileSide = 1 << 16

// A tile is the arcs from one block of vertices to one block of shares. Each is the
// vertex's place in its block, above the share's.
type tile struct {
	vertex, share uint32 // the first of each block
	arcs          []uint32
}

// cutTiles rearranges g's arcs. Those of any one vertex stay in order.
func cutTiles(g *shard, shares int) (tiles []tile) {
	next := make([]uint32, shares/tileSide+1)
	var row []uint32
	for first := uint32(0); int(first) < g.vertices(); first += tileSide {
		offsets := g.offsets[first : min(int(first)+tileSide, g.vertices())+1]
		start := offsets[0]
		row = append(row[:0], g.arcs[start:offsets[len(offsets)-1]]...)
		clear(next)
		for _, arc := range row {
			next[arc>>1/tileSide]++
		}
		at := start
		for block, n := range next {
			if n > 0 {
				tiles = append(tiles, tile{first, uint32(block) * tileSide, g.arcs[at : at+n]})
			}
			next[block], at = at, at+n
		}
		for v, end := range offsets[1:] {
			for _, arc := range row[offsets[v]-start : end-start] {
				at := &next[arc>>1/tileSide]
				g.arcs[*at] = uint32(v)*tileSide + arc>>1%tileSide
				*at++
			}
		}
	}
	return tiles
}

// add is kept out of line, where its loop has the registers to itself.
//
//go:noinline
func (t tile) add(sums []float64, shares []uint64) {
	sums, shares = sums[t.vertex:], shares[t.share:]
	for _, arc := range t.arcs {
		sums[arc/tileSide] += math.Float64frombits(shares[arc%tileSide])
	}
}
