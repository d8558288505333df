package loop_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type numbers = timely.Stream[int]

// run sends the epochs through build without waiting, and returns their results, sorted.
func run(ctx context.Context, configs []timely.Config, epochs [][]int, build func(numbers) numbers) ([][]int, error) {
	results := make([][]int, len(epochs))
	var all []*timely.Computation
	var errs []error
	for process, config := range configs {
		g := timely.NewGraph()
		in, stream := timely.NewInput[int](g, "in")
		timely.Subscribe(build(stream), func(epoch uint64, records []int) error {
			results[epoch] = slices.Sorted(slices.Values(records))
			return nil
		})
		c, err := timely.Start(ctx, g, config)
		if err != nil {
			return nil, err
		}
		defer c.Close()
		for _, records := range epochs {
			errs = append(errs, in.Send(ctx, records[len(records)*process/len(configs):len(records)*(process+1)/len(configs)]...))
			c.Advance()
		}
		in.Close()
		all = append(all, c)
	}
	for _, c := range all {
		errs = append(errs, c.Wait(ctx))
	}
	return results, errors.Join(errs...)
}

// verify compares build with sequential code, on real workers and simulated clusters.
func verify(t *testing.T, build func(numbers) numbers, oracle func([]int) []int) {
	t.Helper()
	clusters := [][]timely.Config{{{Workers: 1}}, {{Workers: 3, BatchBytes: 64}}}
	for seed := range uint64(4) {
		config := timely.Config{Workers: 2, BatchBytes: 32, QueueBytes: 1, Simulation: worker.NewSimulation(seed)}
		config.Cluster.Hosts = make([]string, 2)
		second := config
		second.Cluster.Process = 1
		clusters = append(clusters, []timely.Config{config, second})
	}
	random, epochs := rand.New(rand.NewPCG(1, 2)), make([][]int, 10)
	for epoch, size := range []int{40, 1, 0, 25, 2, 60, 0, 0, 7, 30} {
		for range size {
			epochs[epoch] = append(epochs[epoch], 1+random.IntN(100))
		}
	}
	for i, configs := range clusters {
		results, err := run(t.Context(), configs, epochs, build)
		if err != nil {
			t.Fatalf("cluster %d: %v", i, err)
		}
		for epoch, got := range results {
			if want := slices.Sorted(slices.Values(oracle(slices.Clone(epochs[epoch])))); !slices.Equal(got, want) {
				t.Fatalf("cluster %d, epoch %d: got %v, want %v", i, epoch, got, want)
			}
		}
	}
}

func each(f func(int) int) func([]int) []int {
	return func(records []int) []int {
		for i, n := range records {
			records[i] = f(n)
		}
		return records
	}
}

// timed replaces each record with a function of it and its time.
func timed(in numbers, f func(timely.Time, int) int) numbers {
	return timely.Unary(in, "timed", exchange.ByValue[int](), func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		return func(t timely.Time, batch []int) error {
			for _, n := range batch {
				out.Send(f(t, n))
			}
			return nil
		}
	})
}

func none(s numbers) numbers { return timely.Filter(s, func(int) bool { return false }) }

func TestDirectlyNestedEmptyLoopsPassEverything(t *testing.T) {
	verify(t, func(in numbers) numbers {
		outer := loop.New(in.Scope(), "outer")
		middle := loop.New(outer.Scope(), "middle")
		inner := loop.New(middle.Scope(), "inner")
		return loop.Leave(outer, loop.Leave(middle, loop.Leave(inner, loop.Enter(inner, in))))
	}, slices.Clone)

	var nest func(numbers) numbers
	nest = func(in numbers) numbers {
		if in.Scope().Depth() == 4 {
			return in
		}
		return loop.Iterate(in, "empty", func(_ *loop.Context, s numbers) (_, _ numbers) { return none(s), nest(s) })
	}
	verify(t, nest, slices.Clone)
}

func collatz(n int) int {
	if n%2 == 0 {
		return n / 2
	}
	return 3*n + 1
}

