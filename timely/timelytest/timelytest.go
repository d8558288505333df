// Package timelytest helps to test dataflows: it feeds them scripted epochs under seeded
// schedules, sorts their results, and checks incremental answers against answers
// computed from scratch.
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
	"github.com/gyre/gyre/worker"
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
	outputs, err := Try(tb.Context(), s, build, epochs...)
	if err != nil {
		tb.Fatalf("%v: %v", s, err)
	}
	return outputs
}

// Try is [Run], returning the computation's error.
func Try[T, U any](ctx context.Context, s Schedule, build func(timely.Stream[T]) timely.Stream[U], epochs ...[]T) ([][]U, error) {
	c, err := startCluster(ctx, s, timely.Config{}, build)
	if err != nil {
		return nil, err
	}
	defer c.close()
	outputs, err := c.play(ctx, s.Eager, epochs)
	if err != nil {
		return nil, err
	}
	return outputs, c.finish(ctx)
}

// cluster is the simulated processes of one computation.
type cluster[T, U any] struct {
	inputs       []*timely.Input[T]
	computations []*timely.Computation
	result       *timely.Result[U] // of process 0
}

func startCluster[T, U any](ctx context.Context, s Schedule, config timely.Config, build func(timely.Stream[T]) timely.Stream[U]) (*cluster[T, U], error) {
	config.Workers, config.BatchBytes, config.Simulation = max(1, s.Workers), s.BatchBytes, worker.NewSimulation(s.Seed)
	config.QueueBytes = s.BatchBytes
	if s.Processes > 1 {
		config.Cluster.Hosts = make([]string, s.Processes)
	}
	c := new(cluster[T, U])
	for process := range max(1, s.Processes) {
		g := timely.NewGraph()
		input, records := timely.NewInput[T](g, "script")
		if result := timely.Collect(build(records)); process == 0 {
			c.result = result
		}
		config.Cluster.Process = process
		computation, err := timely.Start(ctx, g, config)
		if err != nil {
			c.close()
			return nil, err
		}
		c.inputs, c.computations = append(c.inputs, input), append(c.computations, computation)
	}
	return c, nil
}

// play sends epochs, starting at the open one, and returns their sorted outputs.
func (c *cluster[T, U]) play(ctx context.Context, eager bool, epochs [][]T) (outputs [][]U, err error) {
	first, codec := c.computations[0].Epoch(), exchange.CodecFor[T]()
	for e, records := range epochs {
		records = codec.Clone(nil, records)
		for i, input := range c.inputs {
			n := len(c.inputs)
			if err := input.Send(ctx, records[i*len(records)/n:(i+1)*len(records)/n]...); err != nil {
				return nil, err
			}
			c.computations[i].Advance()
		}
		for len(outputs) <= e && (!eager || e == len(epochs)-1) {
			output, err := c.result.At(ctx, first+uint64(len(outputs)))
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, Sorted(output))
		}
	}
	return outputs, nil
}

func (c *cluster[T, U]) finish(ctx context.Context) error {
	for _, input := range c.inputs {
		input.Close()
	}
	for _, computation := range c.computations {
		if err := computation.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster[T, U]) close() {
	for _, computation := range c.computations {
		computation.Close()
	}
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
