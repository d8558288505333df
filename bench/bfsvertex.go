package main

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func init() {
	register(Case{Name: "bfs-vertex", About: "custom vertices generate 10M edges, index them and search", Run: bfsVertex})
}

// A link is an edge from Node to Other, or word that Other has reached Node.
type link struct{ Node, Other uint32 }

func bfsVertex(ctx context.Context, t *Trial) error {
	graph := t.uniformGraph(1_000_000, 10_000_000)
	t.Expect(func() Answer { return relaxDepths(graph) })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		edges := timely.Generate(g, "edges", func(v *timely.Vertex, out *timely.Output[link]) error {
			for i, end := share(v, graph.Edges); i < end; i++ {
				from, to := uniformEdge(i, graph.Nodes)
				out.Send(link{from, to})
			}
			return nil
		})
		root := timely.Generate(g, "root", func(v *timely.Vertex, out *timely.Output[link]) error {
			if v.Worker() == 0 {
				out.Send(link{0, 0})
			}
			return nil
		})
		l, byNode := loop.New(g.Root(), "levels"), exchange.ByLeading[link, uint32]()
		cycle := loop.NewFeedback[link](l)
		cycle.Connect(timely.Binary(loop.Enter(l, edges), loop.Enter(l, root).Concat(cycle.Stream()), "search", byNode, byNode,
			func(v *timely.Vertex, out *timely.Output[link]) (_, _ timely.Recv[link]) {
				return search(t, graph.Nodes, v, out)
			}))
	})
	t.Report("seconds", elapsed.Seconds())
	return err
}

// search makes a vertex that visits one level in each iteration.
func search(t *Trial, nodes int, v *timely.Vertex, out *timely.Output[link]) (onEdges, onVisits timely.Recv[link]) {
	blocks := make([]block, nodes/blockNodes+1)
	words := len(blocks) * blockNodes / 64
	parent, seen := make([]uint32, nodes), make([]uint64, words)
	reached := [2][]uint64{make([]uint64, words), make([]uint64, words)} // by the parity of the level
	rows, sum := t.Tally("rows"), t.Tally("sum")
	// A level is sent a block at a time. Between blocks this vertex can receive, so
	// the visits do not pile up on their way round the loop.
	var level scope.Hold
	var next int
	var sorted []uint32
	v.OnNotify(func(at timely.Time) error {
		level, next = v.Hold(at), 0
		v.Wake()
		return nil
	})
	v.OnWake(func() error {
		b, depth := &blocks[next], level.Time().Iteration()
		if level.Use(); depth == 0 {
			sorted = b.compress(sorted)
		}
		found := b.expand(uint32(next*blockNodes), reached[depth%2][next*blockNodes/64:][:blockNodes/64], out)
		*rows, *sum = *rows+int64(found), *sum+int64(found*depth)
		if next++; next < len(blocks) {
			v.Wake()
		} else {
			level.Release()
		}
		return nil
	})
	v.NotifyAt(v.Now())
	onEdges = func(_ timely.Time, batch []link) error {
		for _, e := range batch {
			b := &blocks[e.Node/blockNodes]
			if b.filled == len(b.open.rows) {
				b.open, b.filled = chunk{make([]uint16, chunkEdges), make([]uint32, chunkEdges)}, 0
				b.chunks = append(b.chunks, b.open)
			}
			b.open.rows[b.filled], b.open.targets[b.filled] = uint16(e.Node%blockNodes), e.Other
			b.filled++
		}
		return nil
	}
	// A level is sent only once the last is complete, so the first visit is the
	// shallowest, and at most two levels are under way.
	onVisits = func(at timely.Time, batch []link) error {
		reached := reached[at.Iteration()%2]
		for _, visit := range batch {
			if word, bit := &seen[visit.Node/64], uint64(1)<<(visit.Node%64); *word&bit == 0 {
				*word, parent[visit.Node] = *word|bit, visit.Other
				reached[visit.Node/64] |= bit
			}
		}
		v.NotifyAt(at)
		return nil
	}
	return onEdges, onVisits
}

const (
	// blockNodes keeps the rows that are being sorted or searched within the cache.
	blockNodes = 1 << 13
	chunkEdges = 1 << 12
)

// A block is a range of nodes. Edges must be copied out of their batch anyway, so
// they are copied to their block.
type block struct {
	open    chunk // the last of chunks
	filled  int
	chunks  []chunk
	offsets []uint32
}

type chunk struct {
	rows    []uint16
	targets []uint32
}

// compress is a counting sort: row n is then the targets from offsets[n] to offsets[n+1].
// It returns its scratch space.
func (b *block) compress(sorted []uint32) []uint32 {
	offsets, edges := make([]uint32, blockNodes+2), len(b.chunks)*chunkEdges-len(b.open.rows)+b.filled
	for i, c := range b.chunks {
		for _, row := range c.rows[:min(chunkEdges, edges-i*chunkEdges)] {
			offsets[row%blockNodes+2]++
		}
	}
	for i := 1; i < len(offsets); i++ {
		offsets[i] += offsets[i-1]
	}
	sorted = slices.Grow(sorted[:0], edges)[:edges]
	for i, c := range b.chunks {
		for j, row := range c.rows[:min(chunkEdges, edges-i*chunkEdges)] {
			at := &offsets[row%blockNodes+1]
			sorted[*at] = c.targets[j]
			*at++
		}
	}
	for i, c := range b.chunks {
		copy(c.targets, sorted[i*chunkEdges:])
	}
	b.offsets = offsets
	return sorted
}

// expand sends a visit along every edge of the nodes that a level reached, and counts those.
func (b *block) expand(first uint32, reached []uint64, out *timely.Output[link]) (found int) {
	for w, word := range reached {
		found += bits.OnesCount64(word)
		for reached[w] = 0; word != 0; word &= word - 1 {
			row := uint32(64*w + bits.TrailingZeros64(word))
			for e, end := b.offsets[row], b.offsets[row+1]; e < end; {
				targets := b.chunks[e/chunkEdges].targets[e%chunkEdges:]
				targets = targets[:min(len(targets), int(end-e))]
				for _, target := range targets {
					out.Send(link{target, first + row})
				}
				e += uint32(len(targets))
			}
		}
	}
	return found
}

// relaxDepths is the oracle. It needs no index: it sweeps the edges until no depth falls.
func relaxDepths(graph randomGraph) Answer {
	depths := make([]int32, graph.Nodes)
	for node := 1; node < graph.Nodes; node++ {
		depths[node] = math.MaxInt32
	}
	for fell := true; fell; {
		fell = false
		for i := range graph.Edges {
			if from, to := uniformEdge(i, graph.Nodes); depths[from] < depths[to]-1 {
				depths[to], fell = depths[from]+1, true
			}
		}
	}
	var rows, sum int64
	for _, depth := range depths {
		if depth != math.MaxInt32 {
			rows, sum = rows+1, sum+int64(depth)
		}
	}
	return Answer{"rows": rows, "sum": sum}
}
