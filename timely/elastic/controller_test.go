package elastic

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// plant stands for a computation, a second at a time. Its latency is not the model's
// but a formula of its own, with noise, and it has a backlog when it is overloaded.
type plant struct {
	policy    policy
	random    *rand.Rand
	workers   int
	now       time.Time
	backlog   float64 // seconds
	slowdown  float64
	latency   time.Duration
	status    string
	decisions []Decision
}

func newPlant(t *testing.T, workers int, target Target) *plant {
	target, err := target.withDefaults(1)
	if err != nil {
		t.Fatal(err)
	}
	return &plant{policy: policy{target: target}, random: rand.New(rand.NewPCG(3, 4)), workers: workers, now: time.Unix(1000, 0), slowdown: 1}
}

// run gives it epochs of 100 ms, with work for so many workers.
func (p *plant) run(seconds int, work float64) {
	for range seconds {
		l := load{epochs: 10, records: 1000 * work * (1 + 0.03*p.random.NormFloat64()), service: 100 * time.Microsecond}
		busy := l.records / 1000 / float64(p.workers)
		p.backlog = max(0, p.backlog+1-1/busy)
		p.latency = duration(p.backlog + p.slowdown*0.1*(busy+l.records/1000*float64(p.workers-1)/float64(p.workers*p.workers))*(1+0.05*p.random.NormFloat64()))
		s := l.stats(p.workers, p.latency)
		p.now = p.now.Add(time.Second)
		s.Started, s.Taken, s.Epochs.Waiting = p.now.Add(-s.Elapsed()), p.now, duration(p.backlog)
		var d *Decision
		if p.status, d = p.policy.check(s); d != nil {
			p.decisions, p.workers = append(p.decisions, *d), d.To
		}
	}
}

func TestPolicyFollowsASurgeWithoutFlapping(t *testing.T) {
	const target = 150 * ms
	p := newPlant(t, 2, Target{Latency: target, MaxWorkers: 16, ShrinkAfter: 5 * time.Second})
	if p.run(8, 1.2); len(p.decisions) > 0 {
		t.Fatalf("a load that suits gave %v", p.decisions)
	}
	if p.run(14, 4.8); p.workers < 6 || p.workers > 12 || p.latency > target || len(p.decisions) > 2 {
		t.Fatalf("after the rise, %v: %v", p.latency, p.decisions)
	}
	if d := p.decisions[0]; d.Shares["light"] == 0 || d.Shares["work"] != 0 || !strings.Contains(d.String(), `"light" on `) {
		t.Errorf("the shares are wrong in %v", d)
	}
	high, before := p.workers, len(p.decisions)
	if p.run(4, 1.2); p.workers != high {
		t.Fatalf("it shrank too soon: %v", p.decisions)
	}
	if p.run(10, 1.2); p.workers > 3 || p.latency > target || len(p.decisions) > before+2 {
		t.Fatalf("after the fall, %v: %v", p.latency, p.decisions)
	}
	before = len(p.decisions)
	if p.run(12, 1.2); len(p.decisions) > before {
		t.Errorf("a steady load gave %v", p.decisions[before:])
	}
}

func TestPolicyIgnoresOneSlowCheck(t *testing.T) {
	p := newPlant(t, 2, Target{Latency: 150 * ms, MaxWorkers: 16})
	for range 3 {
		p.run(1, 1.9)
		p.run(1, 1.2)
	}
	if len(p.decisions) > 0 {
		t.Error(p.decisions)
	}
}

func TestPolicyLearnsThatTheModelIsOff(t *testing.T) {
	p := newPlant(t, 2, Target{Latency: 150 * ms, MaxWorkers: 16, ShrinkAfter: 3 * time.Second})
	p.slowdown = 2.5
	if p.run(15, 1.2); p.latency > 150*ms || len(p.decisions) > 2 || p.decisions[len(p.decisions)-1].Predicted < p.latency*3/4 {
		t.Errorf("%v after %v", p.latency, p.decisions)
	}
}

func TestPolicyKeepsToItsBounds(t *testing.T) {
	p := newPlant(t, 1, Target{Latency: 150 * ms, MinWorkers: 2, MaxWorkers: 4, ShrinkAfter: time.Second})
	if p.run(4, 0.1); p.workers != 2 || len(p.decisions) != 1 {
		t.Error(p.decisions)
	}
	if p.run(4, 9); p.workers != 4 || !strings.Contains(p.status, "no more workers are allowed") {
		t.Error(p.status, p.decisions)
	}
}

func TestTargetsThatMakeNoSense(t *testing.T) {
	for _, target := range []Target{
		{}, {Latency: ms, Quantile: 99}, {Latency: ms, Quantile: math.NaN()}, {Latency: ms, MinWorkers: 3, MaxWorkers: 2},
		{Latency: ms, MaxWorkers: 129}, {Latency: ms, Every: -1},
	} {
		if _, err := target.withDefaults(2); err == nil {
			t.Errorf("%+v was accepted", target)
		}
	}
}

