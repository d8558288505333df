package static_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/static"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type sample struct {
	edges    []edge
	vertices []int
}

const source = 1

// samples have repeats, self-loops, hubs, lone vertices, long paths and nearly a clique.
func samples(r *rand.Rand) []sample {
	random := func(vertices, edges int, end func(n int) int) (s sample) {
		for range edges {
			s.edges = append(s.edges, edge{end(vertices), r.IntN(vertices), float64(r.IntN(20)) / 10})
		}
		for range r.IntN(5) {
			s.vertices = append(s.vertices, r.IntN(vertices+20))
		}
		return s
	}
	var path, ring sample
	order := r.Perm(200)
	for i, v := range order {
		if ring.edges = append(ring.edges, edge{v, order[(i+1)%len(order)], r.Float64()}); i > 0 {
			path.edges = append(path.edges, edge{order[i-1], v, r.Float64()})
		}
	}
	return []sample{
		random(3, 2, r.IntN), {}, {vertices: []int{0}}, random(12, 80, r.IntN), random(150, 200, r.IntN),
		random(200, 1500, func(n int) int { return r.IntN(1 + r.IntN(1+r.IntN(n))) }), path, ring,
		random(75, 7000, r.IntN),
	}
}

// compute runs every algorithm with a sample in each epoch, all sent at once.
func compute[N graphio.ID](t *testing.T, workers int, undirected bool, samples []sample, id func(int) N) []map[string]map[int]float64 {
	t.Helper()
	numbers := map[N]int{}
	for v := range 300 {
		numbers[id(v)] = v
	}
	g := timely.NewGraph()
	edgesIn, weighted := timely.NewInput[graphio.WeightedEdge[N]](g, "edges")
	verticesIn, vertices := timely.NewInput[N](g, "vertices")
	edges := timely.Map(weighted, func(e graphio.WeightedEdge[N]) graphio.Edge[N] { return graphio.Edge[N]{From: e.From, To: e.To} })
	graph := static.Graph[N]{Edges: edges, Vertices: vertices, Undirected: undirected}
	label := func(id N) float64 { return float64(numbers[id]) }
	results := map[string]*timely.Result[timely.Pair[N, float64]]{
		"wcc":       collect(static.WCC(graph), label),
		"scc":       collect(static.SCC(graph), label),
		"bfs":       collect(static.BFS(graph, id(source)), float),
		"sssp":      collect(static.SSSP(static.WeightedGraph[N]{Edges: weighted, Vertices: vertices, Undirected: undirected}, id(source)), float),
		"pagerank":  collect(static.PageRank(graph, 5, 0.85), float),
		"cdlp":      collect(static.CDLP(graph, 4), label),
		"kcore":     collect(static.KCore(graph), float),
		"triangles": collect(static.Triangles(graph), float),
		"lcc":       collect(static.LCC(graph), float),
	}
	run, err := timely.Start(t.Context(), g, timely.Config{Workers: workers, BatchBytes: 256})
	check(t, err)
	defer run.Close()
	for _, s := range samples {
		for _, e := range s.edges {
			check(t, edgesIn.Send(t.Context(), graphio.WeightedEdge[N]{From: id(e.from), To: id(e.to), Weight: e.weight}))
		}
		for _, v := range s.vertices {
			check(t, verticesIn.Send(t.Context(), id(v)))
		}
		run.Advance()
	}
	check(t, run.Finish(t.Context()))

	answers := make([]map[string]map[int]float64, len(samples))
	for epoch := range answers {
		answers[epoch] = map[string]map[int]float64{}
		for name, result := range results {
			pairs, err := result.At(t.Context(), uint64(epoch))
			check(t, err)
			values := map[int]float64{}
			for _, p := range pairs {
				values[numbers[p.Key]] = p.Value
			}
			if answers[epoch][name] = values; len(values) != len(pairs) {
				t.Errorf("%s, epoch %d: a vertex has several values", name, epoch)
			}
		}
	}
	return answers
}

func float[V uint32 | int64 | float64](v V) float64 { return float64(v) }

