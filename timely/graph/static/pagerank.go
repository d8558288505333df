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
		addShares(ranks, g, heard.values)
		for v, sum := range ranks {
			ranks[v] = base + float64(damping*sum)
		}
	}
	return ranks
}

// addShares sets each vertex's sum of the shares that its arcs lead to. Shares are
// fetched ahead in runs, where no mispredicted end of a list stops the loads.
func addShares(sums []float64, g *shard, shares []uint64) {
	var run [2048]float64
	var v, start uint32
	var sum float64
	for int(start) < len(g.arcs) {
		arcs := g.arcs[start:min(int(start)+len(run), len(g.arcs))]
		for i, arc := range arcs {
			run[i] = math.Float64frombits(shares[arc>>1])
		}
		for at, end := uint32(0), start+uint32(len(arcs)); ; v, sum = v+1, 0 {
			next := min(g.offsets[v+1], end) - start
			for _, share := range run[at:next] {
				sum += share
			}
			if sums[v], at = sum, next; start+next == end {
				start = end
				break
			}
		}
	}
	if len(g.arcs) > 0 {
		v++
	}
	clear(sums[v:])
}
