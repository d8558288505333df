package main

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
)

// These run graph.WCC and graph.BFS together, on a million vertices and at most two million
// edges, to show that no shape of graph or kind of id is a cliff.
func init() {
	add := func(name, about string, edge func(nodes, i int) (from, to int), perNode int, program func(*timely.Graph, pairs) pairs) {
		register(Case{Name: "shape-" + name, Peer: "-", About: "components and hops " + about, Run: incremental{
			func(t *Trial) randomGraph { return shaped(t.Size("nodes", 1_000_000, 400), perNode, edge) },
			program, bothAnswers, fewSingly,
		}.run})
	}
	uniform := func(nodes, i int) (from, to int) {
		a, b := uniformEdge(i, nodes)
		return int(a) * min(i%nodes, 1), int(b)
	}
	plain := withIDs(func(n uint32) uint32 { return n }, func(n uint32) uint32 { return n })
	add("uniform", "of a random graph", uniform, 2, plain)
	add("grid", "of a grid with shuffled ids", func(nodes, i int) (from, to int) {
		return i / 2, i/2 + 1 + i%2*(int(math.Sqrt(float64(nodes)))-1)
	}, 2, plain)
	add("path", "of one long path with shuffled ids", func(_, i int) (from, to int) { return i, i + 1 }, 1, plain)
	add("hubs", "of a graph whose edges all touch 8 hubs", func(_, i int) (from, to int) {
		if hub := int(draw(i) % 8); i%2 == 1 {
			return i / 2, hub
		}
		return i / 2 % 8, i / 2
	}, 2, plain)
	add("sparse", "with sparse 64-bit ids", uniform, 2, withIDs(func(n uint32) uint64 { return uint64(n) << 40 }, func(id uint64) uint32 { return uint32(id >> 40) }))
	add("names", "with string ids", uniform, 2, withIDs(func(n uint32) string { return fmt.Sprintf("user%08d", n) }, func(id string) uint32 {
		n, _ := strconv.Atoi(id[len("user"):])
		return uint32(n)
	}))
}

// shaped numbers the edges from the last to the first, so that the oldest are far from
// node 0, and shuffles the ids but for node 0's. Further edges put the oldest back.
func shaped(nodes, perNode int, edge func(nodes, i int) (from, to int)) randomGraph {
	width, edges := bits.Len(uint(2*nodes)), perNode*nodes
	shuffle := func(n int) uint32 {
		x := uint32(n)
		for range 3 {
			x = x * 0x9e3779b1 & (1<<width - 1)
			x ^= x >> (width / 2)
		}
		return x
	}
	return randomGraph{Nodes: 1 << width, Edges: edges, shape: func(i int) (uint32, uint32) {
		if i >= edges {
			i = max(0, i-edges-1)
		}
		from, to := edge(nodes, edges-1-i)
		return shuffle(from), shuffle(to)
	}}
}

func withIDs[N comparable](id func(uint32) N, number func(N) uint32) func(*timely.Graph, pairs) pairs {
	return func(g *timely.Graph, edges pairs) pairs {
		in := graph.Directed(collection.Map(edges, func(from, to uint32) (N, N) { return id(from), id(to) }))
		root := collection.Map(nodeZero(g), func(n, _ uint32) (N, collection.Unit) { return id(n), collection.Unit{} })
		hops := collection.Map(graph.BFS(in, root), func(_ N, hops uint32) (uint32, uint32) { return 0, hops })
		return hops.Concat(collection.Map(graph.WCC(in), func(_, label N) (uint32, uint32) { return 0, number(label) }))
	}
}

func bothAnswers(nodes int, edges [][2]uint32) Answer {
	answer := hopsAnswer(nodes, edges)
	for name, n := range componentsAnswer(nodes, edges) {
		answer[name] += n
	}
	return answer
}

func fewSingly(ctx context.Context, t *Trial, c *changer) error {
	_, total, err := c.repeat(ctx, 100, 1, 1)
	t.Report("mean_us", total.Seconds()*1e6/100)
	return err
}
