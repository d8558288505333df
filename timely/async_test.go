package timely_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
)

func startAsync(t *testing.T, limit int, call func(context.Context, int) (int, error)) (context.Context, *timely.Computation, *timely.Input[int], *timely.Result[int], *timely.Probe) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	results, beside := timely.Collect(timely.Async(numbers, limit, call)), timely.NewProbe(numbers)
	c, err := timely.Start(ctx, g, timely.Config{Workers: 3, BatchBytes: 64})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return ctx, c, input, results, beside
}

func TestAsyncReachesButKeepsItsLimit(t *testing.T) {
	const limit, epochs, each = 7, 5, 200
	var running atomic.Int64
	all := make(chan struct{})
	reached := sync.OnceFunc(func() { close(all) })
	ctx, c, input, results, _ := startAsync(t, limit, func(ctx context.Context, n int) (int, error) {
		defer running.Add(-1)
		if now := running.Add(1); now > limit {
			return 0, errors.New("over the limit")
		} else if now == limit {
			reached()
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return -n, nil
	})
	var want [epochs][]int
	for epoch := range epochs {
		for n := epoch * each; n < (epoch+1)*each; n++ {
			if err := input.Send(ctx, n); err != nil {
				t.Fatal(err)
			}
			want[epoch] = slices.Insert(want[epoch], 0, -n)
		}
		c.Advance()
	}
	for epoch := range uint64(epochs) {
		got, err := results.At(ctx, epoch)
		if slices.Sort(got); err != nil || !slices.Equal(got, want[epoch]) {
			t.Fatalf("epoch %d: %v, %v", epoch, got, err)
		}
	}
	if err := c.Finish(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestAsyncHoldsItsEpochButNotItsWorker(t *testing.T) {
	var running atomic.Int64
	started := make(chan struct{})
	ctx, c, input, results, beside := startAsync(t, 1, func(ctx context.Context, _ int) (int, error) {
		defer running.Add(-1)
		running.Add(1)
		close(started)
		<-ctx.Done()
		return 0, ctx.Err()
	})
	if err := errors.Join(input.Send(ctx, 1), beside.Wait(ctx, c.Advance())); err != nil {
		t.Fatal(err)
	}
	if <-started; results.Oldest() != 0 {
		t.Fatal("the epoch completed before its call")
	}
	if err := c.Close(); err != nil || running.Load() != 0 {
		t.Fatalf("after Close: %v, with %d calls running", err, running.Load())
	}
}

func TestAsyncSlowsItsSenders(t *testing.T) {
	ctx, _, input, _, _ := startAsync(t, 2, func(ctx context.Context, _ int) (int, error) {
		<-ctx.Done()
		return 0, nil
	})
	for range 1000 {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		err := input.Send(brief, make([]int, 10_000)...)
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			return
		}
	}
	t.Fatal("the input took ten million records that no call had answered")
}

func TestAsyncFailures(t *testing.T) {
	for want, fail := range map[string]func() error{
		"no such row":   func() error { return errors.New("no such row") },
		"panic: broken": func() error { panic("broken") },
		"Goexit":        func() error { runtime.Goexit(); return nil },
	} {
		ctx, c, input, _, _ := startAsync(t, 2, func(context.Context, int) (int, error) { return 0, fail() })
		if err := errors.Join(input.Send(ctx, 1, 2, 3), c.Finish(ctx)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	g := timely.NewGraph()
	_, numbers := timely.NewInput[int](g, "numbers")
	timely.Async(numbers, 0, func(context.Context, int) (int, error) { return 0, nil })
	if err := timely.Run(t.Context(), g, timely.Config{}); err == nil || !strings.Contains(err.Error(), "at least 1") {
		t.Errorf("a limit of 0 gave %v", err)
	}
}
