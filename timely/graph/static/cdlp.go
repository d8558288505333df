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
		var votes ballot
		for i, changed := 0, uint64(1); i < iterations && heard.refresh(labels, changed) > 0; i++ {
			changed = 0
			var cast []uint32
			for v, old := range labels {
				if v%votersAtOnce == 0 {
					cast = votes.collect(g.arcs[g.offsets[v]:g.offsets[min(v+votersAtOnce, len(labels))]], heard.values)
				}
				if n := len(g.arcsOf(uint32(v))); n > 0 {
					if labels[v], cast = votes.commonest(cast[:n]), cast[n:]; labels[v] != old {
						changed = 1
					}
				}
			}
		}
		return labelled(g, ids, labels)
	})
}

// A ballot is scratch for counting labels.
type ballot struct {
	cast []uint32
	// counts is a hash table. An entry is a count above an inverted label, so the
	// greatest entry wins.
	counts []uint64
}

// votersAtOnce is how many vertices' labels are fetched together, so that the cache
// misses overlap however few arcs each has.
const votersAtOnce = 128

// collect returns the inverted label at the end of each arc.
func (b *ballot) collect(arcs, labels []uint32) []uint32 {
	b.cast = slices.Grow(b.cast[:0], len(arcs))[:len(arcs)]
	for i, arc := range arcs {
		b.cast[i] = ^labels[arc>>1]
	}
	return b.cast
}

func (b *ballot) commonest(cast []uint32) uint32 {
	width := bits.Len(uint(len(cast))) + 2
	b.counts = slices.Grow(b.counts[:0], 1<<width)[:1<<width]
	counts := b.counts
	clear(counts)
	var best uint64
	for _, label := range cast {
		i := int(uint64(label) * 0x9e3779b97f4a7c15 >> (64 - width))
		for min(counts[i], uint64(uint32(counts[i])^label)) != 0 { // taken by another label
			i = (i + 1) & (len(counts) - 1)
		}
		counts[i] = (counts[i] | uint64(label)) + 1<<32
		best = max(best, counts[i])
	}
	return ^uint32(best)
}