// totals starts a computation that gives each key's running total.
func totals(ctx context.Context, config timely.Config, declared bool) (*timely.Computation, *timely.Input[int], *timely.Result[int]) {
	g := timely.NewGraph()
	input, keys := timely.NewInput[int](g, "keys")
	result := timely.Collect(timely.Unary(keys, "total", exchange.ByValue[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		if !declared {
			return func(timely.Time, []int) error { return nil }
		}
		sums := scope.NewKeyed[int, int](v, "sums")
		return func(_ timely.Time, batch []int) error {
			for _, key := range batch {
				sum, _ := sums.Put(key)
				*sum += key
				out.Send(*sum)
			}
			return nil
		}
	}))
	run, err := timely.Start(ctx, g, config)
	if err != nil {
		panic(err)
	}
	return run, input, result
}

func TestControllerRescalesARealComputation(t *testing.T) {
	for _, declared := range []bool{true, false} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		run, input, result := totals(ctx, timely.Config{Workers: 4}, declared)
		defer run.Close()
		controller, err := Start(ctx, run, Target{Latency: time.Hour, MaxWorkers: 4, Every: 5 * ms, ShrinkAfter: 20 * ms})
		if err != nil {
			t.Fatal(err)
		}
		defer controller.Close()
		for n, more := 1, 5; more > 0; n++ {
			err := input.Send(ctx, 1, 2, 3)
			got, failure := result.At(ctx, run.Advance())
			if slices.Sort(got); errors.Join(err, failure) != nil || declared && !slices.Equal(got, []int{n, 2 * n, 3 * n}) {
				t.Fatal(n, got, err, failure, controller.Status())
			}
			if time.Sleep(ms); len(controller.Decisions()) > 0 {
				more--
			}
		}
		d := controller.Decisions()[0]
		if shrank := run.Shape().Workers < 4; d.From != 4 || shrank != declared || (d.Err == nil) != declared {
			t.Errorf("with declared state %v, %d workers after: %v", declared, run.Shape().Workers, d)
		}
	}
}

func TestControllerRescalesEveryProcess(t *testing.T) {
	for _, c := range []struct {
		store       checkpoint.Store
		controlling int
	}{{nil, 0}, {nil, 1}, {checkpoint.Memory(), 1}} {
		ctx := testkit.Bounded(t)
		configs := testkit.Loopback(t, 2, timely.Config{Workers: 3, Checkpoints: timely.Checkpoints{Store: c.store}})
		var runs [2]*timely.Computation
		var inputs [2]*timely.Input[int]
		var results [2]*timely.Result[int]
		testkit.Together(t, 2, func(i int) error {
			runs[i], inputs[i], results[i] = totals(ctx, configs[i], true)
			t.Cleanup(func() { runs[i].Close() })
			return nil
		})
		controller, err := Start(ctx, runs[c.controlling], Target{Latency: time.Hour, MaxWorkers: 3, Every: 5 * ms, ShrinkAfter: 20 * ms})
		testkit.Check(t, err)
		defer controller.Close()
		for n, more := 1, 5; more > 0; n++ {
			testkit.Check(t, errors.Join(inputs[0].Send(ctx, 1, 2), inputs[1].Send(ctx, 3)))
			runs[1].Advance()
			got, err := results[0].At(ctx, runs[0].Advance())
			if slices.Sort(got); err != nil || !slices.Equal(got, []int{n, 2 * n, 3 * n}) {
				t.Fatal(c, n, got, err, controller.Status())
			}
			// On a busy machine the workers seem busy, and go one at a time.
			if time.Sleep(ms); slices.ContainsFunc(controller.Decisions(), func(d Decision) bool { return d.To == 1 }) {
				more--
			}
		}
		controller.Close()
		if d := controller.Decisions()[0]; d.From != 3 || d.To >= 3 || d.Err != nil || runs[0].Shape().Workers != 1 || runs[1].Shape().Workers != 1 {
			t.Errorf("%v: shapes %v and %v after: %v", c, runs[0].Shape(), runs[1].Shape(), d)
		}
		testkit.Together(t, 2, func(i int) error { return runs[i].Finish(ctx) })
	}
}

func ExampleStart() {
	ctx := context.Background()
	run, _, _ := totals(ctx, timely.Config{Workers: 1}, true)
	defer run.Close()

	controller, err := Start(ctx, run, Target{Latency: 100 * time.Millisecond, MaxWorkers: 8})
	if err != nil {
		panic(err)
	}
	defer controller.Close()
	fmt.Println(controller.Status())
	// Output: waiting for 20 epochs to measure
}
