package static

import (
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// none stands for no rank, and for no number of hops.
const none = math.MaxUint32

// BFS gives the hops from source to each vertex that it reaches. If source is not
// in the graph, there are none.
func BFS[N graphio.ID](g Graph[N], source N) timely.Stream[timely.Pair[N, uint32]] {
	return onShards(g, "bfs", layout{arcs: outward}, func(g *shard, ids []N) answer[N, uint32] {
		hops := search(g, rankOf(g, ids, source), 0)
		return func(out *timely.Output[timely.Pair[N, uint32]]) {
			for v, n := range hops {
				if n != none {
					out.Send(timely.Pair[N, uint32]{Key: ids[v], Value: n})
				}
			}
		}
	})
}

// rankOf tells every worker the rank of an id, or none.
func rankOf[N graphio.ID](g *shard, ids []N, id N) uint32 {
	var tally uint64
	if v, found := slices.BinarySearch(ids, id); found {
		tally = uint64(g.first()) + uint64(v) + 1
	}
	return uint32(g.sync(tally) - 1)
}

// search returns the hops from source along arcs with the given reversed bit. A
// round is one level.
func search(g *shard, source, reversed uint32) []uint32 {
	return togetherOrAlone(g, func(g *shard, last int) ([]uint32, bool) {
		first, hops := g.first(), slices.Repeat([]uint32{none}, g.vertices())
		told := newBitmap(g.allVertices()) // a worker names each vertex once
		boxes := make([][]uint32, g.size)
		var frontier, found []uint32
		var heard bitmap
		if v := source - first; source != none && v < uint32(len(hops)) {
			hops[v], frontier = 0, append(frontier, v)
		}
		for level := uint32(1); g.rounds < last; level++ {
			if found = found[:0]; len(frontier) > len(told)/4 {
				// Marking every arc needs no branch, and the ranks then come in order.
				heard = append(heard[:0], told...)
				for _, v := range frontier {
					for _, arc := range g.arcsOf(v) {
						heard[arc>>7] |= uint64(arc&1^reversed^1) << (arc >> 1 % 64)
					}
				}
				found = heard.appendNew(found, told)
			} else {
				for _, v := range frontier {
					for _, arc := range g.arcsOf(v) {
						if far := arc >> 1; !told.has(far) && arc&1 == reversed {
							told.add(far)
							found = append(doubled(found, 1), far)
						}
					}
				}
			}
			for _, far := range found {
				w := g.owner(far)
				boxes[w] = append(doubled(boxes[w], 1), far)
			}
			if swap(g.team, boxes, uint64(len(frontier))) == 0 {
				return hops, true
			}
			frontier = frontier[:0]
			for w, box := range boxes {
				for _, rank := range box {
					if v := rank - first; hops[v] == none {
						hops[v], frontier = level, append(doubled(frontier, 1), v)
					}
				}
				boxes[w] = box[:0]
			}
			// A wide level is read in the order of memory. There are at most 16 such.
			if len(frontier) > len(hops)/16 {
				frontier = frontier[:0]
				for v, n := range hops {
					if n == level {
						frontier = append(frontier, uint32(v))
					}
				}
			}
		}
		return nil, false
	})
}
