package static

import (
	"errors"
	"math"
	"slices"
)

// A direction says which of its edges a vertex keeps, as arcs.
type direction int

const (
	outward direction = iota
	inward
	bothWays // the arc of an in-edge has its reversed bit set
)

// A layout is the form in which an algorithm wants the graph.
type layout struct {
	arcs       direction
	undirected bool // every edge is an arc at both ends, neither reversed
	loops      bool // keep self-loops
	distinct   bool // sort each vertex's arcs and drop repeats
	weighted   bool
}

func (l layout) twoWay() bool { return l.undirected || l.arcs == bothWays }

// stride returns the words that an edge takes.
func (l layout) stride() int {
	if l.weighted {
		return 2
	}
	return 1
}

// A shard is one worker's vertices with their arcs. A vertex's rank is its place in
// the order of all ids, and each worker holds a range of ranks, which it indexes
// from 0. An arc is its far end's rank times two, plus a reversed bit.
type shard struct {
	*team
	starts  []uint32 // each worker's first rank, and then the number of vertices
	offsets []uint32 // each vertex's first arc, and then the number of arcs
	arcs    []uint32
	weights []uint64 // the bits of each arc's weight, if any
}

func (g *shard) first() uint32            { return g.starts[g.me] }
func (g *shard) vertices() int            { return int(g.starts[g.me+1] - g.starts[g.me]) }
func (g *shard) allVertices() uint32      { return g.starts[g.size] }
func (g *shard) owner(rank uint32) int    { return countUpTo(g.starts[1:g.size], rank) }
func (g *shard) arcsOf(v uint32) []uint32 { return g.arcs[g.offsets[v]:g.offsets[v+1]] }

// shuffle sends each arc to the worker of its near end, reusing the chunks that it
// has read. It returns this worker's, as words with the near end above the arc.
func (g *shard) shuffle(chunks [][]uint64, toRanks func(chunk []uint64), want layout) (received [][]uint64) {
	var spare [][]uint64
	boxes, stride := make([][]uint64, g.size), want.stride()
	put := func(near, arc uint32, edge []uint64) {
		w := g.owner(near)
		box := boxes[w]
		if len(box)+stride > cap(box) && len(box) >= chunkWords/2 {
			post(g.team, w, box)
			if len(spare) > 0 {
				box, spare = spare[len(spare)-1], spare[:len(spare)-1]
			} else {
				box = make([]uint64, 0, chunkWords)
			}
		}
		if box = append(box, pack(near, arc)); stride == 2 {
			box = append(box, edge[1])
		}
		boxes[w] = box
	}
	var reversed uint32
	if want.arcs == bothWays && !want.undirected {
		reversed = 1
	}
	for _, chunk := range chunks {
		g.check()
		toRanks(chunk)
		for i := 0; i < len(chunk); i += stride {
			from, to := uint32(chunk[i]>>32), uint32(chunk[i])
			if from == to && !want.loops {
				continue
			}
			if want.arcs != inward || want.undirected {
				put(from, to<<1, chunk[i:])
			}
			if want.arcs != outward || want.undirected {
				put(to, from<<1|reversed, chunk[i:])
			}
		}
		spare = append(spare, chunk[:0])
	}
	for w, box := range boxes {
		post(g.team, w, box)
	}
	g.sync(0)
	for i := range g.inbox {
		received = append(received, g.inbox[i].Wide)
	}
	g.inbox = emptied(g.inbox)
	return received
}

var errTooManyArcs = errors.New("a worker would hold more than 2^32-1 edge ends: use more workers")

// build groups arcs by their near end.
func (g *shard) build(chunks [][]uint64, want layout) {
	first, stride, total := g.first(), want.stride(), 0
	// next[v] is v's count, then its start, and at last its end, which is offsets[v+1].
	offsets := make([]uint32, g.vertices()+1)
	next := offsets[1:]
	for _, chunk := range chunks {
		total += len(chunk) / stride
		for i := 0; i < len(chunk); i += stride {
			next[uint32(chunk[i]>>32)-first]++
		}
	}
	if uint64(total) > math.MaxUint32 {
		panic(failure{errTooManyArcs})
	}
	var sum uint32
	for v, n := range next {
		next[v], sum = sum, sum+n
	}
	arcs := make([]uint32, total)
	if want.weighted {
		g.weights = make([]uint64, total)
	}
	for _, chunk := range chunks {
		g.check()
		for i := 0; i < len(chunk); i += stride {
			at := &next[uint32(chunk[i]>>32)-first]
			if arcs[*at] = uint32(chunk[i]); stride == 2 {
				g.weights[*at] = chunk[i+1]
			}
			*at++
		}
	}
	g.offsets, g.arcs = offsets, arcs
	if want.distinct {
		g.rewrite(func(_ uint32, arcs []uint32) []uint32 {
			sortArcs(arcs)
			return slices.Compact(arcs)
		})
	}
}

// sortArcs sorts a short list by insertion with no branch on its values.
func sortArcs(arcs []uint32) {
	if len(arcs) > 48 {
		slices.Sort(arcs)
		return
	}
	for i := 1; i < len(arcs); i++ {
		carried := arcs[i]
		for j, arc := range arcs[:i] {
			arcs[j], carried = min(arc, carried), max(arc, carried)
		}
		arcs[i] = carried
	}
}

// rewrite replaces each vertex's arcs with as many or fewer. There are no weights.
func (g *shard) rewrite(edit func(v uint32, arcs []uint32) []uint32) {
	var start, kept uint32
	for v, end := range g.offsets[1:] {
		kept += uint32(copy(g.arcs[kept:], edit(uint32(v), g.arcs[start:end])))
		g.offsets[v+1], start = kept, end
	}
	g.arcs = g.arcs[:kept]
}
