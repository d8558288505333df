package static

import (
	"slices"

	"github.com/gyre/gyre/timely/graph/graphio"
)

// The functions here number all the workers' ids in ascending order, and set g's
// ranges. They return the ids of this worker's range, and a function that replaces
// the ends in a chunk of the list with their ranks.

// rankIntegers counts ids in a bitmap, unless that would outweigh a worker's edges.
func rankIntegers(g *shard, l *edgeList[uint32], want layout) (own []uint32, toRanks func(chunk []uint64)) {
	stride, records := want.stride(), len(l.declared)
	for _, chunk := range l.chunks {
		records += len(chunk) / stride
	}
	total := g.sync(uint64(records))
	g.sync(uint64(l.largest))
	largest := uint32(slices.Max(g.tallies))
	if uint64(largest) > 32*total/uint64(g.size) {
		toSlots(l, stride)
		return rankBySorting(g, l, want)
	}

	present := newBitmap(largest)
	for _, id := range l.declared {
		present.add(id)
	}
	for _, chunk := range l.chunks {
		for i := 0; i < len(chunk); i += stride {
			present.add(uint32(chunk[i] >> 32))
			present.add(uint32(chunk[i]))
		}
	}
	present.uniteAll(g.team)
	ids := present.census()
	if ids.total > MaxVertices {
		panic(failure{errTooManyVertices})
	}
	least := append([]uint32{0}, l.splitters(g.team, want, func(id uint32) uint32 { return id })...)
	for _, id := range least {
		g.starts = append(g.starts, ids.below(id))
	}
	g.starts = append(g.starts, uint32(ids.total))
	return ids.members(least[g.me], g.vertices()), func(chunk []uint64) {
		if ids.total > uint64(largest) {
			return // with no gaps, an id is its rank
		}
		for i := 0; i < len(chunk); i += stride {
			chunk[i] = pack(ids.below(uint32(chunk[i]>>32)), ids.below(uint32(chunk[i])))
		}
	}
}

// toSlots replaces ids that stood for themselves with slots.
func toSlots(l *edgeList[uint32], stride int) {
	declared := l.declared[:0]
	l.add(l.declared, func(slots []uint32) { declared = append(declared, slots...) })
	for _, chunk := range l.chunks {
		for words := range slices.Chunk(chunk, runLength/2) {
			ids := l.run[:0]
			for i := 0; i < len(words); i += stride {
				ids = append(ids, uint32(words[i]>>32), uint32(words[i]))
			}
			l.add(ids, func(ends []uint32) { packEnds(words, ends, stride) })
		}
	}
}

// rankBySorting sends each id to the worker of its range, which sorts them.
func rankBySorting[N graphio.ID](g *shard, l *edgeList[N], want layout) (own []N, toRanks func(chunk []uint64)) {
	splitters := l.splitters(g.team, want, func(slot uint32) N { return l.ids[slot] })
	ranks, asked := make([]uint32, len(l.ids)), make([][]N, g.size)
	for slot, id := range l.ids {
		w := countUpTo(splitters, id)
		asked[w], ranks[slot] = append(doubled(asked[w], 1), id), uint32(w)
	}
	l.dictionary = dictionary[N]{}
	swap(g.team, asked, 0)

	mine, replies := new(dictionary[N]), make([][]uint32, g.size)
	for w, ids := range asked {
		replies[w] = make([]uint32, 0, len(ids))
		mine.add(ids, func(slots []uint32) { replies[w] = append(replies[w], slots...) })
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
	return own, func(chunk []uint64) {
		for i, stride := 0, want.stride(); i < len(chunk); i += stride {
			chunk[i] = pack(ranks[chunk[i]>>32], ranks[uint32(chunk[i])])
		}
	}
}

// countUpTo returns how many of the sorted bounds are at most x. It does not
// branch on x, which could not be predicted.
func countUpTo[T item](bounds []T, x T) int {
	at := 0
	for n := uint(len(bounds)); n > 0; n /= 2 {
		var reached int
		if bounds[at+int((n-1)/2)] <= x {
			reached = 1
		}
		at += -reached & int((n+1)/2)
	}
	return at
}
