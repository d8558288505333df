package static

import (
	"fmt"
	"math"
	"slices"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/graph/graphio"
)

const chunkWords = parcelBytes / 8

// An edgeList is the edges that one worker was given. Each is a word with its two
// ends, followed in a weighted graph by a word with its weight. An end is a slot of
// the dictionary, except that 32-bit ids stand for themselves for now.
type edgeList[N graphio.ID] struct {
	dictionary[N]
	chunks   [][]uint64
	declared []uint32
	largest  uint32 // of the ends and declared vertices
}

// extend adds n words to the last chunk.
func (l *edgeList[N]) extend(n int) []uint64 {
	if last := len(l.chunks) - 1; last < 0 {
		l.chunks = append(l.chunks, nil)
	} else if len(l.chunks[last])+n > chunkWords {
		l.chunks = append(l.chunks, make([]uint64, 0, chunkWords))
	}
	chunk := &l.chunks[len(l.chunks)-1]
	*chunk = doubled(*chunk, n)[:len(*chunk)+n]
	return (*chunk)[len(*chunk)-n:]
}

// ends passes on the ends that stand for some ids.
func (l *edgeList[N]) ends(ids []N, use func(ends []uint32)) {
	ends, plain := any(ids).([]uint32)
	if !plain {
		l.add(ids, use)
		return
	}
	l.largest = max(l.largest, slices.Max(ends))
	use(ends)
}

func (l *edgeList[N]) addVertices(ids []N) {
	l.ends(ids, func(ends []uint32) { l.declared = append(doubled(l.declared, len(ends)), ends...) })
}

func (l *edgeList[N]) addEdges(edges []graphio.Edge[N]) {
	plain, ok := any(edges).([]graphio.Edge[uint32])
	if !ok {
		l.dictionary.addEdges(edges, func(ends []uint32) { packEnds(l.extend(len(ends)/2), ends, 1) })
		return
	}
	for run := range slices.Chunk(plain, runLength) {
		words, largest := l.extend(len(run)), l.largest
		for i, e := range run {
			words[i], largest = pack(e.From, e.To), max(largest, max(e.From, e.To))
		}
		l.largest = largest
	}
}

func (l *edgeList[N]) addWeighted(edges []graphio.WeightedEdge[N]) {
	for run := range slices.Chunk(edges, runLength/2) {
		words := l.extend(2 * len(run))
		for i, e := range run {
			if !(e.Weight >= 0) {
				scope.Fail(fmt.Errorf("the edge from %v to %v has the weight %v, and needs one of 0 or more", e.From, e.To, e.Weight))
			}
			l.run[2*i], l.run[2*i+1], words[2*i+1] = e.From, e.To, math.Float64bits(e.Weight)
		}
		l.ends(l.run[:len(words)], func(ends []uint32) { packEnds(words, ends, 2) })
	}
}

func pack(high, low uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// packEnds puts each two ends into every stride'th word.
func packEnds(words []uint64, ends []uint32, stride int) {
	for i := range len(ends) / 2 {
		words[i*stride] = pack(ends[2*i], ends[2*i+1])
	}
}

// shard empties the list. It returns this worker's share of the graph, and the ids
// of the vertices in it, which ascend.
func (l *edgeList[N]) shard(t *team, want layout) (g *shard, ids []N) {
	g = &shard{team: t}
	var toRanks func(chunk []uint64)
	if plain, ok := any(l).(*edgeList[uint32]); !ok {
		ids, toRanks = rankBySorting(g, l, want)
	} else {
		own, convert := rankIntegers(g, plain, want)
		ids, toRanks = any(own).([]N), convert
	}
	chunks := l.chunks
	*l = edgeList[N]{}
	for _, chunk := range chunks {
		g.check()
		toRanks(chunk)
	}
	g.load(chunks, want)
	return g, ids
}

// splitters returns the least id of each worker but the first. They come from a
// sample of arcs, so that workers hold about as many each however skewed the graph.
func (l *edgeList[N]) splitters(t *team, want layout, idOf func(end uint32) N) []N {
	var sample []N
	size := max(32, 2048/t.size)
	for i := range size {
		if len(l.declared) > 0 && (i%8 == 0 || len(l.chunks) == 0) {
			sample = append(sample, idOf(l.declared[i*len(l.declared)/size]))
		} else if len(l.chunks) > 0 {
			chunk := l.chunks[i*len(l.chunks)/size]
			edge := chunk[i*7919%len(chunk)&^(want.stride()-1)]
			if want.twoWay() && i%2 == 0 || !want.twoWay() && want.arcs == outward {
				edge >>= 32
			}
			sample = append(sample, idOf(uint32(edge)))
		}
	}
	all := gather(t, sample)
	slices.Sort(all)
	boxes := make([][]N, t.size)
	for to := range boxes {
		for w := 1; w < t.size && t.me == 0; w++ {
			boxes[to] = append(boxes[to], all[w*len(all)/t.size])
		}
	}
	swap(t, boxes, 0)
	return boxes[0]
}