func TestIterateCountsEachRecordsRounds(t *testing.T) {
	verify(t, func(in numbers) numbers {
		return loop.Iterate(in, "collatz", func(_ *loop.Context, s numbers) (_, _ numbers) {
			parts := timely.Branch(s, 2, func(n int) int { return min(n-1, 1) })
			return timed(parts[1], func(_ timely.Time, n int) int { return collatz(n) }),
				timed(parts[0], func(t timely.Time, _ int) int { return t.Iteration() })
		})
	}, each(func(n int) (steps int) {
		for ; n != 1; n = collatz(n) {
			steps++
		}
		return steps
	}))
}

func TestEnterAtDelaysEachRecord(t *testing.T) {
	verify(t, func(in numbers) numbers {
		l := loop.New(in.Scope(), "loop")
		entered := loop.EnterAt(l, in, func(n int) int { return n * n })
		return loop.Leave(l, timed(entered, func(t timely.Time, n int) int { return t.Iteration() + n }))
	}, each(func(n int) int { return n*n + n }))
}

func TestNestedVariablesRunTheirRounds(t *testing.T) {
	step := func(outer, inner, n int) int { return (3*n + 10*outer + inner) % 1009 }
	verify(t, func(in numbers) numbers {
		outer := loop.New(in.Scope(), "outer").Rounds(3).Limit(3)
		x := loop.NewVariable(outer, in)
		y := loop.NewVariable(loop.New(outer.Scope(), "inner").Rounds(4), x.Stream())
		y.Set(timed(y.Stream(), func(t timely.Time, n int) int { return step(t.Counter(0), t.Counter(1), n) }))
		x.Set(y.Result())
		return x.Result()
	}, each(func(n int) int {
		for i := range 12 {
			n = step(i/4, i%4, n)
		}
		return n
	}))
}

func TestUntilEndsAllVariablesTogether(t *testing.T) {
	shrink := func(n int) int { return n * 2 / 3 }
	for _, most := range []int{1, 4, 100} {
		verify(t, func(in numbers) numbers {
			l := loop.New(in.Scope(), "loop").Rounds(most)
			falling, rising := loop.NewVariable(l, in), loop.NewVariable(l, in)
			next := timed(falling.Stream(), func(_ timely.Time, n int) int { return shrink(n) })
			falling.Set(next)
			loop.Until(l, next, func(rounds int, all []int) bool { return slices.Max(all) < rounds })
			rising.Set(timely.Map(rising.Stream(), func(n int) int { return n + 1000 }))
			return falling.Result().Concat(rising.Result())
		}, func(falling []int) []int {
			rising := slices.Clone(falling)
			for rounds := 1; rounds <= most && len(falling) > 0; rounds++ {
				each(func(n int) int { return n + 1000 })(rising)
				if slices.Max(each(shrink)(falling)) < rounds {
					break
				}
			}
			return append(falling, rising...)
		})
	}
}

func TestRoundWithNoMeasureIsTheLast(t *testing.T) {
	verify(t, func(in numbers) numbers {
		l := loop.New(in.Scope(), "loop")
		x := loop.NewVariable(l, in)
		x.Set(timely.Map(x.Stream(), func(n int) int { return n + 1 }))
		loop.Until(l, none(x.Stream()), func(int, []int) bool { return false })
		return x.Result()
	}, each(func(n int) int { return n + 1 }))
}

func TestSerialLoopSeesOneEpochAtATime(t *testing.T) {
	verify(t, func(in numbers) numbers {
		return loop.Iterate(in, "halve", func(l *loop.Context, s numbers) (_, _ numbers) {
			l.Serial()
			s = timely.Unary(s, "check", exchange.RoundRobin[int](), func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
				var latest uint64
				return func(t timely.Time, batch []int) error {
					if t.Epoch < latest {
						return fmt.Errorf("%v came after epoch %d", t, latest)
					}
					latest = t.Epoch
					out.Forward(batch)
					return nil
				}
			})
			parts := timely.Branch(s, 2, func(n int) int { return n % 2 })
			return timely.Map(parts[0], collatz), parts[1]
		})
	}, each(func(n int) int { return n / (n & -n) }))
}

