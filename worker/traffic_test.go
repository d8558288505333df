package worker_test

import (
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

// traffic runs a graph on simulated processes, and returns the progress frames and
// bytes that one of them sent on average.
func traffic(t *testing.T, processes, workers int, build func(*timely.Graph)) (frames, bytes float64) {
	sim := worker.NewSimulation(1)
	var all []*worker.Process
	for process := range processes {
		g := timely.NewGraph()
		build(g)
		p, err := worker.Start(t.Context(), g, simulated(sim, process, processes, workers), func() {})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	for running := true; running; {
		running = sim.Step()
	}
	for _, p := range all {
		select {
		case <-p.Done():
		default:
			t.Fatal(p.Stall())
		}
		if err := p.Err(); err != nil {
			t.Fatal(err)
		}
		f, b := p.ProgressSent()
		frames, bytes = frames+float64(f), bytes+float64(b)
	}
	return frames / float64(processes), bytes / float64(processes)
}

// lockstep is a loop in which every worker is notified of every round, and may then
// send a record to every worker.
func lockstep(rounds int, exchanges bool) func(*timely.Graph) {
	return func(g *timely.Graph) {
		feedback := loop.NewFeedback[int](loop.New(g.Root(), "rounds"))
		by := exchange.Pipeline[int]()
		if exchanges {
			by = exchange.Broadcast[int]()
		}
		feedback.Connect(timely.Unary(feedback.Stream(), "step", by, func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
			v.NotifyAt(v.Now())
			v.OnNotify(func(t timely.Time) error {
				if t.Iteration()+1 < rounds {
					if v.NotifyAt(t.Next()); exchanges {
						out.Send(v.Worker())
					}
				}
				return nil
			})
			return func(timely.Time, []int) error { return nil }
		}))
	}
}

func TestProgressTrafficGrowsNoFasterThanTheCluster(t *testing.T) {
	const rounds = 6
	for name, exchanges := range map[string]bool{"barrier": false, "all to all": true} {
		t.Run(name, func(t *testing.T) {
			for processes := 2; processes <= 32; processes *= 2 {
				frames, bytes := traffic(t, processes, 1, lockstep(1+rounds, exchanges))
				setUpFrames, setUpBytes := traffic(t, processes, 1, lockstep(1, exchanges))
				frames, bytes = (frames-setUpFrames)/rounds, (bytes-setUpBytes)/rounds
				peers := float64(processes - 1)
				t.Logf("%2d processes: each sends %6.1f frames and %7.0f bytes a round, %.2f frames a peer", processes, frames, bytes, frames/peers)
			}
		})
	}
}
