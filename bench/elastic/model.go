package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/elastic"
)

const (
	meanService = 2 * time.Millisecond
	// rate keeps 2.4 workers busy, which is 30%, 60% and 80% of the sizes.
	rate = 2.4 / visits / (float64(meanService) / float64(time.Second))
)

var sizes = [...]int{8, 4, 3}

type scenario struct {
	name     string
	dataflow func(timely.Stream[task]) timely.Stream[task]
	input    func(*rand.Rand, time.Duration) []event
}

var (
	fixed, exponential = service{meanService, false}, service{meanService, true}

	scenarios = []scenario{
		{"one record an epoch, at random; exponential loop", exponential.cycle, func(r *rand.Rand, length time.Duration) []event {
			return poisson(r, 0, length, rate, 1, true)
		}},
		{"five records an epoch, at random; fixed chain", fixed.chain, func(r *rand.Rand, length time.Duration) []event {
			return poisson(r, 0, length, rate, 5, true)
		}},
		{"a batch every 100 ms; fixed chain", fixed.chain, func(r *rand.Rand, length time.Duration) []event {
			return ticks(r, 0, length, rate, 100*time.Millisecond, true)
		}},
		{"a batch every 100 ms; exponential loop", exponential.cycle, func(r *rand.Rand, length time.Duration) []event {
			return ticks(r, 0, length, rate, 100*time.Millisecond, true)
		}},
		{"a trickle, cut every 50 ms; exponential loop", exponential.cycle, func(r *rand.Rand, length time.Duration) []event {
			return ticks(r, 0, length, rate, 50*time.Millisecond, false)
		}},
	}
)

type trial struct {
	stats    timely.Stats
	measured time.Duration
}

// checkModel gives each scenario's input to computations of every size at once. The
// model is fitted to the largest alone, and never sees a latency.
func checkModel(ctx context.Context, length time.Duration, seed uint64) error {
	trials := make([][len(sizes)]trial, len(scenarios))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range scenarios {
		events := s.input(rand.New(rand.NewPCG(seed, uint64(i))), length)
		for j, workers := range sizes {
			group.Go(func() (err error) {
				trials[i][j], err = measure(ctx, s, events, workers)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	table, worst := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0.0
	fmt.Fprintln(table, "input; dataflow\tworkers\tload\tmeasured\tin Stats\tpredicted\terror\tJackson\t")
	for i, s := range scenarios {
		model, err := elastic.Fit(trials[i][0].stats)
		if err != nil {
			return err
		}
		for j, t := range trials[i] {
			p := model.Predict(timely.Shape{Workers: sizes[j]})
			off := p.Mean.Seconds()/t.measured.Seconds() - 1
			worst = max(worst, math.Abs(off))
			fmt.Fprintf(table, "%s\t%d\t%.0f%%\t%.1f ms\t%.1f ms\t%.1f ms\t%+.0f%%\t%.1f ms\t\n", s.name, sizes[j], 100*p.Utilisation,
				1e3*t.measured.Seconds(), 1e3*t.stats.Epochs.Latency.Mean(), 1e3*p.Mean.Seconds(), 100*off, 1e3*p.Jackson.Seconds())
		}
	}
	if err := table.Flush(); err != nil || worst <= 0.25 {
		return err
	}
	return fmt.Errorf("a prediction is off by %.0f%%", 100*worst)
}

func measure(ctx context.Context, s scenario, events []event, workers int) (trial, error) {
	g := timely.NewGraph()
	input, stream := timely.NewInput[task](g, "tasks")
	probe := timely.NewProbe(s.dataflow(stream))
	c, err := timely.Start(ctx, g, timely.Config{Workers: workers})
	if err != nil {
		return trial{}, err
	}
	defer c.Close()
	outcomes, err := play(ctx, c, input, probe, events)
	return trial{c.Stats(), meanLatency(outcomes, 0, math.MaxInt64)}, err
}