func TestLimitIsAnErrorOnlyWhenPassed(t *testing.T) {
	countDown := func(in numbers) numbers {
		return loop.Iterate(in, "down", func(l *loop.Context, s numbers) (_, _ numbers) {
			l.Limit(5)
			return timely.Map(timely.Filter(s, func(n int) bool { return n > 1 }), func(n int) int { return n - 1 }), s
		})
	}
	if got, err := run(t.Context(), []timely.Config{{}}, [][]int{{5}}, countDown); err != nil || len(got[0]) != 5 {
		t.Errorf("five rounds gave %v, %v", got, err)
	}
	_, err := run(t.Context(), []timely.Config{{}}, [][]int{{6}}, countDown)
	if want := `loop "down" has not ended after its limit of 5 rounds`; !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("six rounds gave %v", err)
	}
}

// sum gives the total of each time's records.
func sum(in numbers) numbers {
	keyed := timely.Map(in, func(n int) timely.Pair[bool, int] { return timely.Pair[bool, int]{Value: n} })
	return timely.GroupBy(keyed, func(_ bool, all []int, emit func(int)) { emit(total(all)) })
}

func total(all []int) (sum int) {
	for _, n := range all {
		sum += n
	}
	return sum
}

func TestConstantIsInEachRoundThatRuns(t *testing.T) {
	verify(t, func(in numbers) numbers {
		return loop.Iterate(in, "halve", func(l *loop.Context, s numbers) (_, _ numbers) {
			edited := timely.Unary(loop.Constant(l, in), "edit", exchange.Pipeline[int](), func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
				return func(_ timely.Time, batch []int) error {
					out.SendAll(batch)
					clear(batch)
					return nil
				}
			})
			return timely.Map(timely.Filter(s, func(n int) bool { return n > 1 }), func(n int) int { return n / 2 }), sum(edited)
		})
	}, func(records []int) (sums []int) {
		for most := slices.Max(append(records, 0)); most > 0; most /= 2 {
			sums = append(sums, total(records))
		}
		return sums
	})
}

func TestConstantMeetsRecordsThatEnterLate(t *testing.T) {
	verify(t, func(in numbers) numbers {
		l := loop.New(in.Scope(), "late")
		totals := loop.Constant(l, sum(in))
		late := loop.EnterAt(l, in, func(n int) int { return n % 4 * 10 })
		return loop.Leave(l, timely.Cross(late, totals, func(n, sum int) int { return n + sum }))
	}, func(records []int) []int {
		sum := total(records)
		return each(func(n int) int { return n + sum })(records)
	})
}

func TestConstantsNest(t *testing.T) {
	step := func(n, sum int) int { return (3*n + sum) % 1009 }
	verify(t, func(in numbers) numbers {
		outer := loop.New(in.Scope(), "outer").Rounds(3)
		inner := loop.New(outer.Scope(), "inner").Rounds(4)
		totals := loop.Constant(inner, loop.Constant(outer, sum(in))) // before any feedback
		x := loop.NewVariable(outer, in)
		y := loop.NewVariable(inner, x.Stream())
		y.Set(timely.Cross(y.Stream(), totals, step))
		x.Set(y.Result())
		return x.Result()
	}, func(records []int) []int {
		sum := total(records)
		for range 12 {
			each(func(n int) int { return step(n, sum) })(records)
		}
		return records
	})
}

func TestLoopThatNeverEndsIsAnError(t *testing.T) {
	for _, c := range []struct {
		limit int
		want  string
	}{{0, "limit of 16777216 rounds"}, {loop.DefaultLimit + 5, "limit of 16777221 rounds"}} {
		_, err := run(t.Context(), []timely.Config{{}}, [][]int{{1}}, func(in numbers) numbers {
			l := loop.New(in.Scope(), "spin")
			if c.limit > 0 {
				l.Limit(c.limit)
			}
			f := loop.NewFeedback[int](l)
			f.Connect(f.Stream().Concat(loop.EnterAt(l, in, func(int) int { return loop.DefaultLimit - 10 })))
			return in
		})
		if !strings.Contains(fmt.Sprint(err), `loop "spin" has not ended after its `+c.want) {
			t.Errorf("with the limit %d: %v", c.limit, err)
		}
	}
}

// here returns the file and line of its caller.
func here[T any](T) string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("loop_test.go:%d", line)
}

