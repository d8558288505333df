// Package timelytest helps to test dataflows: it feeds them scripted epochs under seeded
// schedules, sorts their results, and checks incremental answers against answers
// computed from scratch.
//
// A dataflow under test is a function of one input, and asks for any others with
// [AddInput] or [AddCollection].
package timelytest

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// A Schedule is one way to run a dataflow: a simulated cluster, whose steps and delays a
// seed decides. The zero value is one worker.
type Schedule struct {
	Seed uint64
	// Processes and Workers, in each process, are 1 if 0.
	Processes, Workers int
	// BatchBytes is as in [timely.Config]. Setting it also makes queues as short as they
	// can be. Small batches shake out more orders, and make sends wait.
	BatchBytes int
	// Eager sends all epochs before reading any, so that they overlap.
	Eager bool
}

// String gives the seed and the cluster's shape.
func (s Schedule) String() string {
	return fmt.Sprintf("seed %d (%d processes of %d workers)", s.Seed, max(1, s.Processes), max(1, s.Workers))
}

// Seeded returns a schedule in which the seed also picks the cluster's shape and sizes.
func Seeded(seed uint64) Schedule {
	return Schedule{
		Seed: seed, Workers: 1 + int(seed%3), Processes: 1 + int(seed/3%2),
		BatchBytes: [...]int{0, 64, 1024, 1, 256}[seed%5], Eager: seed/7%2 == 1,
	}
}

// Schedules returns the schedules of the first n seeds. If the environment variable
// GYRE_SEED is set it returns that seed's alone, to replay a failure.
func Schedules(n int) []Schedule {
	if seed, err := strconv.ParseUint(os.Getenv("GYRE_SEED"), 10, 64); err == nil {
		return []Schedule{Seeded(seed)}
	}
	schedules := make([]Schedule, n)
	for i := range schedules {
		schedules[i] = Seeded(uint64(i))
	}
	return schedules
}

// Run feeds a dataflow its epochs and returns each epoch's output, sorted. It calls build
// once for each simulated process, and deals the records out among them. It fails the test
// if the computation does.
func Run[T, U any](tb testing.TB, s Schedule, build func(timely.Stream[T]) timely.Stream[U], epochs ...[]T) [][]U {
	tb.Helper()
	return script[T, U]{build: build, epochs: epochs}.mustRun(tb, s)
}

func (p script[T, U]) mustRun(tb testing.TB, s Schedule) [][]U {
	tb.Helper()
	outputs, err := p.run(tb.Context(), s)
	if err != nil {
		tb.Fatalf("%v: %v", s, err)
	}
	return outputs
}

// Try is [Run], returning the computation's error.
func Try[T, U any](ctx context.Context, s Schedule, build func(timely.Stream[T]) timely.Stream[U], epochs ...[]T) ([][]U, error) {
	return script[T, U]{build: build, epochs: epochs}.run(ctx, s)
}

func (p script[T, U]) run(ctx context.Context, s Schedule) ([][]U, error) {
	c, err := p.start(ctx, s, timely.Config{})
	if err != nil {
		return nil, err
	}
	defer c.close()
	outputs, err := c.play(ctx, s.Eager, len(p.epochs))
	if err != nil {
		return nil, err
	}
	return outputs, c.finish(ctx)
}

// Sorted sorts records in place, field by field, and returns them. It panics on a type that
// has no order, such as a map.
func Sorted[T any](records []T) []T {
	order, err := exchange.NewOrder[T]()
	if err != nil {
		panic(fmt.Errorf("timelytest cannot sort %v: %w", reflect.TypeFor[T](), err))
	}
	slices.SortFunc(records, order)
	return records
}
