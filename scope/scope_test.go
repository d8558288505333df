package scope_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func one(g *scope.Graph) scope.Stream[int] {
	return timely.Generate(g, "one", func(_ *scope.Vertex, out *scope.Output[int]) error {
		out.Send(1)
		return nil
	})
}

func TestMistakesNameTheStageAndItsFile(t *testing.T) {
	idle := func(*scope.Vertex) {}
	for want, build := range map[string]func(*scope.Graph, scope.Stage){
		"is never built":         func(*scope.Graph, scope.Stage) {},
		"is placed on 0 workers": func(_ *scope.Graph, s scope.Stage) { s.On(0).Build(idle) },
		"is in another graph": func(_ *scope.Graph, s scope.Stage) {
			scope.AddInput(s, one(scope.NewGraph()), exchange.Pipeline[int]())
			s.Build(idle)
		},
		"*int": func(g *scope.Graph, s scope.Stage) {
			scope.AddInput(s, one(g), exchange.ByKey(func(n int) *int { return &n }))
			s.Build(idle)
		},
		"set no OnRecv for input 0": func(g *scope.Graph, s scope.Stage) {
			scope.AddInput(s, one(g), exchange.Pipeline[int]())
			s.Build(idle)
		},
		"set no OnNotify": func(_ *scope.Graph, s scope.Stage) { s.Build(func(v *scope.Vertex) { v.NotifyAt(v.Now()) }) },
		"used an input or output of": func(g *scope.Graph, s scope.Stage) {
			other := scope.NewStage(g.Root(), "other")
			outlet := scope.AddOutput[int](other)
			other.Build(idle)
			s.Build(func(v *scope.Vertex) { outlet.Open(v) })
		},
		"no hold is at or before it": func(_ *scope.Graph, s scope.Stage) {
			s.Build(func(v *scope.Vertex) {
				v.Hold(scope.Time{Epoch: 1})
				v.OnWake(func() error { v.NotifyAt(scope.Time{}); return nil })
				v.Wake()
			})
		},
		"two states named": func(_ *scope.Graph, s scope.Stage) {
			s.Build(func(v *scope.Vertex) {
				scope.NewKeyed[int, int](v, "x")
				scope.NewValue[int](v, "x", scope.Single)
			})
		},
	} {
		g := scope.NewGraph()
		build(g, scope.NewStage(g.Root(), "faulty"))
		err := fmt.Sprint(timely.Run(t.Context(), g, timely.Config{Workers: 2}))
		if !strings.Contains(err, want) || !strings.Contains(err, `"faulty"`) || !strings.Contains(err, "scope_test.go:") {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestRecoveringAConsumersPanicStillFails(t *testing.T) {
	g := scope.NewGraph()
	timely.Map(timely.Unary(one(g), "careless", exchange.Pipeline[int](), func(_ *scope.Vertex, out *scope.Output[int]) timely.Recv[int] {
		return func(_ scope.Time, batch []int) error {
			defer func() { _ = recover() }()
			out.Forward(batch)
			return nil
		}
	}), func(int) int { panic("lost") })
	if err := fmt.Sprint(timely.Run(t.Context(), g, timely.Config{Workers: 1})); !strings.Contains(err, "recovered by a stage upstream") {
		t.Errorf("got %q", err)
	}
}

func TestRaceBuildPoisonsAKeptBatch(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("needs -race")
	}
	g := scope.NewGraph()
	var kept []int
	timely.Sink(one(g), "hoarder", exchange.Pipeline[int](), func(*scope.Vertex) timely.Recv[int] {
		return func(_ scope.Time, batch []int) error { kept = batch; return nil }
	})
	if err := timely.Run(t.Context(), g, timely.Config{Workers: 1}); err != nil || kept[0] == 1 {
		t.Errorf("got %v and the batch %v", err, kept)
	}
}

func TestKeyedAgreesWithAMap(t *testing.T) {
	g := scope.NewGraph()
	scope.NewStage(g.Root(), "keyed").Build(func(v *scope.Vertex) {
		keyed, want, random := scope.NewKeyed[int, int](v, "state"), map[int]int{}, rand.New(rand.NewPCG(1, 2))
		for i := range 20_000 {
			k := random.IntN(3000)
			value, had := want[k]
			if got, ok := keyed.Get(k); got != value || ok != had {
				v.Fail(fmt.Errorf("Get(%d) gave %d, %v", k, got, ok))
			}
			if i%3 == 0 {
				if delete(want, k); keyed.Delete(k) != had {
					v.Fail(fmt.Errorf("Delete(%d) did not give %v", k, had))
				}
			} else {
				value, _ := keyed.Put(k)
				*value, want[k] = i, i
			}
		}
		got := map[int]int{}
		for k, value := range keyed.All() {
			got[k] = *value
		}
		if !maps.Equal(got, want) || keyed.Len() != len(want) {
			v.Fail(fmt.Errorf("it ends with %d keys, want %d", keyed.Len(), len(want)))
		}
	})
	if err := timely.Run(t.Context(), g, timely.Config{Workers: 1}); err != nil {
		t.Error(err)
	}
}

func TestLocalIsSharedByTheStagesOfOneWorker(t *testing.T) {
	g, uses := scope.NewGraph(), make([]int, 3)
	local := scope.NewLocal(func(*scope.Vertex) *int { return new(int) })
	for range 2 {
		scope.NewStage(g.Root(), "user").Build(func(v *scope.Vertex) {
			*local.Get(v)++
			uses[v.Worker()] = *local.Get(v)
		})
	}
	if err := timely.Run(t.Context(), g, timely.Config{Workers: 3}); err != nil || !slices.Equal(uses, []int{2, 2, 2}) {
		t.Errorf("got %v and %v", err, uses)
	}
}
