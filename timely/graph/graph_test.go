package graph_test

import (
	"bufio"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/timelytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	change = collection.Change[uint32, uint32]
	edges  = graph.Edges[uint32]
	set    = graph.Set[uint32]
)

// Records from marker stand for the source and for a declared vertex.
const (
	marker   = 1<<32 - 1
	source   = 1
	declared = 3
)

// script is epochs of changes to a graph.
type script struct {
	epochs     [][]change
	undirected bool
}

type job func(*testing.T, timelytest.Schedule, script)

// against checks an algorithm's result after every epoch against a sequential answer.
func against[V comparable](run func(g *graph.Graph[uint32], in parts) collection.Collection[uint32, V], answer func(plain) map[uint32]V, equal func(a, b V) bool) job {
	return func(t *testing.T, s timelytest.Schedule, sc script) {
		t.Helper()
		epochs := append([][]change{{{Key: marker, Value: source, Weight: 1}, {Key: marker, Value: declared, Weight: 1}}}, sc.epochs[1:]...)
		epochs[0] = append(epochs[0], sc.epochs[0]...)
		results := timelytest.Contents(t, s, func(all edges) collection.Collection[uint32, V] {
			in := split(all, sc.undirected)
			if sc.undirected {
				return run(graph.Undirected(in.edges, in.declared), in)
			}
			return run(graph.Directed(in.edges, in.declared), in)
		}, epochs...)
		copies := map[[2]uint32]int64{}
		for e, result := range results {
			for _, c := range sc.epochs[e] {
				if copies[[2]uint32{c.Key, c.Value}] += c.Weight; copies[[2]uint32{c.Key, c.Value}] == 0 {
					delete(copies, [2]uint32{c.Key, c.Value})
				}
			}
			got := map[uint32]V{}
			for _, c := range result {
				if _, twice := got[c.Key]; twice || c.Weight != 1 {
					t.Fatalf("%v, epoch %d: vertex %d does not have exactly one value: %v", s, e, c.Key, c)
				}
				got[c.Key] = c.Value
			}
			if want := answer(newPlain(copies, sc.undirected, declared)); !maps.EqualFunc(got, want, equal) {
				t.Fatalf("%v, epoch %d:\ngot  %.600v\nwant %.600v", s, e, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
}

type parts struct {
	edges             edges
	sources, declared set
	undirected        bool
}

func split(all edges, undirected bool) parts {
	marked := func(id uint32) set {
		return collection.FlatMap(all, func(from, to uint32, emit func(uint32, collection.Unit)) {
			if from == marker && to == id {
				emit(id, collection.Unit{})
			}
		})
	}
	return parts{collection.Filter(all, func(from, _ uint32) bool { return from != marker }), marked(source), marked(declared), undirected}
}

func exactly[V comparable](a, b V) bool { return a == b }

func simply[V comparable](run func(*graph.Graph[uint32]) collection.Collection[uint32, V], answer func(plain) map[uint32]V) job {
	return against(func(g *graph.Graph[uint32], _ parts) collection.Collection[uint32, V] { return run(g) }, answer, exactly)
}

var jobs = map[string]job{
	"wcc":       simply(graph.WCC[uint32], plain.wcc),
	"scc":       simply(graph.SCC[uint32], plain.scc),
	"kcore":     simply(graph.KCore[uint32], plain.kcore),
	"triangles": simply(graph.Triangles[uint32], plain.triangles),
	"lcc":       simply(graph.LCC[uint32], plain.lcc),
	"cdlp": simply(func(g *graph.Graph[uint32]) edges { return graph.CDLP(g, 4) },
		func(p plain) map[uint32]uint32 { return p.cdlp(4) }),
	"bfs": against(func(g *graph.Graph[uint32], in parts) edges { return graph.BFS(g, in.sources) },
		func(p plain) map[uint32]uint32 { return p.bfs(source) }, exactly),
	"sssp": against(func(_ *graph.Graph[uint32], in parts) collection.Collection[uint32, float64] {
		if in.undirected {
			in.edges = collection.Symmetric(in.edges)
		}
		return graph.SSSP(collection.Map(in.edges, func(a, b uint32) (uint32, collection.Arc[uint32, float64]) {
			return a, collection.Arc[uint32, float64]{To: b, Weight: length(a, b)}
		}), in.sources, in.declared)
	}, func(p plain) map[uint32]float64 { return p.distances(source, length) }, exactly),
	"pagerank": against(func(g *graph.Graph[uint32], _ parts) collection.Collection[uint32, float64] {
		return graph.PageRank(g, 3, 0.85)
	}, func(p plain) map[uint32]float64 { return p.pagerank(3) }, near),
}

// randomScript adds and removes edges, among them repeats, loops and pairs that cancel.
func randomScript(seed uint64) script {
	r := rand.New(rand.NewPCG(seed, 1))
	nodes := uint32([]int{4, 12, 30, 200}[r.IntN(4)])
	target := int(nodes) * (2 + r.IntN(5)) / 2
	sc := script{undirected: r.IntN(4) == 0}
	var present []change
	for e := range 12 {
		n := []int{0, 1, 1, 2, 5, target}[r.IntN(6)]
		if e == 0 {
			n = target
		}
		var epoch []change
		for range n {
			switch {
			case e > 0 && len(present) > 0 && r.IntN(2) == 0:
				i := r.IntN(len(present))
				epoch = append(epoch, change{Key: present[i].Key, Value: present[i].Value, Weight: -1})
				present = append(present[:i], present[i+1:]...)
			case r.IntN(8) == 0: // removed before it is added, if it ever is
				epoch = append(epoch, change{Key: r.Uint32N(4), Value: nodes + r.Uint32N(2), Weight: 1 - 2*r.Int64N(2)})
			default:
				present = append(present, change{Key: r.Uint32N(nodes), Value: r.Uint32N(nodes), Weight: 1})
				epoch = append(epoch, present[len(present)-1])
			}
		}
		sc.epochs = append(sc.epochs, epoch)
	}
	var emptying []change
	for _, c := range present {
		emptying = append(emptying, change{Key: c.Key, Value: c.Value, Weight: -1})
	}
	sc.epochs = append(sc.epochs, emptying, present)
	return sc
}

func TestEveryEpochEqualsSequentialAnswer(t *testing.T) {
	for name, check := range jobs {
		t.Run(name, func(t *testing.T) {
			for _, s := range timelytest.Schedules(24) {
				check(t, s, randomScript(s.Seed))
			}
		})
	}
}

// Cutting a path or ring makes labels and distances rise, which must not count upwards.
func TestCutPathsAndRings(t *testing.T) {
	const n = 300
	var ring []change
	for i := range uint32(n) {
		ring = append(ring, change{Key: i, Value: (i + 1) % n, Weight: 1})
	}
	edge := func(i uint32, weight int64) []change { return []change{{Key: i, Value: (i + 1) % n, Weight: weight}} }
	for _, name := range []string{"wcc", "scc", "bfs", "sssp", "kcore"} {
		for _, undirected := range []bool{false, true} {
			sc := script{[][]change{ring, edge(1, -1), edge(n/2, -1), edge(1, 1), edge(0, -1), edge(n/2, 1), edge(0, 1)}, undirected}
			jobs[name](t, timelytest.Schedule{Workers: 2}, sc)
		}
	}
}

// Cycles that lead into one another outlast the peeling, and so reach SCC's nested loops.
func TestSCCOfChainedCyclesUnderAddRemovePairs(t *testing.T) {
	for _, s := range timelytest.Schedules(12) {
		r := rand.New(rand.NewPCG(s.Seed, 2))
		const cycles, size = 30, 3
		ids := r.Perm(cycles * size)
		edge := func(a, b int, weight int64) change {
			return change{Key: uint32(ids[a]), Value: uint32(ids[b]), Weight: weight}
		}
		sc := script{epochs: [][]change{nil}}
		for i := range ids {
			sc.epochs[0] = append(sc.epochs[0], edge(i, i/size*size+(i+1)%size, 1), edge(i, min(len(ids)-1, i+size), 1))
		}
		for range 8 {
			a := r.IntN(len(ids))
			b := max(0, a-r.IntN(4*size))
			next := a/size*size + (a+1)%size
			sc.epochs = append(sc.epochs, []change{edge(a, b, 1)}, []change{edge(a, b, -1), edge(a, next, -1)}, []change{edge(a, next, 1)})
		}
		jobs["scc"](t, s, sc)
	}
}

func TestCollegeMsgAsSlidingWeek(t *testing.T) {
	data := os.Getenv("GYRE_DATA")
	if data == "" || testing.Short() {
		t.Skip("needs GYRE_DATA, and a long run")
	}
	file, err := os.Open(filepath.Join(data, "graphs", "CollegeMsg.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var sc script
	first := -1
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var c change
		var seconds int
		if _, err := fmt.Sscan(lines.Text(), &c.Key, &c.Value, &seconds); err != nil {
			t.Fatal(err)
		}
		if first < 0 {
			first = seconds
		}
		day := (seconds - first) / 86400
		for len(sc.epochs) <= day+7 {
			sc.epochs = append(sc.epochs, nil)
		}
		sc.epochs[day] = append(sc.epochs[day], change{Key: c.Key, Value: c.Value, Weight: 1})
		sc.epochs[day+7] = append(sc.epochs[day+7], change{Key: c.Key, Value: c.Value, Weight: -1})
	}
	for name, check := range jobs {
		t.Run(name, func(t *testing.T) { check(t, timelytest.Schedule{Processes: 2, Workers: 2}, sc) })
	}
}

func TestNegativeLengthIsAnError(t *testing.T) {
	_, err := timelytest.Try(t.Context(), timelytest.Schedule{}, func(in timely.Stream[change]) timely.Stream[collection.Change[uint32, float64]] {
		all := collection.From(in, "edges")
		lengths := collection.Map(all, func(a, b uint32) (uint32, collection.Arc[uint32, float64]) {
			return a, collection.Arc[uint32, float64]{To: b, Weight: -1}
		})
		return graph.SSSP(lengths, collection.Keys(all)).Changes()
	}, []change{{Key: 1, Value: 2, Weight: 1}})
	if err == nil || !strings.Contains(err.Error(), "from 1 to 2 has length -1") {
		t.Fatalf("got %v", err)
	}
}
