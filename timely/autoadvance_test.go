package timely_test

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
)

func startPaced(t *testing.T, cadence timely.Cadence) (context.Context, *timely.Computation, [2]*timely.Input[int], *timely.Result[int]) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	g := timely.NewGraph()
	first, a := timely.NewInput[int](g, "first")
	second, b := timely.NewInput[int](g, "second")
	result := timely.Collect(a.Concat(b))
	c, err := timely.Start(ctx, g, timely.Config{Workers: 2})
	if err == nil {
		t.Cleanup(func() { _ = c.Close() })
		err = c.AutoAdvance(cadence)
	}
	if err != nil {
		t.Fatal(err)
	}
	return ctx, c, [...]*timely.Input[int]{first, second}, result
}

func TestAutoAdvanceByCount(t *testing.T) {
	ctx, c, inputs, result := startPaced(t, timely.Cadence{Records: 3})
	for i, records := range [][]int{{1}, {2}, {3}, {4, 5}, {6, 7}, {8}} {
		if err := inputs[i%2].Send(ctx, records...); err != nil {
			t.Fatal(err)
		}
	}
	for epoch, want := range [][]int{{1, 2, 3}, {4, 5, 6, 7}} {
		got, err := result.At(ctx, uint64(epoch))
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Fatalf("epoch %d: %v, %v", epoch, got, err)
		}
	}
	if err := c.AutoAdvance(timely.Cadence{}); err != nil {
		t.Fatal(err)
	}
	if err := inputs[0].Send(ctx, 9, 10, 11); err != nil || c.Epoch() != 2 {
		t.Fatalf("once stopped: epoch %d, %v", c.Epoch(), err)
	}
	if c.AutoAdvance(timely.Cadence{Records: -1}) == nil {
		t.Fatal("a negative cadence was accepted")
	}
}

func TestAutoAdvanceByTheClock(t *testing.T) {
	ctx, c, inputs, result := startPaced(t, timely.Cadence{Every: time.Millisecond})
	if err := inputs[0].Send(ctx, 7); err != nil {
		t.Fatal(err)
	}
	if err := result.Wait(ctx, c.Epoch()+3); err != nil { // with the host quiet
		t.Fatal(err)
	}
	for epoch, err := range result.All(ctx) {
		if err != nil || !slices.Equal(epoch.Records, []int{7}) {
			t.Fatalf("got %v, %v", epoch, err)
		}
		break
	}
	if err := c.Finish(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestAutoAdvanceKeepsProcessesTogether(t *testing.T) {
	layout{2, 1}.run(t, func(ctx context.Context, config timely.Config) error {
		g := timely.NewGraph()
		_, records := timely.NewInput[int](g, "in")
		probe := timely.NewProbe(records)
		c, err := timely.Start(ctx, g, config)
		if err != nil {
			return err
		}
		defer c.Close()
		const lead = 100_000 // more ticks than the test has time for
		if config.Cluster.Process == 0 {
			for range lead {
				c.Advance()
			}
		}
		if err := cmp.Or(c.AutoAdvance(timely.Cadence{Every: 5 * time.Millisecond}), probe.Wait(ctx, lead+3)); err != nil {
			return err
		}
		if c.Epoch() > 2*lead {
			t.Errorf("the processes drove each other to epoch %d", c.Epoch())
		}
		return c.Finish(ctx)
	})
}
