package timely_test

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

// pipeline is a running graph with one input, some stages and a probe.
type pipeline struct {
	*timely.Computation
	in    *timely.Input[int]
	probe *timely.Probe
	ctx   context.Context
}

func startPipeline(t testing.TB, config timely.Config, stages func(numbers) numbers) pipeline {
	g := timely.NewGraph()
	in, stream := timely.NewInput[int](g, "in")
	probe := timely.NewProbe(stages(stream))
	return pipeline{start(t, g, config), in, probe, bounded(t)}
}

// send sends epochs of one record each, and waits for the last.
func (p pipeline) send(t testing.TB, epochs int) {
	for i := range epochs {
		if err := p.in.Send(p.ctx, i); err != nil {
			t.Fatal(err)
		}
		p.Advance()
	}
	if err := p.probe.Wait(p.ctx, p.Epoch()-1); err != nil {
		t.Fatal(err)
	}
}

func chain(stages int) func(numbers) numbers {
	return func(s numbers) numbers {
		for i := range stages {
			if i%10 == 0 {
				s = timely.Distinct(s)
			} else {
				s = timely.Map(s, func(n int) int { return n + 1 })
			}
		}
		return s
	}
}

func allocated(f func()) (objects, bytes float64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)
}

func TestIdleWorkersPark(t *testing.T) {
	p := startPipeline(t, timely.Config{Workers: 8}, chain(1))
	for range 500 {
		p.send(t, 1)
	}
	stacks := make([]byte, 1<<20)
	for still := 0; still < 5; time.Sleep(2 * time.Millisecond) {
		parked := 0
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, "[chan receive") && strings.Contains(stack, "engine.(*worker).idle") {
				parked++
			}
		}
		if still++; parked < 8 {
			still = 0
		}
		if p.ctx.Err() != nil {
			t.Fatalf("%d of 8 workers are parked", parked)
		}
	}
}

// With one core, what extra workers cost is the steps that they take.
func TestTinyEpochsDoNotWakeWorkersWithNothingToDo(t *testing.T) {
	steps := func(workers int) (steps int) {
		config := simulate(workers)
		p := startPipeline(t, config, func(s numbers) numbers { return timely.Exchange(s, exchange.ByValue[int]()) })
		for i := range 5000 {
			check(t, p.in.Send(p.ctx, i))
			p.Advance()
			steps += settle(config)
		}
		return steps
	}
	one, eight := steps(1), steps(8)
	if t.Logf("%d steps on 1 worker, %d on 8", one, eight); eight > 5*one {
		t.Error("every worker seems to take part in every epoch")
	}
}

func TestWorkGrowsLinearly(t *testing.T) {
	for name, c := range map[string]struct{ small, large [2]int }{
		"in epochs": {[2]int{2000, 1}, [2]int{20_000, 1}},
		"in stages": {[2]int{3, 100}, [2]int{3, 10_000}},
	} {
		t.Run(name, func(t *testing.T) {
			work := func(size [2]int) (steps, bytes float64) {
				epochs, stages := size[0], size[1]
				_, bytes = allocated(func() {
					config := simulate(2)
					config.BatchBytes = 256
					p := startPipeline(t, config, chain(stages))
					for i := range epochs {
						check(t, p.in.Send(p.ctx, i))
						p.Advance()
					}
					if steps = float64(settle(config)); p.probe.Oldest() != uint64(epochs) {
						t.Fatal(p.Stall())
					}
				})
				return steps / float64(epochs*stages), bytes / float64(epochs*stages)
			}
			smallSteps, smallBytes := work(c.small)
			steps, bytes := work(c.large)
			t.Logf("for each epoch and stage: %.2f steps and %.0f bytes, then %.2f and %.0f", smallSteps, smallBytes, steps, bytes)
			if steps > 2*smallSteps || bytes > 2*smallBytes {
				t.Error("the work grew faster than the job")
			}
		})
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector allocates")
	}
	const units = 10_000
	jobs := map[string]func(g *timely.Graph, n int){
		"for each batch of records": func(g *timely.Graph, n int) {
			s := timely.Filter(timely.Map(countTo(g, 128*n), func(n int) int { return n % 1000 }), func(n int) bool { return n > 0 })
			timely.NewProbe(timely.Count(timely.Exchange(s, exchange.ByValue[int]())))
		},
		"for each iteration": func(g *timely.Graph, n int) {
			l := loop.New(g.Root(), "loop")
			x := loop.NewVariable(l, countTo(g, 20))
			x.Set(timely.Distinct(timely.Map(x.Stream(), func(n int) int { return n + 1 })))
			loop.Until(l, x.Stream(), func(rounds int, _ []int) bool { return rounds == n/4 })
		},
	}
	for name, job := range jobs {
		t.Run(name, func(t *testing.T) {
			// Between processes, yamux allocates a few bytes for each write and read.
			for _, l := range []layout{{1, 1}, {1, 3}} {
				run := func(n int) float64 {
					objects, _ := allocated(func() {
						l.run(t, func(ctx context.Context, config timely.Config) error {
							g := timely.NewGraph()
							job(g, n)
							config.BatchBytes, config.QueueBytes = 1<<10, 16<<10
							return timely.Run(ctx, g, config)
						})
					})
					return objects
				}
				short := run(units / 10)
				// Start-up varies by some dozens of objects, with the schedule.
				if extra := run(units+units/10) - short; extra > units/20 {
					t.Errorf("on %v, a job 11 times as long allocated %.0f more objects", l, extra)
				}
			}
		})
	}
}

func BenchmarkTinyEpochsOnOneCore(b *testing.B) {
	for _, workers := range []int{1, 8} {
		b.Run(fmt.Sprint(workers, " workers"), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			p := startPipeline(b, timely.Config{Workers: workers}, func(s numbers) numbers { return timely.Exchange(s, exchange.ByValue[int]()) })
			for i := 0; b.Loop(); i++ {
				if err := p.in.Send(p.ctx, i); err != nil {
					b.Fatal(err)
				}
				if err := p.probe.Wait(p.ctx, p.Advance()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkEpochsSentWithoutWaiting(b *testing.B) {
	for _, epochs := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(epochs), func(b *testing.B) {
			p := startPipeline(b, timely.Config{Workers: 2}, chain(1))
			for b.Loop() {
				p.send(b, epochs)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*epochs), "ns/epoch")
		})
	}
}

func BenchmarkStages(b *testing.B) {
	for _, stages := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(stages), func(b *testing.B) {
			for b.Loop() {
				p := startPipeline(b, timely.Config{Workers: 2}, chain(stages))
				p.send(b, 10)
				check(b, p.Finish(p.ctx))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*stages), "ns/stage")
		})
	}
}
