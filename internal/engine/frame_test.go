package engine

import (
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	api "github.com/gyre/gyre/worker"
)

// talker starts one of two simulated processes, whose workers send each other flat
// records and then strings inside a loop.
func talker(t testing.TB, sim *api.Simulation, process int) *attempt {
	g := scope.NewGraph()
	source := scope.NewStage(g.Root(), "source")
	numbers, words := scope.AddOutput[int](source), scope.AddOutput[string](source)
	source.Build(func(v *scope.Vertex) {
		numbers.Open(v).SendAll([]int{1, 2, 3})
		words.Open(v).SendAll([]string{"a", "bc", ""})
	})
	drain(numbers.Stream(), 4)
	drain(loop.Enter(loop.New(g.Root(), "loop"), words.Stream()), 3)
	job, err := Start(t.Context(), g, api.Config{
		Workers: 2, BatchBytes: 16, QueueBytes: 1, Simulation: sim,
		Cluster: exchange.Cluster{Hosts: make([]string, 2), Process: process},
	}, Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	return job.current.Load()
}

func drain[T any](in scope.Stream[T], workers int) {
	stage := scope.NewStage(in.Scope(), "drain").On(workers)
	inlet := scope.AddInput(stage, in, exchange.Broadcast[T]())
	stage.Build(func(v *scope.Vertex) {
		v.OnNotify(func(scope.Time) error { return nil })
		inlet.OnRecv(v, func(t scope.Time, _ []T) error { v.NotifyAt(t); return nil })
	})
}

func settle(sim *api.Simulation) {
	for running := true; running; {
		running = sim.Step()
	}
}

// FuzzFrame requires that a frame is either refused or safe to act on.
func FuzzFrame(f *testing.F) {
	sim := api.NewSimulation(1)
	simulationOf(sim).tamper = func(l *link) { f.Add(*l.frames.At(0)) }
	talker(f, sim, 0)
	talker(f, sim, 1)
	settle(sim)
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, frame []byte) {
		sim := api.NewSimulation(1)
		p := talker(t, sim, 1)
		refusal := p.network.Frame(0, mesh.Data, frame)
		if settle(sim); p.Err() != nil {
			t.Errorf("the frame gave %v, and then %v", refusal, p.Err())
		}
		p.Stop(errEnded)
		settle(sim)
	})
}
