package static

import (
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// SCC gives each vertex the least id in its strongly connected component.
//
// All workers search forwards and backwards from the vertex with the most edges,
// which finds the giant component of most real graphs. The edges outside it go to
// worker 0, for Tarjan's algorithm.
func SCC[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, N]] {
	if g.Undirected {
		return WCC(g)
	}
	return onShards(g, "scc", layout{arcs: bothWays}, func(g *shard, ids []N) answer[N, N] {
		var busiest uint64
		for v := range uint32(g.vertices()) {
			busiest = max(busiest, pack(uint32(len(g.arcsOf(v))), g.first()+v))
		}
		g.sync(busiest)
		pivot := uint32(slices.Max(g.tallies))
		from, to := search(g, pivot, 0), search(g, pivot, 1)
		withPivot := func(v uint32) bool { return from[v] != none && to[v] != none }

		least := uint32(none)
		g.rewrite(func(v uint32, arcs []uint32) []uint32 {
			if withPivot(v) {
				least = min(least, g.first()+v)
				return nil
			}
			return slices.DeleteFunc(arcs, func(arc uint32) bool { return arc&1 == 1 })
		})
		g.sync(uint64(least))
		least = uint32(slices.Min(g.tallies))
		labels := alone(g, tarjan)
		for v := range labels {
			if withPivot(uint32(v)) {
				labels[v] = least
			}
		}
		return labelled(g, ids, labels)
	})
}

// tarjan returns the least rank in each vertex's component.
func tarjan(g *shard) []uint32 {
	type frame struct{ vertex, arc, place uint32 }
	// low is 0 before a vertex is met and none once it has a label. In between it is
	// the least place in open, from 1, that the vertex is known to reach.
	low, labels := make([]uint32, g.vertices()), make([]uint32, g.vertices())
	var path []frame
	var open []uint32
	visit := func(v uint32) {
		g.check()
		open = append(open, v)
		low[v] = uint32(len(open))
		path = append(path, frame{v, g.offsets[v], low[v]})
	}
	for root := range uint32(len(low)) {
		if low[root] == 0 {
			visit(root)
		}
		for len(path) > 0 {
			f := &path[len(path)-1]
			v := f.vertex
			for ; f.arc < g.offsets[v+1] && low[g.arcs[f.arc]>>1] != 0; f.arc++ {
				low[v] = min(low[v], low[g.arcs[f.arc]>>1])
			}
			if f.arc < g.offsets[v+1] {
				visit(g.arcs[f.arc] >> 1)
				continue
			}
			if low[v] == f.place {
				component := open[f.place-1:]
				least := slices.Min(component)
				for _, member := range component {
					low[member], labels[member] = none, least
				}
				open = open[:f.place-1]
			}
			path = path[:len(path)-1]
		}
	}
	return labels
}