func collect[N, V any](in timely.Stream[timely.Pair[N, V]], value func(V) float64) *timely.Result[timely.Pair[N, float64]] {
	return timely.Collect(timely.Map(in, func(p timely.Pair[N, V]) timely.Pair[N, float64] {
		return timely.Pair[N, float64]{Key: p.Key, Value: value(p.Value)}
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAlgorithmsMatchTheirDefinitionsForAnyIDsAndWorkers(t *testing.T) {
	name := func(v int) graphio.Name {
		text := fmt.Sprintf("a long shared prefix %03d", v)
		if v < 50 {
			text = fmt.Sprint(v)
		}
		name, _ := graphio.ParseID[graphio.Name](text)
		return name
	}
	for seed := range uint64(2) {
		samples, undirected := samples(rand.New(rand.NewPCG(seed, 0))), seed%2 == 1
		first := compute(t, 1, undirected, samples, func(v int) uint32 { return uint32(v) })
		for epoch, s := range samples {
			for job, want := range newPlain(s.edges, s.vertices, undirected).answers(source) {
				near := func(a, b float64) bool { return a == b || job == "pagerank" && math.Abs(a-b) < 1e-12*b }
				if !maps.EqualFunc(first[epoch][job], want, near) {
					t.Fatalf("seed %d, epoch %d, %s:\n got %v\nwant %v", seed, epoch, job, first[epoch][job], want)
				}
			}
		}
		workers := 3 + 2*int(seed)
		for ids, got := range map[string][]map[string]map[int]float64{
			"dense":  compute(t, workers, undirected, samples, func(v int) uint32 { return uint32(v) }),
			"gaps":   compute(t, workers, undirected, samples, func(v int) uint32 { return uint32(3*v + 1) }),
			"sparse": compute(t, workers, undirected, samples, func(v int) uint32 { return uint32(v) + uint32(v/190)*(math.MaxUint32-299) }),
			"wide":   compute(t, workers, undirected, samples, func(v int) uint64 { return uint64(v) << 55 }),
			"names":  compute(t, workers, undirected, samples, name),
		} {
			for epoch := range samples {
				for job, want := range first[epoch] {
					if !maps.Equal(got[epoch][job], want) {
						t.Fatalf("seed %d, epoch %d, %s, %s ids:\n got %v\nwant %v", seed, epoch, job, ids, got[epoch][job], want)
					}
				}
			}
		}
	}
}

func triangle(g *timely.Graph) static.Graph[uint32] {
	return static.Graph[uint32]{Edges: timely.Generate(g, "edges", func(_ *timely.Vertex, out *timely.Output[graphio.Edge[uint32]]) error {
		out.SendAll([]graphio.Edge[uint32]{{From: 1, To: 2}, {From: 2, To: 3}, {From: 3, To: 1}})
		return nil
	})}
}

func TestCancellingEndsAnEndlessRun(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		ctx, cancel := context.WithCancel(t.Context())
		g := timely.NewGraph()
		graph := triangle(g)
		graph.Edges = timely.Inspect(graph.Edges, func(timely.Time, graphio.Edge[uint32]) { time.AfterFunc(20*time.Millisecond, cancel) })
		timely.NewProbe(static.PageRank(graph, 1<<30, 0.85))
		if err := timely.Run(ctx, g, timely.Config{Workers: workers}); !errors.Is(err, context.Canceled) {
			t.Errorf("%d workers: %v", workers, err)
		}
		cancel()
	}
}

func TestMistakesAreErrors(t *testing.T) {
	for want, build := range map[string]func(*timely.Graph){
		"a damping from 0 to 1": func(g *timely.Graph) { static.PageRank(triangle(g), 1, math.NaN()) },
		"0 or more iterations":  func(g *timely.Graph) { static.CDLP(triangle(g), -1) },
		"the weight -1": func(g *timely.Graph) {
			static.SSSP(static.WeightedGraph[uint32]{Edges: timely.Map(triangle(g).Edges, func(e graphio.Edge[uint32]) graphio.WeightedEdge[uint32] {
				return graphio.WeightedEdge[uint32]{From: e.From, To: e.To, Weight: -1}
			})}, 1)
		},
	} {
		g := timely.NewGraph()
		build(g)
		if err := timely.Run(t.Context(), g, timely.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// answerOf runs an algorithm on a graph with the ids below some number, and lists its values by id.
func answerOf[V any](t *testing.T, workers, ids int, edges []graphio.Edge[uint32], run func(static.Graph[uint32]) timely.Stream[timely.Pair[uint32, V]]) []V {
	t.Helper()
	g := timely.NewGraph()
	input, stream := timely.NewInput[graphio.Edge[uint32]](g, "edges")
	result := timely.Collect(run(static.Graph[uint32]{Edges: stream}))
	check(t, input.Send(t.Context(), edges...))
	check(t, timely.Run(t.Context(), g, timely.Config{Workers: workers}))
	pairs, err := result.At(t.Context(), 0)
	check(t, err)
	values := make([]V, ids)
	for _, p := range pairs {
		values[p.Key] = p.Value
	}
	return values
}

// The graphs have several chunks of edges and blocks of ranks. The first has dense
// tiles, and the second sparse ones.
func TestPageRankOfALargeGraph(t *testing.T) {
	checkLargePageRank(t, 100_000)
	checkLargePageRank(t, 600_000)
}

func checkLargePageRank(t *testing.T, vertices int) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 1))
	edges, want := make([]graphio.Edge[uint32], vertices), make([]float64, vertices)
	for from := range edges {
		to := r.IntN(vertices)
		edges[from] = graphio.Edge[uint32]{From: uint32(from), To: uint32(to)}
		want[to] += 1 / float64(vertices)
	}
	second := make([]float64, vertices)
	for _, e := range edges {
		second[e.To] += want[e.From]
	}
	for workers := 1; workers <= 2; workers++ {
		ranks := answerOf(t, workers, vertices, edges, func(g static.Graph[uint32]) timely.Stream[timely.Pair[uint32, float64]] {
			return static.PageRank(g, 2, 1)
		})
		if !slices.Equal(ranks, second) {
			t.Errorf("%d vertices, %d workers: the ranks are wrong", vertices, workers)
		}
	}
}

// In a ring where v leads to v+1, v+step and v+step+1, each vertex is in six triangles.
// With this step, neighbours' ranks agree in their low bits.
func TestTrianglesOfALattice(t *testing.T) {
	const vertices, step = 50_000, 4096
	var edges []graphio.Edge[uint32]
	for v := range uint32(vertices) {
		for _, ahead := range []uint32{1, step, step + 1} {
			edges = append(edges, graphio.Edge[uint32]{From: v, To: (v + ahead) % vertices})
		}
	}
	for workers := 1; workers <= 3; workers++ {
		counts := answerOf(t, workers, vertices, edges, static.Triangles[uint32])
		if least, most := slices.Min(counts), slices.Max(counts); least != 6 || most != 6 {
			t.Errorf("%d workers: from %d to %d triangles at a vertex", workers, least, most)
		}
	}
}

// Three large components are made in turn, and then the last is joined to the first.
func TestComponentsOfALargeGraph(t *testing.T) {
	const vertices, parts = 300_000, 3
	r := rand.New(rand.NewPCG(2, 2))
	var edges []graphio.Edge[uint32]
	for part := range uint32(parts) {
		for v := uint32(parts); v < vertices; v += parts {
			edges = append(edges, graphio.Edge[uint32]{From: v + part, To: r.Uint32N(v/parts)*parts + part})
		}
		for range vertices / 2 {
			edges = append(edges, graphio.Edge[uint32]{From: r.Uint32N(vertices/parts)*parts + part, To: r.Uint32N(vertices/parts)*parts + part})
		}
	}
	edges = append(edges, graphio.Edge[uint32]{From: vertices - 1, To: vertices - parts})
	for workers := 1; workers <= 2; workers++ {
		for v, label := range answerOf(t, workers, vertices, edges, static.WCC[uint32]) {
			if want := uint32(v % parts % 2); label != want {
				t.Fatalf("%d workers: vertex %d has the label %d, want %d", workers, v, label, want)
			}
		}
	}
}

// A hub's arcs span several tiles. It hears each leaf's label once, and the last leaf's twice.
func TestLabelsAroundALargeHub(t *testing.T) {
	const hub, vertices = 70_000, 200_000
	edges := []graphio.Edge[uint32]{{From: vertices - 1, To: hub}}
	for v := range uint32(vertices) {
		edges = append(edges, graphio.Edge[uint32]{From: hub, To: v})
	}
	for workers := 1; workers <= 2; workers++ {
		want := slices.Repeat([]uint32{hub}, vertices)
		want[hub] = vertices - 1
		labels := answerOf(t, workers, vertices, edges, func(g static.Graph[uint32]) timely.Stream[timely.Pair[uint32, uint32]] {
			return static.CDLP(g, 1)
		})
		if !slices.Equal(labels, want) {
			t.Errorf("%d workers: the labels are wrong", workers)
		}
	}
}
