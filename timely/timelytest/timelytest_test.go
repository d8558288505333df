package timelytest_test

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	ints   = collection.Collection[int, int]
	change = collection.Change[int, int]
)

// spy is a test that notes its failure.
type spy struct {
	testing.TB
	failure string
}

func (s *spy) Fatalf(format string, args ...any) {
	s.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func expectFatal(t *testing.T, want string, test func(testing.TB)) {
	t.Helper()
	s := &spy{TB: t}
	var running sync.WaitGroup
	running.Go(func() { test(s) })
	if running.Wait(); !strings.Contains(s.failure, want) {
		t.Errorf("the failure is %q, want one with %q", s.failure, want)
	}
}

func TestCheckIncrementalFailsAtTheFirstWrongEpoch(t *testing.T) {
	// It clamps each change, where Distinct clamps the total.
	clamp := func(c ints) ints {
		return collection.Derived(timely.Map(c.Changes(), func(c change) change {
			c.Weight = max(-1, min(c.Weight, 1))
			return c
		}))
	}
	epochs := [][]change{{{Key: 1, Value: 1, Weight: 2}}, {{Key: 2, Value: 2, Weight: 1}}, {{Key: 1, Value: 1, Weight: -1}}}
	for _, s := range timelytest.Schedules(8) {
		timelytest.CheckIncremental(t, s, collection.Distinct[int, int], epochs...)
		expectFatal(t, s.String()+", epoch 2:", func(tb testing.TB) { timelytest.CheckIncremental(tb, s, clamp, epochs...) })
	}
}

func TestCheckIncrementalFailsOnAResultThatDependsOnTheWorkers(t *testing.T) {
	byWorker := func(c ints) ints {
		return collection.Derived(timely.Unary(c.Stream(), "worker", exchange.Pipeline[change](), func(v *timely.Vertex, out *timely.Output[change]) timely.Recv[change] {
			return func(_ timely.Time, batch []change) error {
				for _, c := range batch {
					out.Send(change{Key: c.Key, Value: v.Workers(), Weight: c.Weight})
				}
				return nil
			}
		}))
	}
	expectFatal(t, "epoch 0:", func(tb testing.TB) {
		timelytest.CheckIncremental(tb, timelytest.Schedule{Workers: 2}, byWorker, []change{{Key: 1, Value: 1, Weight: 1}})
	})
}

func TestContentsAddsUpEvenNaN(t *testing.T) {
	type reading = collection.Change[string, float64]
	nan := []reading{{Key: "", Value: math.NaN(), Weight: 1}}
	got := timelytest.Contents(t, timelytest.Schedule{}, collection.Collection[string, float64].Consolidate,
		nan, nan, nil, []reading{{Key: "", Value: math.NaN(), Weight: -2}, {Key: "a", Value: 1, Weight: -1}, {Key: "b", Value: 1, Weight: 0}})
	if want := "[[{ NaN 1}] [{ NaN 2}] [{ NaN 2}] [{a 1 -1}]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRunSortsEachEpochAndLeavesTheScriptAlone(t *testing.T) {
	for _, s := range timelytest.Schedules(16) {
		script := [][][]int{{{3}, {1}, {2}}, nil, {{5}}}
		got := timelytest.Run(t, s, func(in timely.Stream[[]int]) timely.Stream[int] {
			return timely.Map(in, func(n []int) int { n[0] *= 10; return n[0] })
		}, script...)
		if !slices.EqualFunc(got, [][]int{{10, 20, 30}, nil, {50}}, slices.Equal) || script[0][0][0] != 3 {
			t.Errorf("%v: got %v from %v", s, got, script)
		}
	}
}

func TestRunFailsWithTheSeedAndTheCause(t *testing.T) {
	s := timelytest.Seeded(5)
	for _, want := range []string{s.String(), "no such record"} {
		expectFatal(t, want, func(tb testing.TB) {
			timelytest.Run(tb, s, func(in timely.Stream[int]) timely.Stream[int] {
				return timely.Map(in, func(int) int { panic("no such record") })
			}, []int{1})
		})
	}
}

func TestASeedFixesTheOrderOfEvents(t *testing.T) {
	order := func(seed uint64) (seen []int) {
		_, err := timelytest.Try(context.Background(), timelytest.Schedule{Seed: seed, Processes: 2, Workers: 2}, func(in timely.Stream[int]) timely.Stream[int] {
			return timely.Inspect(timely.Exchange(in, exchange.ByValue[int]()), func(_ timely.Time, n int) { seen = append(seen, n) })
		}, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12})
		if err != nil {
			t.Fatal(err)
		}
		return seen
	}
	orders := map[string]bool{}
	for seed := range uint64(8) {
		first := order(seed)
		if again := order(seed); !slices.Equal(first, again) {
			t.Errorf("seed %d gave %v and then %v", seed, first, again)
		}
		orders[fmt.Sprint(first)] = true
	}
	if len(orders) == 1 {
		t.Error("every seed gave the same order")
	}
}

func TestTheEnvironmentPicksOneSchedule(t *testing.T) {
	t.Setenv("GYRE_SEED", "")
	all := timelytest.Schedules(20)
	t.Setenv("GYRE_SEED", "17")
	if got := timelytest.Schedules(3); !reflect.DeepEqual(got, all[17:18]) {
		t.Errorf("got %v, want %v", got, all[17])
	}
}

func TestFurtherInputsFollowTheirScripts(t *testing.T) {
	first := [][]change{{{Key: 1, Value: 1, Weight: 1}}, {{Key: 2, Value: 2, Weight: 1}}, nil, {{Key: 1, Value: 1, Weight: -1}}}
	program := func(c ints) ints {
		other := timelytest.AddCollection(c.Scope(), "other", []change{{Key: 2, Value: 20, Weight: 1}}, nil, []change{{Key: 1, Value: 10, Weight: 1}})
		return collection.Join(c, other, func(_, a, b int) (int, int) { return a, b })
	}
	for _, s := range timelytest.Schedules(6) {
		if got, want := fmt.Sprint(timelytest.Contents(t, s, program, first...)), "[[] [{2 20 1}] [{1 10 1} {2 20 1}] [{2 20 1}]]"; got != want {
			t.Errorf("%v: got %s, want %s", s, got, want)
		}
		timelytest.CheckIncremental(t, s, program, first...)
		timelytest.CheckRecovery(t, s, func(changes timely.Stream[change]) timely.Stream[change] {
			return program(collection.From(changes, "first")).Changes()
		}, first...)
	}
	_, err := timelytest.Try(t.Context(), timelytest.Schedule{}, func(in timely.Stream[int]) timely.Stream[int] {
		return timelytest.AddInput(in.Scope(), "long", []int{1}, []int{2})
	}, []int{1})
	if !strings.Contains(fmt.Sprint(err), `input "long" has 2 epochs, and the first input only 1`) {
		t.Errorf("a longer script gave %v", err)
	}
}
