package static

import (
	"errors"
	"math"
	"math/bits"
	"slices"
)

// Arcs are grouped by their near end in two passes, each of which writes only to what
// fits in the cache: first into pages by block of ranks, and then within each block. On
// the way an arc is a word with the near end above it, and then any weight.
const (
	pageWords  = 1 << 10
	blockWords = 1 << 15 // the least that a worker has for each block, on average
	maxBlocks  = 1 << 10
)

// A dealer fills a page for each worker's part of each block.
type dealer struct {
	*shard
	shift  int
	owners []int      // of each block's first rank
	pages  [][]uint64 // by block plus worker
	spare  [][]uint64
	size   int // of a new page
}

// load gives the shard its arcs, from every worker's edges between ranks. It reuses their memory.
func (g *shard) load(chunks [][]uint64, want layout) {
	words := 0
	for _, chunk := range chunks {
		words += len(chunk)
	}
	blocks := min(g.sync(uint64(words))/uint64(g.size)/blockWords, maxBlocks/2)
	d := dealer{shard: g, shift: max(0, bits.Len32(g.allVertices())-bits.Len64(blocks)), size: min(pageWords, 2*words)}
	for block := range g.allVertices()>>d.shift + 1 {
		d.owners = append(d.owners, g.owner(block<<d.shift))
	}
	d.pages = make([][]uint64, len(d.owners)+g.size)
	var order pecking
	if want.arcs == upward {
		order = newPecking(g, chunks)
	}
	arcs := make([]uint64, 2*d.size)
	for _, chunk := range chunks {
		g.check()
		for edges := range slices.Chunk(chunk, pageWords) {
			n := want.expand(arcs, edges, order)
			if len(edges) == pageWords {
				d.spare = append(d.spare, edges[:0])
			}
			d.deal(arcs[:n], want.stride())
		}
	}
	for _, page := range d.pages {
		d.post(page)
	}
	g.sync(0)
	received := make([][][]uint64, len(d.owners))
	for i := range g.inbox {
		if page := g.inbox[i].Wide; len(page) > 0 {
			block := page[0] >> 32 >> d.shift
			received[block] = append(received[block], page)
		}
	}
	g.inbox = emptied(g.inbox)
	g.build(received, d.shift, want)
}

// expand fills in the arcs of some edges, and counts their words.
func (l layout) expand(arcs, edges []uint64, order pecking) (n int) {
	var reversed uint32
	if l.arcs >= bothWays && !l.undirected {
		reversed = 1
	}
	if l.arcs == upward {
		return order.expand(arcs, edges, reversed)
	}
	stride, forward, backward := l.stride(), l.arcs != inward || l.undirected, l.arcs != outward || l.undirected
	for i := 0; i < len(edges); i += stride {
		from, to := uint32(edges[i]>>32), uint32(edges[i])
		if from == to && !l.loops {
			continue
		}
		// With no weight, the arc overwrites it.
		if forward {
			arcs[n+stride-1], arcs[n] = edges[i+stride-1], pack(from, to<<1)
			n += stride
		}
		if backward {
			arcs[n+stride-1], arcs[n] = edges[i+stride-1], pack(to, from<<1|reversed)
			n += stride
		}
	}
	return n
}

func (d *dealer) deal(arcs []uint64, stride int) {
	for i := 0; i < len(arcs); i += stride {
		near := uint32(arcs[i] >> 32)
		block := int(near >> (d.shift & 31))
		w := d.owners[block]
		for near >= d.starts[w+1] {
			w++
		}
		page := &d.pages[block+w]
		if len(*page) == cap(*page) {
			d.turn(page)
		}
		n := len(*page)
		*page = (*page)[:n+stride]
		(*page)[n+stride-1], (*page)[n] = arcs[i+stride-1], arcs[i]
	}
}

// turn posts a page, and replaces it with an empty one.
func (d *dealer) turn(page *[]uint64) {
	d.post(*page)
	if last := len(d.spare) - 1; last >= 0 {
		*page, d.spare = d.spare[last], d.spare[:last]
	} else {
		*page = make([]uint64, 0, d.size)
	}
}

func (d *dealer) post(page []uint64) {
	if len(page) > 0 {
		post(d.team, d.owner(uint32(page[0]>>32)), page)
	}
}

var errTooManyArcs = errors.New("a worker would hold more than 2^32-1 edge ends: use more workers")

// build groups the arcs in each block's pages by their near end.
func (g *shard) build(blocks [][][]uint64, shift int, want layout) {
	first, stride, total := g.first(), want.stride(), 0
	for _, pages := range blocks {
		for _, page := range pages {
			total += len(page) / stride
		}
	}
	if uint64(total) > math.MaxUint32 {
		panic(failure{errTooManyArcs})
	}
	g.offsets, g.arcs = make([]uint32, g.vertices()+1), make([]uint32, total)
	if want.weighted {
		g.weights = make([]uint64, total)
	}
	// next[v] is v's count, then its start, and at last its end, which is offsets[v+1].
	next := g.offsets[1:]
	var v int
	var sum uint32
	for block, pages := range blocks {
		g.check()
		for _, page := range pages {
			for i := 0; i < len(page); i += stride {
				next[uint32(page[i]>>32)-first]++
			}
		}
		for ; v < len(next) && int((first+uint32(v))>>shift) <= block; v++ {
			next[v], sum = sum, sum+next[v]
		}
		for _, page := range pages {
			g.place(page, next, stride)
		}
		blocks[block] = nil
	}
	if want.distinct {
		g.rewrite(func(_ uint32, arcs []uint32) []uint32 {
			sortArcs(arcs)
			return slices.Compact(arcs)
		})
	}
}

func (g *shard) place(page []uint64, next []uint32, stride int) {
	first, arcs := g.first(), g.arcs
	for i := 0; i < len(page); i += stride {
		at := &next[uint32(page[i]>>32)-first]
		if arcs[*at] = uint32(page[i]); stride == 2 {
			g.weights[*at] = page[i+1]
		}
		*at++
	}
}
