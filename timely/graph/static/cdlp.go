package static

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// CDLP finds communities by label propagation, as LDBC Graphalytics defines it.
// Labels start as ids. In each iteration every vertex takes the commonest label of
// its neighbours, and of those the least. In a directed graph a neighbour linked
// both ways counts twice.
func CDLP[N graphio.ID](g Graph[N], iterations int) timely.Stream[timely.Pair[N, N]] {
	if iterations < 0 {
		g.Edges.Scope().Refuse(fmt.Errorf("CDLP needs 0 or more iterations, not %d", iterations))
	}
	return onShards(g, "cdlp", layout{arcs: bothWays, distinct: true}, func(g *shard, ids []N) answer[N, N] {
		labels := make([]uint32, g.vertices())
		for v := range labels {
			labels[v] = g.first() + uint32(v)
		}
		heard := newMirror[uint32](g, g.arcs)
		stripes := cutStripes(cutTiles(g.arcs, nil, len(heard.values)), len(heard.values))
		var votes ballot
		for i, changed := 0, uint64(1); i < iterations && heard.refresh(labels, changed) > 0; i++ {
			changed = votes.hold(g, stripes, heard.values, labels)
		}
		return labelled(g, ids, labels)
	})
}

// A ballot is scratch for counting labels.
type ballot struct {
	fetched []uint32
	cast    []uint32 // the labels of the arcs from the next vertex's on
	// counts is a hash table. An entry is a count above an inverted label, so the
	// greatest entry wins.
	counts []uint64
}

// hold gives each vertex the commonest label that it has heard, and returns 1 if any changed.
func (b *ballot) hold(g *shard, stripes []stripe, heard, labels []uint32) (changed uint64) {
	v, band, row := 0, 0, uint32(none)
	count := func() {
		cast := b.cast
		for ; v < len(labels) && int(g.offsets[v+1]-g.offsets[v]) <= len(cast); v++ {
			if n := g.offsets[v+1] - g.offsets[v]; n > 0 {
				old := labels[v]
				if labels[v], cast = b.commonest(cast[:n]), cast[n:]; labels[v] != old {
					changed = 1
				}
			}
		}
		b.cast = b.cast[:copy(b.cast, cast)]
	}
	for _, s := range stripes {
		b.fetched = fetch(s, heard, b.fetched)
		for _, t := range s.tiles {
			if t.row != row {
				count()
				n := min(tileSide, len(g.arcs)-int(t.row))
				band, row, b.cast = len(b.cast), t.row, doubled(b.cast, n)[:len(b.cast)+n]
			}
			placeFetched(t.arcs, b.fetched[t.at:], b.cast[band:])
		}
	}
	count()
	return changed
}

func (b *ballot) commonest(cast []uint32) uint32 {
	width := bits.Len(uint(len(cast))) + 2
	b.counts = slices.Grow(b.counts[:0], 1<<width)[:1<<width]
	counts := b.counts
	clear(counts)
	var best uint64
	for _, label := range cast {
		label = ^label
		i := int(uint64(label) * 0x9e3779b97f4a7c15 >> (64 - width))
		for min(counts[i], uint64(uint32(counts[i])^label)) != 0 { // taken by another label
			i = (i + 1) & (len(counts) - 1)
		}
		counts[i] = (counts[i] | uint64(label)) + 1<<32
		best = max(best, counts[i])
	}
	return ^uint32(best)
}
