package graph_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/graph/graphio"
)

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// follow prints an algorithm's answer after each epoch of edits, in which "+ab" adds an
// edge from a to b and "-ab" removes it. Values are cut to four characters.
func follow[K, V comparable](algorithm func(graph.Edges[string]) collection.Collection[K, V], epochs ...string) {
	ctx, g := context.Background(), timely.NewGraph()
	input, edges := collection.NewInput[string, string](g, "edges")
	view := collection.NewView(algorithm(edges))
	c, err := timely.Start(ctx, g, timely.Config{})
	orExit(err)
	defer c.Close()
	for _, edits := range epochs {
		for edit := range strings.FieldsSeq(edits) {
			if edit[0] == '+' {
				orExit(input.Insert(ctx, edit[1:2], edit[2:]))
			} else {
				orExit(input.Remove(ctx, edit[1:2], edit[2:]))
			}
		}
		answer, err := view.At(ctx, c.Advance())
		orExit(err)
		var parts []string
		for record := range answer.All() {
			parts = append(parts, fmt.Sprintf("%v=%.4s", record.Key, fmt.Sprint(record.Value)))
		}
		fmt.Println(strings.Join(parts, " "))
	}
}

// Algorithms give collections, so other operators apply: here, to size the components.
func Example() {
	ctx, g := context.Background(), timely.NewGraph()
	input, edges := collection.NewInput[string, string](g, "friends")
	components := graph.WCC(graph.Undirected(edges))
	sizes := collection.NewView(collection.Count(collection.Transpose(components)))
	c, err := timely.Start(ctx, g, timely.Config{})
	orExit(err)
	defer c.Close()

	orExit(input.Insert(ctx, "ada", "alan"))
	orExit(input.Insert(ctx, "grace", "alan"))
	now, err := sizes.At(ctx, c.Advance())
	orExit(err)
	fmt.Println(now.Get("ada"))
	// Output: 3 true
}

func ExampleWCC() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, string] {
		return graph.WCC(graph.Directed(edges))
	}, "+ab +cb +cd", "-cb")
	// Output:
	// a=a b=a c=a d=a
	// a=a b=a c=c d=c
}

func ExampleSCC() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, string] {
		return graph.SCC(graph.Directed(edges))
	}, "+ab +bc +cb", "+ca")
	// Output:
	// a=a b=b c=b
	// a=a b=a c=a
}

// The sources are a collection too, and may change.
func ExampleBFS() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, uint32] {
		g := graph.Directed(edges)
		return graph.BFS(g, collection.Filter(g.Vertices(), func(id string, _ collection.Unit) bool { return id == "a" }))
	}, "+ab +bc +ac", "-ac")
	// Output:
	// a=0 b=1 c=1
	// a=0 b=1 c=2
}

func ExampleSSSP() {
	km := map[string]float64{"ab": 1.5, "bc": 2, "ac": 5}
	follow(func(edges graph.Edges[string]) collection.Collection[string, float64] {
		roads := collection.Map(edges, func(from, to string) (string, collection.Arc[string, float64]) {
			return from, collection.Arc[string, float64]{To: to, Weight: km[from+to]}
		})
		return graph.SSSP(roads, collection.Filter(collection.Keys(roads), func(id string, _ collection.Unit) bool { return id == "a" }))
	}, "+ab +bc +ac", "-bc")
	// Output:
	// a=0 b=1.5 c=3.5
	// a=0 b=1.5 c=5
}

func ExampleKCore() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, uint32] {
		return graph.KCore(graph.Undirected(edges))
	}, "+ab +bc +ca +cd", "+da")
	// Output:
	// a=2 b=2 c=2 d=1
	// a=2 b=2 c=2 d=2
}

func ExampleTriangles() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, int64] {
		return graph.Triangles(graph.Undirected(edges))
	}, "+ab +bc +ca +cd", "+da")
	// Output:
	// a=1 b=1 c=1 d=0
	// a=2 b=1 c=2 d=1
}

func ExampleLCC() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, float64] {
		return graph.LCC(graph.Undirected(edges))
	}, "+ab +bc +ca +cd")
	// Output: a=1 b=1 c=0.33 d=0
}

// Two triangles are two communities, until a bridge lets the least label win the ties.
func ExampleCDLP() {
	follow(func(edges graph.Edges[string]) collection.Collection[string, string] {
		return graph.CDLP(graph.Undirected(edges), 5)
	}, "+ab +bc +ca +de +ef +fd", "+cf")
	// Output:
	// a=a b=a c=a d=d e=d f=d
	// a=a b=a c=a d=a e=a f=a
}

// PageRank takes the id types of package graphio.
func ExamplePageRank() {
	follow(func(edges graph.Edges[string]) collection.Collection[graphio.Name, float64] {
		named := collection.Map(edges, func(from, to string) (graphio.Name, graphio.Name) { return graphio.Name(from), graphio.Name(to) })
		return graph.PageRank(graph.Directed(named), 50, 0.85)
	}, "+ab +bc +ca", "+ac")
	// Output:
	// a=0.33 b=0.33 c=0.33
	// a=0.38 b=0.21 c=0.39
}
