package pregel_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/pregel"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/graph/network"
	"gonum.org/v1/gonum/graph/path"
	"gonum.org/v1/gonum/graph/simple"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	edge    = pregel.Edge[int64, float64]
	vertex  = pregel.Vertex[int64, float64, float64, float64]
	program = pregel.Program[int64, float64, float64, float64]
	value   = timely.Pair[int64, float64]
	layout  struct{ processes, workers int }
)

var layouts = []layout{{1, 1}, {1, 3}, {2, 2}}

// run gives each graph an epoch, all at once, and returns their values.
func (l layout) run(t testing.TB, graphs [][]edge, operator func(timely.Stream[edge]) timely.Stream[value]) ([]map[int64]float64, error) {
	configs := make([]timely.Config, l.processes)
	var hosts []string
	for i := range configs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		configs[i].Cluster.Listener, hosts = listener, append(hosts, listener.Addr().String())
	}
	results := make([]map[int64]float64, len(graphs))
	group, ctx := errgroup.WithContext(t.Context())
	for i, config := range configs {
		config.Workers, config.Cluster.Hosts, config.Cluster.Process = l.workers, hosts, i
		g := timely.NewGraph()
		edges := timely.Source(g, "edges", func(v *timely.Vertex, out *timely.Output[edge]) timely.Pull {
			return func(epoch uint64) (timely.Status, error) {
				if int(epoch) == len(graphs) {
					return timely.Done, nil
				}
				all := graphs[epoch]
				out.SendAll(all[len(all)*v.Worker()/v.Workers() : len(all)*(v.Worker()+1)/v.Workers()])
				return timely.EndOfEpoch, nil
			}
		})
		timely.Subscribe(operator(edges), func(epoch uint64, values []value) error {
			results[epoch] = map[int64]float64{}
			for _, p := range values {
				results[epoch][p.Key] = p.Value
			}
			if len(results[epoch]) != len(values) {
				return fmt.Errorf("epoch %d repeats a vertex", epoch)
			}
			return nil
		})
		group.Go(func() error { return timely.Run(ctx, g, config) })
	}
	return results, group.Wait()
}

func running(p program) func(timely.Stream[edge]) timely.Stream[value] {
	return func(edges timely.Stream[edge]) timely.Stream[value] { return pregel.Run(edges, p) }
}

// check compares every layout's values with an oracle's.
func check(t *testing.T, graphs [][]edge, operator func(timely.Stream[edge]) timely.Stream[value], oracle func([]edge) map[int64]float64) {
	t.Helper()
	var wants []map[int64]float64
	for _, graph := range graphs {
		wants = append(wants, oracle(graph))
	}
	for _, l := range layouts {
		got, err := l.run(t, graphs, operator)
		if err != nil {
			t.Fatal(l, err)
		}
		for epoch, want := range wants {
			if !maps.EqualFunc(got[epoch], want, func(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-8 }) {
				t.Errorf("%v, epoch %d: got %.300s, want %.300s", l, epoch, fmt.Sprint(got[epoch]), fmt.Sprint(want))
			}
		}
	}
}

// randomGraphs have sparse ids, and no loops or repeated edges, which gonum refuses.
func randomGraphs(sizes ...int) (graphs [][]edge) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, nodes := range sizes {
		var edges []edge
		seen := map[[2]int64]bool{}
		for range 3 * nodes {
			from, to := random.Int64N(int64(nodes))<<40, random.Int64N(int64(nodes))<<40
			if len(edges) == 0 {
				from = 0
			}
			if from != to && !seen[[2]int64{from, to}] {
				seen[[2]int64{from, to}] = true
				edges = append(edges, edge{From: from, To: to, Value: float64(random.IntN(9))})
			}
		}
		graphs = append(graphs, edges)
	}
	return graphs
}

func shortestPaths(v *vertex, offers []float64) {
	if v.Superstep() == 0 {
		if v.Value = math.Inf(1); v.ID == 0 {
			offers = []float64{0}
		}
	}
	if len(offers) > 0 && slices.Min(offers) < v.Value {
		v.Value = slices.Min(offers)
		for i, length := range v.Edges() {
			v.SendAlong(i, v.Value+length)
		}
	}
	v.VoteToHalt()
}

func TestShortestPathsMatchDijkstra(t *testing.T) {
	var line []edge
	for i := range int64(300) {
		line = append(line, edge{From: i, To: i + 1, Value: 1})
	}
	for _, combine := range []func(a, b float64) float64{nil, math.Min} {
		check(t, append(randomGraphs(2, 0, 40, 20_000, 5), line), running(program{Compute: shortestPaths, Combine: combine}), func(edges []edge) map[int64]float64 {
			g, want := simple.NewWeightedDirectedGraph(0, math.Inf(1)), map[int64]float64{}
			for _, e := range edges {
				g.SetWeightedEdge(simple.WeightedEdge{F: simple.Node(e.From), T: simple.Node(e.To), W: e.Value})
			}
			paths := path.DijkstraFrom(simple.Node(0), g)
			for _, e := range edges {
				want[e.From], want[e.To] = paths.WeightTo(e.From), paths.WeightTo(e.To)
			}
			return want
		})
	}
}

func add(a, b float64) float64 { return a + b }

