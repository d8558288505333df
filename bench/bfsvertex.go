package main

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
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
	parent, seen := make([]uint32, nodes), make([]uint64, nodes/64+1)
	rows, sum := t.Tally("rows"), t.Tally("sum")
	v.OnNotify(func(at timely.Time) error {
		for i := range blocks {
			b := &blocks[i]
			if at.Iteration() == 0 {
				b.compress()
			}
			reached := &b.reached[at.Iteration()%2]
			for w, word := range reached {
				*rows += int64(bits.OnesCount64(word))
				*sum += int64(bits.OnesCount64(word) * at.Iteration())
				for reached[w] = 0; word != 0; word &= word - 1 {
					row := 64*w + bits.TrailingZeros64(word)
					for _, target := range b.targets[b.offsets[row]:b.offsets[row+1]] {
						out.Send(link{target, uint32(i*blockNodes + row)})
					}
				}
			}
		}
		return nil
	})
	v.NotifyAt(v.Now())
	onEdges = func(_ timely.Time, batch []link) error {
		for _, e := range batch {
			b := &blocks[e.Node/blockNodes]
			if len(b.open) == cap(b.open) {
				b.full, b.open = append(b.full, b.open), make([]link, 0, 4096)
			}
			b.open = append(b.open, e)
		}
		return nil
	}
	// A level is sent only once the last is complete, so the first visit is the
	// shallowest, and at most two levels are under way.
	onVisits = func(at timely.Time, batch []link) error {
		parity := at.Iteration() % 2
		for _, visit := range batch {
			if word, bit := &seen[visit.Node/64], uint64(1)<<(visit.Node%64); *word&bit == 0 {
				*word, parent[visit.Node] = *word|bit, visit.Other
				blocks[visit.Node/blockNodes].reached[parity][visit.Node%blockNodes/64] |= bit
			}
		}
		v.NotifyAt(at)
		return nil
	}
	return onEdges, onVisits
}

// blockNodes keeps the rows that are being sorted or searched within the cache.
const blockNodes = 1 << 13

// A block is a range of nodes. Edges must be copied out of their batch anyway, so
// they are copied to their block.
type block struct {
	open             []link
	full             [][]link
	offsets, targets []uint32
	reached          [2][blockNodes / 64]uint64 // a bit for each node, by the parity of the level
}

// compress is a counting sort: row n is then targets[offsets[n]:offsets[n+1]].
func (b *block) compress() {
	edges, offsets := slices.Concat(b.full, [][]link{b.open}), make([]uint32, blockNodes+2)
	for _, run := range edges {
		for _, e := range run {
			offsets[e.Node%blockNodes+2]++
		}
	}
	for i := 1; i < len(offsets); i++ {
		offsets[i] += offsets[i-1]
	}
	targets := make([]uint32, offsets[blockNodes+1])
	for _, run := range edges {
		for _, e := range run {
			at := &offsets[e.Node%blockNodes+1]
			targets[*at] = e.Other
			*at++
		}
	}
	b.open, b.full, b.offsets, b.targets = nil, nil, offsets, targets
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
