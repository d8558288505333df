package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/elastic"
)

const (
	surgeTarget  = 50 * time.Millisecond
	calmRate     = 400 // keeps 1.2 workers busy
	surgeWorkers = 2
)

// row is a key's running count after an epoch.
type row struct{ Epoch, Key, Count uint64 }

// runningCounts has state, which each rescaling must move.
func runningCounts(in timely.Stream[task]) timely.Stream[row] {
	keys := timely.Map(in, func(t task) uint64 { return t % 1000 })
	return timely.Unary(keys, "count", exchange.ByValue[uint64](), func(v *timely.Vertex, out *timely.Output[row]) timely.Recv[uint64] {
		counts := scope.NewKeyed[uint64, uint64](v, "counts")
		epochs := scope.NewPerTime(v, func(t timely.Time, keys *[]uint64) error {
			for _, key := range *keys {
				count, _ := counts.Put(key)
				*count++
				out.Send(row{t.Epoch, key, *count})
			}
			*keys = (*keys)[:0]
			return nil
		})
		return func(t timely.Time, batch []uint64) error {
			keys := epochs.At(t)
			*keys = append(*keys, batch...)
			return nil
		}
	})
}

type surge struct {
	rows      []row
	outcomes  []outcome
	decisions []elastic.Decision
	started   time.Time
}

func runSurge(ctx context.Context, events []event, each service, target *elastic.Target) (s surge, err error) {
	g := timely.NewGraph()
	input, stream := timely.NewInput[task](g, "tasks")
	probe := timely.Subscribe(runningCounts(each.cycle(stream)), func(_ uint64, rows []row) error {
		s.rows = append(s.rows, rows...)
		return nil
	})
	c, err := timely.Start(ctx, g, timely.Config{Workers: surgeWorkers})
	if err != nil {
		return surge{}, err
	}
	defer c.Close()
	var controller *elastic.Controller
	if target != nil {
		if controller, err = elastic.Start(ctx, c, *target); err != nil {
			return surge{}, err
		}
	}
	s.started = time.Now()
	s.outcomes, err = play(ctx, c, input, probe, events)
	if controller != nil {
		controller.Close()
		s.decisions = controller.Decisions()
	}
	if err = errors.Join(err, c.Finish(ctx)); err != nil {
		return surge{}, err
	}
	slices.SortFunc(s.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Count, b.Count))
	})
	return s, nil
}

func checkSurge(ctx context.Context, length time.Duration, seed uint64) error {
	const period = 20 * time.Millisecond
	random, rise, fall := rand.New(rand.NewPCG(seed, 0)), (length / 7).Round(period), (length * 5 / 7).Round(period)
	events := slices.Concat(ticks(random, 0, rise, calmRate, period, true),
		ticks(random, rise, fall, 4*calmRate, period, true), ticks(random, fall, length, calmRate, period, true))
	target := elastic.Target{Latency: surgeTarget, MaxWorkers: 16, Every: 10 * period, ShrinkAfter: length / 10}
	got, err := runSurge(ctx, events, service{mean: time.Millisecond}, &target)
	if err != nil {
		return err
	}
	for i := range events {
		events[i].at = 0
	}
	want, err := runSurge(ctx, events, service{}, nil)
	if err != nil {
		return err
	}

	fmt.Printf("The load rises 4x at %v and falls at %v. The target is a mean of %v.\n", rise, fall, surgeTarget)
	workersAt := func(at time.Duration) int {
		workers := surgeWorkers
		for _, d := range got.decisions {
			if d.Err == nil && d.Time.Sub(got.started) <= at {
				workers = d.To
			}
		}
		return workers
	}
	for _, d := range got.decisions {
		fmt.Printf("%5.1fs  %v\n", d.Time.Sub(got.started).Seconds(), d)
	}
	for at := time.Second; at <= length; at += time.Second {
		fmt.Printf("%5.1fs  %2d workers  %6.1f ms\n", at.Seconds(), workersAt(at), 1e3*meanLatency(got.outcomes, at-time.Second, at).Seconds())
	}
	high, low := meanLatency(got.outcomes, (rise+2*fall)/3, fall), meanLatency(got.outcomes, fall, length)
	switch {
	case !slices.Equal(got.rows, want.rows) || len(want.rows) == 0:
		return fmt.Errorf("the %d rows differ from the %d of a run of fixed size", len(got.rows), len(want.rows))
	case workersAt(fall) <= workersAt(rise) || workersAt(length) >= workersAt(fall):
		return errors.New("the workers did not follow the load")
	case max(high, low) > surgeTarget:
		return fmt.Errorf("the target was missed: %v in the last third of the surge, and %v after it", high, low)
	}
	fmt.Printf("All %d rows equal those of a run of fixed size.\n", len(want.rows))
	return nil
}
