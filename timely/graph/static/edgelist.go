package static

import (
	"fmt"
	"math"
	"slices"

	"github.com/gyre/gyre/timely/graph/graphio"
)

const chunkWords = parcelBytes / 8

// An edgeList is the edges that one worker was given. Each is a word with the slots
// of its two ends, followed in a weighted graph by a word with its weight.
type edgeList[N graphio.ID] struct {
	dictionary[N]
	chunks [][]uint64
}

// extend adds n words to the last chunk.
func (l *edgeList[N]) extend(n int) []uint64 {
	if last := len(l.chunks) - 1; last < 0 {
		l.chunks = append(l.chunks, nil)
	} else if len(l.chunks[last])+n > chunkWords {
		l.chunks = append(l.chunks, make([]uint64, 0, chunkWords))
	}
	chunk := &l.chunks[len(l.chunks)-1]
	*chunk = slices.Grow(*chunk, n)[:len(*chunk)+n]
	return (*chunk)[len(*chunk)-n:]
}

func (l *edgeList[N]) addVertices(ids []N) error { return l.add(ids, func([]uint32) {}) }

func (l *edgeList[N]) addEdges(edges []graphio.Edge[N]) error {
	return l.dictionary.addEdges(edges, func(ends []uint32) {
		words := l.extend(len(ends) / 2)
		for i := range words {
			words[i] = pack(ends[2*i], ends[2*i+1])
		}
	})
}

func (l *edgeList[N]) addWeighted(edges []graphio.WeightedEdge[N]) error {
	for run := range slices.Chunk(edges, runLength/2) {
		words := l.extend(2 * len(run))
		for i, e := range run {
			if !(e.Weight >= 0) {
				return fmt.Errorf("the edge from %v to %v has the weight %v, and needs one of 0 or more", e.From, e.To, e.Weight)
			}
			l.run[2*i], l.run[2*i+1], words[2*i+1] = e.From, e.To, math.Float64bits(e.Weight)
		}
		err := l.add(l.run[:len(words)], func(ends []uint32) {
			for i := 0; i < len(ends); i += 2 {
				words[i] = pack(ends[i], ends[i+1])
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func pack(high, low uint32) uint64 { return uint64(high)<<32 | uint64(low) }

// shard empties the list. It returns this worker's share of the graph, and the ids
// of the vertices in it, which ascend.
func (l *edgeList[N]) shard(t *team, want layout) (*shard, []N) {
	g := &shard{team: t}
	ranks, ids := rank(g, l.ids, l.splitters(t, want))
	chunks := l.chunks
	*l = edgeList[N]{}
	g.build(g.shuffle(chunks, ranks, want), want)
	return g, ids
}

// splitters returns the least id of each worker but the first. They come from a
// sample of arcs, so that workers hold about as many each however skewed the graph.
func (l *edgeList[N]) splitters(t *team, want layout) []N {
	var sample []N
	size := max(32, 1024/t.size)
	for i := range min(size, len(l.ids)) {
		slot := uint32(i * len(l.ids) / min(size, len(l.ids)))
		if len(l.chunks) > 0 && i%8 != 0 {
			chunk := l.chunks[i*len(l.chunks)/size]
			edge := chunk[i*7919%len(chunk)&^(want.stride()-1)]
			if slot = uint32(edge >> 32); want.arcs == inward || want.twoWay() && i%2 == 0 {
				slot = uint32(edge)
			}
		}
		sample = append(sample, l.ids[slot])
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

// rank numbers all the workers' ids in ascending order, and sets g's ranges. It
// returns the rank of each id given, and the ids of this worker's range.
func rank[N graphio.ID](g *shard, ids, splitters []N) (ranks []uint32, own []N) {
	ranks, asked := make([]uint32, len(ids)), make([][]N, g.size)
	for w := range asked {
		asked[w] = make([]N, 0, len(ids)/g.size*9/8)
	}
	for slot, id := range ids {
		w := countUpTo(splitters, id)
		asked[w], ranks[slot] = append(asked[w], id), uint32(w)
	}
	swap(g.team, asked, 0)

	mine, replies := new(dictionary[N]), make([][]uint32, g.size)
	for w, ids := range asked {
		replies[w] = make([]uint32, 0, len(ids))
		if err := mine.add(ids, func(slots []uint32) { replies[w] = append(replies[w], slots...) }); err != nil {
			panic(failure{err})
		}
	}
	own = make([]N, len(mine.ids))
	places := make([]uint32, len(own))
	for place, slot := range graphio.Order(mine.ids) {
		own[place], places[slot] = mine.ids[slot], uint32(place)
	}
	for _, reply := range replies {
		for i, slot := range reply {
			reply[i] = places[slot]
		}
	}
	if swap(g.team, replies, uint64(len(own))) > MaxVertices {
		panic(failure{errTooManyVertices})
	}

	g.starts = make([]uint32, g.size+1)
	for w, n := range g.tallies {
		g.starts[w+1] = g.starts[w] + uint32(n)
	}
	next := make([]int, g.size)
	for slot, w := range ranks {
		ranks[slot] = g.starts[w] + replies[w][next[w]]
		next[w]++
	}
	return ranks, own
}

// countUpTo returns how many of the sorted bounds are at most x. It does not
// branch on x, which could not be predicted.
func countUpTo[T item](bounds []T, x T) int {
	at := 0
	for n := len(bounds); n > 0; n /= 2 {
		var reached int
		if bounds[at+(n-1)/2] <= x {
			reached = 1
		}
		at += -reached & ((n + 1) / 2)
	}
	return at
}
