package graphio

import (
	"fmt"
	"math"
	"math/bits"
	"sync"

	"github.com/gyre/gyre/internal/splitmix"
)

// A Generator is a graph on the vertices 0 to Nodes-1 whose every edge can be
// made from its index, so any worker can make any range. Random graphs may
// repeat an edge or loop a vertex. It is safe for concurrent use.
type Generator struct {
	nodes, edges uint64
	fill         func(dst []Edge[uint32], first uint64)
}

// Nodes returns the number of vertices.
func (g Generator) Nodes() uint64 { return g.nodes }

// Edges returns the number of edges.
func (g Generator) Edges() uint64 { return g.edges }

// Fill writes the edges from index first on into dst, and returns how many.
func (g Generator) Fill(dst []Edge[uint32], first uint64) int {
	if first >= g.edges {
		return 0
	}
	dst = dst[:min(uint64(len(dst)), g.edges-first)]
	g.fill(dst, first)
	return len(dst)
}

func newGenerator(nodes, edges uint64, fill func([]Edge[uint32], uint64)) (Generator, error) {
	if nodes < 1 || nodes > 1<<32 {
		return Generator{}, fmt.Errorf("a generated graph has 1 to %d nodes, not %d", uint64(1<<32), nodes)
	}
	return Generator{nodes, edges, fill}, nil
}

// Uniform returns a graph whose edges join uniformly random vertices. Edge i
// scales the low and the high half of output i of SplitMix64 to nodes.
func Uniform(nodes, edges, seed uint64) (Generator, error) {
	return newGenerator(nodes, edges, func(dst []Edge[uint32], first uint64) {
		for i := range dst {
			dst[i].From, dst[i].To = splitmix.Two(splitmix.Draw(seed, first+uint64(i)), nodes)
		}
	})
}

// Grid returns a square lattice numbered by rows, of which the last may be
// short. Each vertex has an edge to the next in its row and in its column.
func Grid(nodes uint64) (Generator, error) {
	width := max(uint64(math.Ceil(math.Sqrt(float64(nodes)))), 1)
	across := nodes - (nodes+width-1)/width
	return newGenerator(nodes, across+nodes-width, func(dst []Edge[uint32], first uint64) {
		for i := range dst {
			if e := first + uint64(i); e < across {
				v := uint32(e) + uint32(e)/uint32(width-1)
				dst[i] = Edge[uint32]{v, v + 1}
			} else {
				dst[i] = Edge[uint32]{uint32(e - across), uint32(e - across + width)}
			}
		}
	})
}

// RMAT returns a skewed graph: each bit of an edge's two ends is drawn from the
// quadrants 00, 01, 10 and 11 with chances .57, .19, .19 and .05. An edge that
// falls outside nodes is drawn again.
func RMAT(nodes, edges, seed uint64) (Generator, error) {
	scale, table := bits.Len64(nodes-1), rmatTable()
	mask := uint64(1)<<scale - 1
	return newGenerator(nodes, edges, func(dst []Edge[uint32], first uint64) {
		for i := range dst {
			state := splitmix.Draw(seed, first+uint64(i))
			for h, draws := state, uint64(0); ; {
				var from, to uint64
				for level := 0; level < scale; level += 2 * rmatLevels {
					a, b := table.draw(uint32(h)), table.draw(uint32(h>>32))
					from = from<<(2*rmatLevels) | a&rmatMask<<rmatLevels | b&rmatMask
					to = to<<(2*rmatLevels) | a&^rmatMask | b>>rmatLevels
					h, draws = splitmix.Draw(state, draws), draws+1
				}
				if from, to = from&mask, to&mask; from < nodes && to < nodes {
					dst[i] = Edge[uint32]{uint32(from), uint32(to)}
					break
				}
			}
		}
	})
}

// An aliasTable draws rmatLevels bits of both ends at once, by Walker's method.
// A cell holds the chance that it stands for itself, above the cell it otherwise
// stands for.
type aliasTable [rmatCells]uint32

const (
	rmatLevels = 5
	rmatMask   = 1<<rmatLevels - 1
	rmatCells  = 1 << (2 * rmatLevels)
)

func (t *aliasTable) draw(random uint32) uint64 {
	cell := t[random%rmatCells]
	keep := uint32((int64(random|(rmatCells-1)) - int64(cell)) >> 63) // a branch here would be a coin toss
	return uint64((random&keep | cell&^keep) % rmatCells)
}

// rmatTable works in integers, so that every machine makes the same graph.
var rmatTable = sync.OnceValue(func() *aliasTable {
	const full = 100 * 100 * 100 * 100 * 100 // percent, at each level
	var t aliasTable
	var mass [rmatCells]uint64
	var light, heavy []uint32
	for cell := range uint32(rmatCells) {
		t[cell], mass[cell] = cell, rmatCells
		for level := range rmatLevels {
			mass[cell] *= [...]uint64{57, 19, 5}[cell>>level&1+cell>>(level+rmatLevels)&1]
		}
		if mass[cell] < full {
			light = append(light, cell)
		} else {
			heavy = append(heavy, cell)
		}
	}
	for ; len(light) > 0; light = light[1:] {
		cell, alias := light[0], heavy[0]
		t[cell] = uint32(mass[cell]*(1<<32/rmatCells)/full)*rmatCells + alias
		if mass[alias] -= full - mass[cell]; mass[alias] < full {
			light, heavy = append(light, alias), heavy[1:]
		}
	}
	return &t
})

// Shuffled returns the same graph with its vertices renumbered at random.
func (g Generator) Shuffled(seed uint64) Generator {
	width := bits.Len64(g.nodes - 1)
	mask, shift := uint64(1)<<width-1, width/2+1
	keys := [...]uint64{splitmix.Draw(seed, 0), splitmix.Draw(seed, 1), splitmix.Draw(seed, 2), splitmix.Draw(seed, 3)}
	// Each step permutes the numbers up to mask; repeating it until the result
	// is a vertex again permutes the vertices.
	permute := func(vertex uint32) uint32 {
		for v := uint64(vertex); ; {
			for _, key := range keys {
				v = (v*(key|1) + key>>32) & mask
				v ^= v >> shift
			}
			if v < g.nodes {
				return uint32(v)
			}
		}
	}
	return Generator{g.nodes, g.edges, func(dst []Edge[uint32], first uint64) {
		g.fill(dst, first)
		for i, e := range dst {
			dst[i] = Edge[uint32]{permute(e.From), permute(e.To)}
		}
	}}
}