func TestMistakesAreRefusedWithTheirFileAndLine(t *testing.T) {
	for want, build := range map[string]func(numbers, *loop.Context) (site string){
		`feedback "l/feedback" is never connected`: func(_ numbers, l *loop.Context) string { return here(loop.NewFeedback[int](l)) },
		`stage "concat" is in the top level but reads stage "enter"`: func(in numbers, l *loop.Context) string {
			return here(in.Concat(loop.Enter(l, in)))
		},
		`stage "l/concat" is in loop "l" but reads input "in"`: func(in numbers, l *loop.Context) string {
			return here(loop.Enter(l, in).Concat(in))
		},
		`stage "m/leave" is in loop "m" but reads`: func(in numbers, l *loop.Context) string {
			return here(loop.Leave(loop.New(in.Scope(), "m"), loop.Enter(l, in)))
		},
		`a cycle passes no feedback of the loop that it is in`: func(in numbers, l *loop.Context) string {
			return here(loop.Enter(l, in).Concat(loop.Enter(l, loop.Leave(l, loop.Enter(l, in)))))
		},
		`is connected twice`: func(in numbers, l *loop.Context) string {
			f := loop.NewFeedback[int](l)
			f.Connect(loop.Enter(l, in))
			return here(func() bool { f.Connect(f.Stream()); return true }())
		},
		`nests 5 deep`: func(_ numbers, l *loop.Context) string {
			for range 3 {
				l = loop.New(l.Scope(), "inner")
			}
			return here(loop.New(l.Scope(), "fifth"))
		},
		`must first be one of each loop around`: func(in numbers, l *loop.Context) string {
			return here(loop.Constant(loop.New(l.Scope(), "inner"), in))
		},
		`first round only: bring it in with loop.Constant`: func(in numbers, l *loop.Context) string {
			x := loop.NewVariable(l.Rounds(2), in)
			return here(func() bool { x.Set(timely.Cross(x.Stream(), loop.Enter(l, in), cmp.Compare[int])); return true }())
		},
		`Join works on each round`: func(in numbers, l *loop.Context) string {
			x, entered := loop.NewVariable(l.Rounds(2), in), loop.Enter(l, in)
			counts := timely.Count(timely.Distinct(timely.Map(entered, func(n int) int { return n / 2 })).Concat(entered))
			going, key := timely.Count(x.Stream()), func(n int, _, _ int64) int { return n }
			return here(func() bool { x.Set(timely.Join(counts, going, key)); return true }())
		},
		`0 rounds is outside`: func(_ numbers, l *loop.Context) string { return here(l.Rounds(0)) },
		`neither Rounds nor Until`: func(in numbers, l *loop.Context) string {
			return here(func() bool { x := loop.NewVariable(l, in); x.Set(x.Stream()); return true }())
		},
	} {
		g := timely.NewGraph()
		_, in := timely.NewInput[int](g, "in")
		site := build(in, loop.New(g.Root(), "l"))
		if err := fmt.Sprint(timely.Run(t.Context(), g, timely.Config{})); !strings.Contains(err, want) || !strings.Contains(err, site) {
			t.Errorf("got %q, want %q at %s", err, want, site)
		}
	}
}

func TestCoGroupMayMergeWhatEntersWithWhatComesRound(t *testing.T) {
	keyed := func(s numbers) timely.Stream[timely.Pair[int, int]] {
		return timely.Map(s, func(n int) timely.Pair[int, int] { return timely.Pair[int, int]{Value: n} })
	}
	verify(t, func(in numbers) numbers {
		l := loop.New(in.Scope(), "halve")
		back := loop.NewFeedback[int](l)
		halves := timely.CoGroup(keyed(loop.Enter(l, in)), keyed(back.Stream()), func(_ int, first, later []int, emit func(int)) {
			if half := (total(first) + total(later)) / 2; half > 0 {
				emit(half)
			}
		})
		back.Connect(halves)
		return loop.Leave(l, halves)
	}, func(records []int) (halves []int) {
		for n := total(records) / 2; n > 0; n /= 2 {
			halves = append(halves, n)
		}
		return halves
	})
}
