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
	stripes := cutStripes(cutTiles(g.arcs, g.offsets, len(heard.values)), len(heard.values))
	ends := make([]uint32, len(heard.values))
	for _, s := range stripes {
		for _, t := range s.byValue {
			for _, arc := range t.arcs {
				ends[t.value+arc%tileSide]++
			}
		}
	}
	degrees, n := totals(heard, ends), float64(g.allVertices())
	ranks, shares := slices.Repeat([]float64{1 / n}, g.vertices()), make([]uint64, g.vertices())
	var fetched []uint64
	for range iterations {
		var sunk uint64
		for v, rank := range ranks {
			if degrees[v] == 0 {
				sunk += uint64(int64(float64(rank*unit) + 0.5))
			} else {
				shares[v] = math.Float64bits(rank / float64(degrees[v]))
			}
		}
		sunk = heard.refresh(shares, sunk)
		base := (1-damping)/n + float64(damping*(float64(sunk)/unit))/n
		clear(ranks)
		for _, s := range stripes {
			fetched = s.add(ranks, heard.values, fetched)
		}
		for v, sum := range ranks {
			ranks[v] = base + float64(damping*sum)
		}
	}
	return ranks
}
