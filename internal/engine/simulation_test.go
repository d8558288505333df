package engine_test

import (
	"context"
	"flag"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/engine"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
	"go.uber.org/goleak"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the random graphs")
	seeds     = flag.Uint64("seeds", 100, "how many random graphs to run")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// maxSteps is far more than any trial needs.
const maxSteps = 2_000_000

// trial is one random graph under one schedule, both decided by a seed.
type trial struct {
	oracle
	seed               uint64
	sim                *worker.Simulation
	dice               *rand.Rand
	processes, workers int

	vertices      []*node
	budget        int // of tokens that nodes may still send
	minted        uint32
	unended       int // vertices not yet told of the last epoch
	notifications int
	trace         hash.Hash64
}

func newTrial(seed uint64) *trial {
	dice := rand.New(rand.NewPCG(seed, 1))
	return &trial{
		oracle: oracle{outstanding: map[work]int{}, expected: map[delivery]int{}},
		seed:   seed, sim: worker.NewSimulation(seed), dice: dice, trace: fnv.New64(),
		processes: 1 + dice.IntN(3), workers: 1 + dice.IntN(3), budget: 1000,
	}
}

func (r *trial) note(event ...any) { fmt.Fprintln(r.trace, event...) }

func (r *trial) mint(n int) (tokens []token) {
	for range n {
		r.minted++
		tokens = append(tokens, token{r.minted, int32(1 + r.dice.IntN(12))})
	}
	return tokens
}

func simulated(sim *worker.Simulation, process, processes, workers int) timely.Config {
	return timely.Config{
		Workers: workers, Simulation: sim,
		Cluster: exchange.Cluster{Hosts: make([]string, processes), Process: process},
	}
}

// host is the program of one process.
type host struct {
	*timely.Computation
	inputs []*timely.Input[token]
	closed []bool
}

func (r *trial) run(t *testing.T) {
	batchBytes, queueBytes := pick(r.dice, []int{8, 32, 256}), pick(r.dice, []int{1, 1, 1 << 12})
	var hosts []host
	for process := range r.processes {
		b := builder{trial: r, random: rand.New(rand.NewPCG(r.seed, 2))}
		var g *timely.Graph
		g, r.edges = b.build()
		config := simulated(r.sim, process, r.processes, r.workers)
		config.BatchBytes, config.QueueBytes = batchBytes, queueBytes
		c, err := timely.Start(t.Context(), g, config)
		if err != nil {
			t.Fatalf("seed %d: %v", r.seed, err)
		}
		defer c.Close()
		hosts = append(hosts, host{c, b.inputs, make([]bool, len(b.inputs))})
		for node := range b.inputs {
			r.right(node, stamp{}, 1)
		}
	}
	for range 12 * r.processes {
		r.feed(t, pick(r.dice, hosts))
		if r.dice.IntN(12) > 0 {
			r.step(r.dice.IntN(40))
		} else if r.step(maxSteps) {
			r.checkRest()
		}
	}
	for _, h := range hosts {
		for node := range h.inputs {
			r.closeInput(h, node)
		}
	}
	if !r.step(maxSteps) {
		r.faultf("it never comes to rest")
	}
	r.checkEnd(hosts)
}

// step reports whether the simulation came to rest.
func (r *trial) step(steps int) bool {
	for range steps {
		if !r.sim.Step() {
			return true
		}
	}
	return false
}

func (r *trial) feed(t *testing.T, h host) {
	node, now := r.dice.IntN(len(h.inputs)), stamp{epoch: h.Epoch()}
	switch choice := r.dice.IntN(20); {
	case choice == 0:
		r.closeInput(h, node)
	case choice < 9:
		for node, closed := range h.closed {
			if !closed {
				r.right(node, now, -1)
				r.right(node, stamp{epoch: now.epoch + 1}, 1)
			}
		}
		h.Advance()
	case !h.closed[node]:
		tokens := r.mint(1 + r.dice.IntN(pick(r.dice, []int{2, 4, 40})))
		for _, token := range tokens {
			r.sent(node, 0, now, token.ID)
		}
		if err := h.inputs[node].Send(t.Context(), tokens...); err != nil {
			r.faultf("%v", err)
		}
	}
}

func (r *trial) closeInput(h host, node int) {
	if !h.closed[node] {
		h.closed[node] = true
		r.right(node, stamp{epoch: h.Epoch()}, -1)
		h.inputs[node].Close()
	}
}

// checkRest requires that whatever has not been notified could not be.
func (r *trial) checkRest() {
	for _, n := range r.vertices {
		for t := range n.asked {
			if least, ok := r.earliest(n.id, t.Epoch); !ok || stampOf(t).loopsBefore(least) {
				r.faultf("node %d on worker %d was never notified of %v", n.id, n.vertex.Worker(), t)
			}
		}
	}
}

func (r *trial) checkEnd(hosts []host) {
	r.checkRest()
	if len(r.outstanding) > 0 || r.unended > 0 {
		r.faultf("%d vertices never saw the end, and this work was never done: %v", r.unended, r.outstanding)
	}
	over, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	for process, h := range hosts {
		if err := h.Wait(over); err != nil {
			r.faultf("process %d: %v", process, err)
		}
	}
}

func TestRandomLoopsAreSafeAndLive(t *testing.T) {
	notifications, failures := 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < 3; seed++ {
		r := newTrial(seed)
		if r.run(t); len(r.faults) > 0 {
			failures++
			t.Errorf("on %d processes of %d workers; replay with go test ./worker -run RandomLoops -seed %d -seeds 1\n%s",
				r.processes, r.workers, seed, strings.Join(r.faults[:min(5, len(r.faults))], "\n"))
		}
		notifications += r.notifications
	}
	if t.Logf("%d graphs, %d notifications", *seeds, notifications); *seeds >= 100 && notifications < 10*int(*seeds) {
		t.Error("the graphs ask for too few notifications to show anything")
	}
}

func TestSeedReplays(t *testing.T) {
	for seed := range uint64(10) {
		first, second := newTrial(seed), newTrial(seed)
		first.run(t)
		if second.run(t); first.trace.Sum64() != second.trace.Sum64() {
			t.Errorf("seed %d gave two traces", seed)
		}
	}
}

func TestSeedReplaysOperatorsThatUseTables(t *testing.T) {
	trace := func(seed uint64) (seen []timely.Pair[int, int64]) {
		g := timely.NewGraph()
		numbers := timely.Generate(g, "numbers", func(v *timely.Vertex, out *timely.Output[int]) error {
			for i := range 500 {
				out.Send(i * (v.Worker() + 1))
			}
			return nil
		})
		counts := timely.GroupBy(timely.Count(numbers), func(k int, counts []int64, emit func(timely.Pair[int, int64])) {
			emit(timely.Pair[int, int64]{Key: k, Value: counts[0]})
		})
		timely.Inspect(timely.Intersect(counts, counts), func(_ timely.Time, p timely.Pair[int, int64]) { seen = append(seen, p) })
		if err := timely.Run(t.Context(), g, simulated(worker.NewSimulation(seed), 0, 1, 3)); err != nil {
			t.Fatal(err)
		}
		return seen
	}
	first := trace(1)
	if !slices.Equal(first, trace(1)) {
		t.Error("one seed gave two orders")
	}
	if slices.Equal(first, trace(2)) && slices.Equal(first, trace(3)) {
		t.Error("three seeds gave one order")
	}
}

func TestOracleCatchesABrokenProtocol(t *testing.T) {
	type batches = [][]track.Update
	early := func(r *trial) bool { return r.early > 0 }
	for name, c := range map[string]struct {
		change func(*rand.Rand, batches) batches
		caught func(*trial) bool
	}{
		"batches out of order": {func(_ *rand.Rand, b batches) batches { slices.Reverse(b); return b }, early},
		"decrements sent first": {func(_ *rand.Rand, b batches) batches {
			down := slices.DeleteFunc(slices.Clone(b[0]), func(u track.Update) bool { return u.Delta > 0 })
			up := slices.DeleteFunc(slices.Clone(b[0]), func(u track.Update) bool { return u.Delta < 0 })
			if len(down) == 0 || len(up) == 0 {
				return b
			}
			return append(batches{down, up}, b[1:]...)
		}, early},
		"a batch dropped": {func(dice *rand.Rand, b batches) batches {
			if dice.IntN(20) == 0 {
				b[0] = nil
			}
			return b
		}, func(r *trial) bool {
			return slices.ContainsFunc(r.faults, func(f string) bool { return strings.Contains(f, "never notified") })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(2000) {
				r := newTrial(seed)
				engine.TamperWithProgress(r.sim, func(b batches) batches { return c.change(r.dice, b) })
				if r.run(t); c.caught(r) {
					t.Logf("seed %d: %s", seed, r.faults[0])
					return
				}
			}
			t.Error("no seed showed the fault")
		})
	}
}
