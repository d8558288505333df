package graph_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
)

// name gives string ids that sort as the numbers do. The least is empty.
func name(id uint32) string { return strings.Repeat("v", int(id)) }

func numbered[V comparable](c collection.Collection[string, V], number func(V) float64) collection.Collection[uint32, float64] {
	return collection.Map(c, func(id string, v V) (uint32, float64) { return uint32(len(id)), number(v) })
}

func floats[V uint32 | int64 | float64](values map[uint32]V) map[uint32]float64 {
	converted := map[uint32]float64{}
	for id, v := range values {
		converted[id] = float64(v)
	}
	return converted
}

// everyAlgorithm runs them all on one graph, with string ids where they take them.
func everyAlgorithm(all edges) map[string]*collection.View[uint32, float64] {
	named := collection.Map(all, func(from, to uint32) (string, string) { return name(from), name(to) })
	sources := collection.Keys(collection.Filter(named, func(from, _ string) bool { return from == name(source) }))
	arcs := collection.Map(all, func(from, to uint32) (string, collection.Arc[string, float64]) {
		return name(from), collection.Arc[string, float64]{To: name(to), Weight: length(from, to)}
	})
	g := graph.Directed(named)
	label, small := func(id string) float64 { return float64(len(id)) }, func(n uint32) float64 { return float64(n) }
	itself := func(x float64) float64 { return x }
	return map[string]*collection.View[uint32, float64]{
		"scc":       collection.NewView(numbered(graph.SCC(g), label)),
		"wcc":       collection.NewView(numbered(graph.WCC(g), label)),
		"cdlp":      collection.NewView(numbered(graph.CDLP(g, 3), label)),
		"bfs":       collection.NewView(numbered(graph.BFS(g, sources), small)),
		"kcore":     collection.NewView(numbered(graph.KCore(g), small)),
		"sssp":      collection.NewView(numbered(graph.SSSP(arcs, sources), itself)),
		"lcc":       collection.NewView(numbered(graph.LCC(g), itself)),
		"triangles": collection.NewView(numbered(graph.Triangles(g), func(n int64) float64 { return float64(n) })),
		"pagerank":  collection.NewView(graph.PageRank(graph.Directed(all), 3, 0.85)),
	}
}

func everyAnswer(p plain) map[string]map[uint32]float64 {
	answers := map[string]map[uint32]float64{
		"scc": floats(p.scc()), "wcc": floats(p.wcc()), "cdlp": floats(p.cdlp(3)), "kcore": floats(p.kcore()),
		"lcc": p.lcc(), "triangles": floats(p.triangles()), "pagerank": p.pagerank(3),
	}
	if len(p.out[source]) > 0 {
		answers["bfs"], answers["sssp"] = floats(p.bfs(source)), p.distances(source, length)
	}
	return answers
}

// survivor is every algorithm on real workers, checked after each epoch.
type survivor struct {
	*testing.T
	ctx    context.Context
	config timely.Config

	input       collection.Input[uint32, uint32]
	views       map[string]*collection.View[uint32, float64]
	computation *timely.Computation
	epochs      [][]change // all that have been sent
	copies      map[[2]uint32]int64
}

func newSurvivor(t *testing.T, config timely.Config) *survivor {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := &survivor{T: t, ctx: ctx, config: config, copies: map[[2]uint32]int64{}}
	s.start()
	t.Cleanup(func() { s.computation.Close(); cancel() })
	return s
}

func (s *survivor) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

// start resumes from the newest checkpoint, and sends again what that does not cover.
func (s *survivor) start() {
	g := timely.NewGraph()
	input, all := collection.NewInput[uint32, uint32](g, "edges")
	s.input, s.views = input, everyAlgorithm(all)
	var err error
	s.computation, err = timely.Start(s.ctx, g, s.config)
	s.must(err)
	for _, changes := range s.epochs[s.computation.Epoch():] {
		s.must(s.input.Send(s.ctx, changes...))
		s.computation.Advance()
	}
}

func (s *survivor) send(changes []change) {
	s.epochs = append(s.epochs, changes)
	for _, c := range changes {
		if s.copies[[2]uint32{c.Key, c.Value}] += c.Weight; s.copies[[2]uint32{c.Key, c.Value}] == 0 {
			delete(s.copies, [2]uint32{c.Key, c.Value})
		}
	}
	s.must(s.input.Send(s.ctx, changes...))
	epoch, answers := s.computation.Advance(), everyAnswer(newPlain(s.copies, false))
	for algorithm, view := range s.views {
		snapshot, err := view.At(s.ctx, epoch)
		s.must(err)
		got := map[uint32]float64{}
		for c := range snapshot.All() {
			got[c.Key] = c.Value * float64(c.Weight)
		}
		if want := answers[algorithm]; snapshot.Len() != len(want) || !maps.EqualFunc(got, want, near) {
			s.Fatalf("%s, epoch %d:\ngot  %.400s\nwant %.400s", algorithm, epoch, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestAlgorithmsSurviveCrashesRescalingAndRebuilds(t *testing.T) {
	for seed := range 3 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s := newSurvivor(t, timely.Config{
				Workers: 2, BatchBytes: 256 * (seed % 2), QueueBytes: seed % 2,
				Checkpoints: timely.Checkpoints{Store: checkpoint.Memory(), Every: -1},
			})
			for e, changes := range randomScript(uint64(seed)).epochs {
				s.send(changes)
				switch workers := 1 + e%3; (e + seed) % 5 {
				case 0, 1:
					s.must(s.computation.Checkpoint(s.ctx))
				case 2:
					s.must(s.computation.Close())
					s.config.Workers = workers
					s.start()
				case 3:
					s.must(s.computation.Rescale(s.ctx, timely.Shape{Workers: workers}))
				case 4:
					s.must(s.computation.Suspend(s.ctx))
					s.config.Checkpoints.Version, s.config.Checkpoints.Rebuild = strconv.Itoa(e), true
					s.start()
				}
			}
		})
	}
}

// Stages that share state on a worker must stay together, whichever of them are narrowed.
func TestAlgorithmsSurviveNarrowedStages(t *testing.T) {
	s, r := newSurvivor(t, timely.Config{Workers: 3}), rand.New(rand.NewPCG(1, 3))
	for range 8 {
		var changes []change
		for range 12 {
			c := change{Key: r.Uint32N(15), Value: r.Uint32N(15), Weight: 1}
			if s.copies[[2]uint32{c.Key, c.Value}] > 0 && len(changes) == 0 {
				c.Weight = -1
			}
			changes = append(changes, c)
		}
		s.send(changes)
		shares := map[string]int{}
		for _, stage := range s.computation.Stats().Stages {
			if r.IntN(3) == 0 {
				shares[stage.ID] = 1 + r.IntN(2)
			}
		}
		s.must(s.computation.Rescale(s.ctx, timely.Shape{Stages: shares}))
	}
}
