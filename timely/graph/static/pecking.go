package static

import "math/bits"

// A pecking is an order of the vertices, the same on every worker, in which those of high
// degree come late. If each edge is kept at its earlier end, even a hub has few. It counts
// the edge ends of all ranks that hash alike, in a table that fits in the cache: a hub
// still stands out, and any order gives the right answer.
type pecking struct {
	ends  []uint32
	shift int
}

// scatter is odd, so products with it differ as ranks do. They break ties, which ranks
// would do at the cost of the first workers.
const scatter = 0x9e3779b1

func newPecking(g *shard, chunks [][]uint64) pecking {
	width := min(bits.Len32(g.allVertices())+2, 17)
	p := pecking{make([]uint32, 1<<width), 32 - width}
	for _, chunk := range chunks {
		g.check()
		for _, edge := range chunk {
			p.ends[uint32(edge>>32)*scatter>>(p.shift&31)]++
			p.ends[uint32(edge)*scatter>>(p.shift&31)]++
		}
	}
	mergeAll(g.team, p.ends, func(sums, ends []uint32) {
		for i, n := range ends {
			sums[i] += n
		}
	})
	return p
}

func (p pecking) place(rank uint32) uint64 {
	return pack(p.ends[rank*scatter>>(p.shift&31)], rank*scatter)
}

// expand is [layout.expand] for edges with no weight. It drops self-loops.
func (p pecking) expand(arcs, edges []uint64, reversed uint32) (n int) {
	for _, edge := range edges {
		from, to := uint32(edge>>32), uint32(edge)
		arc, back := pack(from, to<<1), pack(to, from<<1|reversed)
		if p.place(from) > p.place(to) {
			arc = back
		}
		if arcs[n] = arc; from != to {
			n++
		}
	}
	return n
}
