package crashtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/worker"
)

var seeds = flag.Int("seeds", 4, "how many schedules each random test tries")

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

func step(sim *worker.Simulation, steps int) {
	for steps > 0 && sim.Step() {
		steps--
	}
}

func randomShape(random *rand.Rand) timely.Shape {
	shape := timely.Shape{Workers: 1 + random.IntN(3), Stages: map[string]int{}}
	for _, stage := range []string{"ledger", "serial/inner/running", "overlapping/inner/exchange"} {
		if random.IntN(3) == 0 {
			shape.Stages[stage] = 1 + random.IntN(3)
		}
	}
	return shape
}

// Every process dies at a random step, and the next run has another size.
func TestCrashesInNestedLoops(t *testing.T) {
	w := workload{epochs: 70, size: 1}
	want, resumed := w.want(), 0
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		store, out := checkpoint.Memory(), new(book)
		for run := 0; !out.finished; run++ {
			sim := worker.NewSimulation(random.Uint64())
			var all []*timely.Computation
			for _, config := range simulated(sim, store, 1+random.IntN(2), 1+random.IntN(3)) {
				all = append(all, start(t, w.graph(out), config))
			}
			if all[0].Epoch() > 0 {
				resumed++
			}
			if run == 6 {
				check(t, all[0].Wait(bounded(t)))
			}
			step(sim, random.IntN(1<<(8+random.IntN(9))))
			check(t, all[0].Close())
			wantPrefix(t, out.String(), want)
		}
		wantText(t, out.String(), want)
	})
	if resumed == 0 {
		t.Error("no run resumed from a checkpoint")
	}
}

// A host is a program that pushes its share of the workload's splits.
type host struct {
	*timely.Computation
	workload
	input  *timely.Input[int]
	config timely.Config
	epoch  int
	split  int
}

func (w workload) host(t testing.TB, config timely.Config, read func(timely.Stream[string])) *host {
	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	read(w.build(numbers))
	c := start(t, g, config)
	return &host{Computation: c, workload: w, input: input, config: config, epoch: int(c.Epoch())}
}

// push sends one more split or ends an epoch, and reports false once there is no more.
func (h *host) push(t testing.TB) bool {
	cluster := h.config.Cluster
	switch {
	case h.epoch >= h.epochs:
		h.input.Close()
		return false
	case h.split == splits:
		h.Advance()
		h.epoch, h.split = h.epoch+1, 0
	default:
		if h.split%cluster.Processes() == cluster.Process {
			check(t, h.input.Send(bounded(t), h.numbers(h.epoch, h.split)...))
		}
		h.split++
	}
	return true
}

// play has the hosts push everything at random speeds, and calls disturb now and then.
func play(t *testing.T, random *rand.Rand, sim *worker.Simulation, hosts []*host, disturb func()) {
	for done := make([]bool, len(hosts)); slices.Contains(done, false); {
		i := random.IntN(len(hosts))
		done[i] = !hosts[i].push(t)
		step(sim, random.IntN(1<<random.IntN(10)))
		if !slices.Contains(done, true) && random.IntN(12*len(hosts)) == 0 {
			disturb()
		}
	}
	for _, h := range hosts {
		check(t, h.Wait(bounded(t)))
	}
}

// rescale asks for a shape from any process, and does not wait: the others may lag.
func rescale(t *testing.T, random *rand.Rand, hosts []*host) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := hosts[random.IntN(len(hosts))].Rescale(ended, randomShape(random)); !errors.Is(err, context.Canceled) {
		check(t, err)
	}
}

// Process 0 survives, and reads results at once. The others come and go.
func TestSurvivorsReplayInputAndRepeatNoResult(t *testing.T) {
	w := workload{epochs: 14, size: 1}
	restarts := 0
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		sim, out := worker.NewSimulation(random.Uint64()), new(book)
		var seen []byte
		read := func(rows timely.Stream[string]) {
			timely.Deliver(rows, "book", &pen{book: out})
			timely.Subscribe(rows, func(epoch uint64, rows []string) error {
				seen = printEpoch(seen, timely.Epoch[string]{Number: epoch, Records: rows})
				return nil
			})
		}
		var hosts []*host
		for _, config := range simulated(sim, checkpoint.Memory(), 2+random.IntN(2), 1+random.IntN(2)) {
			hosts = append(hosts, w.host(t, config, read))
		}
		play(t, random, sim, hosts, func() {
			if random.IntN(3) == 0 || hosts[0].Recovery().Restarts >= 8 {
				rescale(t, random, hosts)
				return
			}
			i := 1 + random.IntN(len(hosts)-1)
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			_ = hosts[i].Suspend(ended) // with no time for a checkpoint, that is a crash
			hosts[i] = w.host(t, hosts[i].config, read)
		})
		restarts += hosts[0].Recovery().Restarts
		wantText(t, string(seen), w.want())
		wantText(t, out.String(), w.want())
	})
	if restarts == 0 {
		t.Error("process 0 never restarted")
	}
}

func TestRescaleWithoutAStore(t *testing.T) {
	w := workload{epochs: 14, size: 1}
	changed := 0
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		sim, out := worker.NewSimulation(random.Uint64()), new(book)
		var hosts []*host
		for _, config := range simulated(sim, nil, 1+random.IntN(3), 2) {
			hosts = append(hosts, w.host(t, config, func(rows timely.Stream[string]) { timely.Deliver(rows, "book", &pen{book: out}) }))
		}
		play(t, random, sim, hosts, func() {
			if rescale(t, random, hosts); hosts[0].Shape().Workers != 2 {
				changed++
			}
		})
		wantText(t, out.String(), w.want())
	})
	if changed == 0 {
		t.Error("the shape never changed")
	}
}

func TestRescaleSources(t *testing.T) {
	w := workload{epochs: 120, size: 1}
	want := w.want()
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		sim, out := worker.NewSimulation(random.Uint64()), new(book)
		var all []*timely.Computation
		for _, config := range simulated(sim, []checkpoint.Store{nil, checkpoint.Memory()}[random.IntN(2)], 1+random.IntN(2), 1) {
			all = append(all, start(t, w.graph(out), config))
		}
		for range 5 {
			step(sim, random.IntN(1<<random.IntN(13)))
			check(t, all[random.IntN(len(all))].Rescale(bounded(t), randomShape(random)))
		}
		for _, c := range all {
			check(t, c.Wait(bounded(t)))
		}
		wantText(t, out.String(), want)
	})
}
