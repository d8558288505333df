package static

import (
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// KCore gives each vertex's core number in the simple undirected graph: the
// greatest k such that it lies in a subgraph where all have k neighbours or more.
func KCore[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, uint32]] {
	g.Undirected = true
	return onShards(g, "kcore", layout{distinct: true}, func(g *shard, ids []N) answer[N, uint32] {
		cores := togetherOrAlone(g, peel)
		return everyVertex(ids, func(v int) uint32 { return cores[v] })
	})
}

// peel removes the vertices of least degree k, and then those that this leaves with
// k. A degree stops falling at its vertex's core number.
func peel(g *shard, last int) ([]uint32, bool) {
	first, degrees, left := g.first(), make([]uint32, g.vertices()), make([]uint32, g.vertices())
	for v := range uint32(len(left)) {
		degrees[v], left[v] = uint32(len(g.arcsOf(v))), v
	}
	boxes := make([][]uint32, g.size)
	var removed []uint32
	for {
		k := uint32(none)
		for _, v := range left {
			k = min(k, degrees[v])
		}
		g.sync(uint64(k))
		if k = uint32(slices.Min(g.tallies)); k == none {
			return degrees, true
		}
		for _, v := range left {
			if degrees[v] == k {
				removed = append(removed, v)
			}
		}
		for {
			if g.rounds >= last {
				return nil, false
			}
			for run := range slices.Chunk(removed, verticesAtOnce) {
				g.warmArcs(run)
				for _, v := range run {
					for _, arc := range g.arcsOf(v) {
						w := g.owner(arc >> 1)
						boxes[w] = append(doubled(boxes[w], 1), arc>>1)
					}
				}
			}
			if swap(g.team, boxes, uint64(len(removed))) == 0 {
				break
			}
			removed = removed[:0]
			for w, box := range boxes {
				for run := range slices.Chunk(box, runLength) {
					warm(degrees, run, first)
					removed = lower(degrees, run, first, k, removed)
				}
				boxes[w] = box[:0]
			}
		}
		left = slices.DeleteFunc(left, func(v uint32) bool { return degrees[v] == k })
	}
}

// lower takes one from the degree of each rank, unless that is k or less, and appends the
// vertices that this brings to k. It has no branch to mispredict.
func lower(degrees, ranks []uint32, first, k uint32, removed []uint32) []uint32 {
	n := len(removed)
	removed = doubled(removed, len(ranks))[:n+len(ranks)]
	for _, rank := range ranks {
		var above, last uint32
		degree := degrees[rank-first]
		if degree > k {
			above = 1
		}
		if degree == k+1 {
			last = 1
		}
		degrees[rank-first], removed[n] = degree-above, rank-first
		n += int(last)
	}
	return removed[:n]
}
