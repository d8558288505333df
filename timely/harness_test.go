package timely_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(peerVariable); address != "" {
		playPeer(address)
		return
	}
	goleak.VerifyTestMain(m)
}

var check, wantError, bounded, within, start = testkit.Check, testkit.WantError, testkit.Bounded, testkit.Within, testkit.Start

// layout is a number of processes, joined over loopback, and of workers in each.
type layout struct{ processes, workers int }

func (l layout) String() string { return fmt.Sprintf("%dx%d", l.processes, l.workers) }

func (l layout) peers() int { return l.processes * l.workers }

func eachLayout(t *testing.T, test func(*testing.T, layout)) {
	for _, l := range []layout{{1, 1}, {1, 3}, {2, 2}} {
		t.Run(l.String(), func(t *testing.T) { test(t, l) })
	}
}

func (l layout) configs(t testing.TB) []timely.Config {
	return testkit.Loopback(t, l.processes, timely.Config{Workers: l.workers})
}

// A program is what each process runs.
type program func(ctx context.Context, config timely.Config) error

// try runs a program in every process at once, and returns their errors.
func (l layout) try(t testing.TB, main program) []error {
	ctx, errs := bounded(t), make([]error, l.processes)
	var processes sync.WaitGroup
	for i, config := range l.configs(t) {
		processes.Go(func() { errs[i] = main(ctx, config) })
	}
	processes.Wait()
	return errs
}

func (l layout) run(t testing.TB, main program) {
	t.Helper()
	for _, err := range l.try(t, main) {
		check(t, err)
	}
}

func simulate(workers int) timely.Config {
	return timely.Config{Workers: workers, Simulation: worker.NewSimulation(1)}
}

// settle runs a simulation until nothing can happen, and returns the steps taken.
func settle(config timely.Config) (steps int) {
	for config.Simulation.Step() {
		steps++
	}
	return steps
}

// transform sends each epoch's records through build, dealt out among the
// processes, and returns each epoch's result.
func transform[T, U any](t *testing.T, l layout, epochs [][]T, build func(timely.Stream[T]) timely.Stream[U]) [][]U {
	t.Helper()
	results := make([][]U, len(epochs))
	l.run(t, func(ctx context.Context, config timely.Config) error {
		g := timely.NewGraph()
		in, stream := timely.NewInput[T](g, "in")
		timely.Subscribe(build(stream), func(epoch uint64, records []U) error {
			results[epoch] = records
			return nil
		})
		config.BatchBytes, config.QueueBytes = 256, 1
		c, err := timely.Start(ctx, g, config)
		if err != nil {
			return err
		}
		defer c.Close()
		for _, records := range epochs {
			from, to := len(records)*config.Cluster.Process/l.processes, len(records)*(config.Cluster.Process+1)/l.processes
			if err := in.Send(ctx, records[from:to]...); err != nil {
				return err
			}
			c.Advance()
		}
		return c.Finish(ctx)
	})
	return results
}

// countTo is a source of the numbers below n, shared among the workers.
func countTo(g *timely.Graph, n int) timely.Stream[int] {
	return timely.Generate(g, "numbers", func(v *timely.Vertex, out *timely.Output[int]) error {
		for i := v.Worker(); i < n; i += v.Workers() {
			out.Send(i)
		}
		return nil
	})
}

func ignore[T any](timely.Time, []T) error { return nil }

func wantRecords[T cmp.Ordered](t testing.TB, got, want []T) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Errorf("got %d records, %.200s\nwant %d, %.200s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