// pageRank ends when no rank has moved by more than the tolerance.
func pageRank(tolerance float64, maxSupersteps int) program {
	count := pregel.NewAggregator(0, func(a, b int) int { return a + b })
	dangling, moved := pregel.NewAggregator(0, add), pregel.NewAggregator(0, func(a, b float64) float64 { return max(a, b) })
	return program{
		Combine: add, Aggregators: []pregel.AnyAggregator{count, dangling, moved}, MaxSupersteps: maxSupersteps,
		Compute: func(v *vertex, shares []float64) {
			if count.Add(v, 1); v.Superstep() == 0 {
				return
			}
			if v.Superstep() > 1 && moved.Value(v) < tolerance {
				v.VoteToHalt()
				return
			}
			rank := 1 / float64(count.Value(v))
			if v.Superstep() > 1 {
				rank *= 0.15 + 0.85*dangling.Value(v)
			}
			if len(shares) > 0 {
				rank += 0.85 * shares[0]
			}
			moved.Add(v, math.Abs(rank-v.Value))
			if v.Value = rank; len(v.Edges()) == 0 {
				dangling.Add(v, rank)
			}
			v.SendAll(rank / float64(len(v.Edges())))
		},
	}
}

func TestPageRankMatchesGonum(t *testing.T) {
	check(t, randomGraphs(3, 200, 30), running(pageRank(1e-12, 0)), func(edges []edge) map[int64]float64 {
		g := simple.NewDirectedGraph()
		for _, e := range edges {
			g.SetEdge(simple.Edge{F: simple.Node(e.From), T: simple.Node(e.To)})
		}
		return network.PageRank(g, 0.85, 1e-12)
	})
}

// Each vertex tells its id to its targets, which answer, and tell a vertex outside the graph.
func TestSendToAnyVertex(t *testing.T) {
	graphs := append(randomGraphs(10, 6000), []edge{{From: 1, To: 1}, {From: 1, To: 2}, {From: 1, To: 2}})
	check(t, graphs, running(program{Compute: func(v *vertex, messages []float64) {
		switch v.VoteToHalt(); v.Superstep() {
		case 0:
			for i := range v.Edges() {
				v.SendTo(v.Target(i), float64(v.ID))
			}
		case 1:
			for _, from := range messages {
				v.SendTo(int64(from), 1)
				v.SendTo(-1-v.ID, 1)
			}
		default:
			v.Value += float64(len(messages))
		}
	}}), func(edges []edge) map[int64]float64 {
		want := map[int64]float64{}
		for _, e := range edges {
			want[e.From]++
			want[e.To] += 0
			want[-1-e.To]++
		}
		return want
	})
}

// Three rounds of an outer loop each run four supersteps of a program that never halts.
func TestSuperstepLimitFirstValuesAndNesting(t *testing.T) {
	check(t, randomGraphs(2, 50), func(edges timely.Stream[edge]) timely.Stream[value] {
		l := loop.New(edges.Scope(), "outer").Rounds(3)
		x := loop.NewVariable(l, timely.Distinct(timely.Map(edges, func(edge) value { return value{Key: -5, Value: 100} })))
		graph := loop.NewVariable(l, edges)
		graph.Set(graph.Stream())
		x.Set(pregel.RunFrom(x.Stream(), graph.Stream(), program{MaxSupersteps: 4, Compute: func(v *vertex, messages []float64) {
			v.Value += float64(1 + len(messages))
			v.SendAll(0)
		}}))
		return x.Result()
	}, func(edges []edge) map[int64]float64 {
		want := map[int64]float64{-5: 112}
		for _, e := range edges {
			want[e.From], want[e.To] = 12, 12
		}
		for _, e := range edges {
			want[e.To] += 9
		}
		return want
	})
}

func TestMistakesAreNamed(t *testing.T) {
	for want, operator := range map[string]func(timely.Stream[edge]) timely.Stream[value]{
		"no Compute":                 running(program{}),
		"MaxSupersteps is -1":        running(program{Compute: shortestPaths, MaxSupersteps: -1}),
		"not in Program.Aggregators": running(program{Compute: func(v *vertex, _ []float64) { pregel.NewAggregator(0, add).Add(v, 1) }}),
		"7 was given two values": func(edges timely.Stream[edge]) timely.Stream[value] {
			return pregel.RunFrom(timely.Map(edges, func(edge) value { return value{Key: 7} }), edges, program{Compute: shortestPaths})
		},
	} {
		if _, err := layouts[1].run(t, randomGraphs(9), operator); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkPageRank(b *testing.B) {
	const nodes, edges = 1_000_000, 10_000_000
	for _, size := range []struct{ workers, supersteps int }{{1, 1}, {1, 21}, {2, 1}, {2, 21}} {
		b.Run(fmt.Sprintf("workers=%d/supersteps=%d", size.workers, size.supersteps), func(b *testing.B) {
			for b.Loop() {
				g := timely.NewGraph()
				timely.NewProbe(pregel.Run(timely.Generate(g, "edges", func(v *timely.Vertex, out *timely.Output[edge]) error {
					random := rand.New(rand.NewPCG(1, uint64(v.Worker())))
					for range edges / v.Workers() {
						out.Send(edge{From: random.Int64N(nodes), To: random.Int64N(nodes)})
					}
					return nil
				}), pageRank(0, size.supersteps)))
				if err := timely.Run(context.Background(), g, timely.Config{Workers: size.workers}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
