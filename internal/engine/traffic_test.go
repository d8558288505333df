package engine_test

import (
	"flag"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/engine"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

var mostProcesses = flag.Int("processes", 16, "the largest cluster to count traffic in")

// traffic runs a graph on simulated processes, and returns the progress frames and
// bytes that one of them sent on average.
func traffic(t *testing.T, processes, workers int, build func(*timely.Graph)) (frames, bytes float64) {
	sim := worker.NewSimulation(1)
	var all []*engine.Job
	for process := range processes {
		g := timely.NewGraph()
		build(g)
		config := simulated(sim, process, processes, workers)
		config.BatchBytes, config.QueueBytes = 1<<10, 16<<10
		job, err := engine.Start(t.Context(), g, config, engine.Hooks{})
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, job)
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
	const rounds = 4
	for name, c := range map[string]struct {
		exchanges     bool
		frames, bytes float64 // to each peer in a round, at most
	}{"barrier": {false, 1, 12}, "all to all": {true, 4, 48}} {
		t.Run(name, func(t *testing.T) {
			for processes := 2; processes <= *mostProcesses; processes *= 2 {
				frames, bytes := traffic(t, processes, 1, lockstep(1+rounds, c.exchanges))
				setUpFrames, setUpBytes := traffic(t, processes, 1, lockstep(1, c.exchanges))
				frames, bytes = (frames-setUpFrames)/rounds, (bytes-setUpBytes)/rounds
				t.Logf("%2d processes: each sends %5.1f frames and %4.0f bytes a round", processes, frames, bytes)
				if peers := float64(processes - 1); frames < peers || frames > c.frames*peers || bytes > c.bytes*peers {
					t.Errorf("want 1 to %v frames and at most %v bytes for each peer", c.frames, c.bytes)
				}
			}
		})
	}
}

func TestWorkersOfAProcessShareOneFrameABarrier(t *testing.T) {
	const rounds = 50
	if frames, _ := traffic(t, 2, 8, lockstep(rounds, false)); frames > rounds*1.2 {
		t.Errorf("%v frames for %d rounds", frames, rounds)
	}
}

// Only the batches still queued when the sources end are reported one by one.
func TestProgressTrafficDoesNotGrowWithRecords(t *testing.T) {
	bytesFor := func(records int) float64 {
		_, bytes := traffic(t, 2, 2, func(g *timely.Graph) {
			timely.NewProbe(timely.Exchange(timely.Source(g, "numbers", func(_ *timely.Vertex, out *timely.Output[int]) timely.Pull {
				sent := 0
				return func(uint64) (timely.Status, error) {
					for range 1000 {
						out.Send(sent)
						sent++
					}
					if sent < records/4 {
						return timely.More, nil
					}
					return timely.Done, nil
				}
			}), exchange.ByValue[int]()))
		})
		return bytes
	}
	few, many := bytesFor(40_000), bytesFor(4_000_000)
	if t.Logf("%v bytes of progress for 40,000 records, %v for 4,000,000", few, many); many > few+500 {
		t.Error("progress grows with the records")
	}
}
