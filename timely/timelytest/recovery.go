package timelytest

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// CheckRecovery fails the test unless a dataflow gives the same output when it crashes
// as when it does not. After each epoch it takes a checkpoint, runs one epoch more, crashes
// and restores on another number of workers and processes. That finds vertices which
// remember something that they have not declared.
func CheckRecovery[T, U any](tb testing.TB, s Schedule, build func(timely.Stream[T]) timely.Stream[U], epochs ...[]T) {
	tb.Helper()
	want := Run(tb, s, build, epochs...)
	order, _ := exchange.NewOrder[U]() // Run has sorted by it
	config := timely.Config{Checkpoints: timely.Checkpoints{Store: checkpoint.Memory(), Every: -1}}
	for e, schedule := 0, s; e < len(epochs); e, schedule = e+1, Seeded(schedule.Seed+1) {
		got, err := crash(tb.Context(), schedule, config, script[T, U]{build: build, epochs: epochs}, e)
		if err != nil {
			tb.Fatalf("%v, starting at epoch %d: %v", s, e, err)
		}
		for i := range got {
			if slices.CompareFunc(got[i], want[e+i], order) != 0 {
				tb.Fatalf("%v, epoch %d:\nstarting at epoch %d %v\nundisturbed         %v", s, e+i, e, got[i], want[e+i])
			}
		}
	}
}

// crash resumes at an epoch, checkpoints it, plays any next one, and stops.
func crash[T, U any](ctx context.Context, s Schedule, config timely.Config, p script[T, U], first int) ([][]U, error) {
	c, err := p.start(ctx, s, config)
	if err != nil {
		return nil, err
	}
	defer c.close()
	for _, computation := range c.members {
		if epoch := computation.Epoch(); epoch != uint64(first) {
			return nil, fmt.Errorf("it resumed at epoch %d", epoch)
		}
	}
	kept, err := c.play(ctx, false, first+1)
	if err == nil {
		err = c.members[0].Checkpoint(ctx)
	}
	if err != nil {
		return nil, err
	}
	lost, err := c.play(ctx, false, min(first+2, len(p.epochs)))
	return append(kept, lost...), err
}
