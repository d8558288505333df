package timely_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/timely"
)

// stalled waits with a short deadline until the error has settled on the given parts.
func stalled(t *testing.T, wait func(context.Context) error, parts ...string) {
	t.Helper()
	var err error
	for ctx := bounded(t); ctx.Err() == nil; {
		if err = wait(within(t, 20*time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a missed deadline", err)
		}
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
			return
		}
	}
	t.Fatalf("got the error %q, want one with %q", err, parts)
}

func TestDeadlineNamesTheOpenInput(t *testing.T) {
	g := timely.NewGraph()
	left, a := timely.NewInput[int](g, "left")
	_, b := timely.NewInput[int](g, "right")
	timely.NewProbe(timely.Union(a, b))
	c := start(t, g, timely.Config{Workers: 3})
	c.Advance()
	c.Advance()
	left.Close()
	stalled(t, c.Wait, `deadline exceeded: input "right" (failure_test.go:`, "is open at epoch 2")
	check(t, c.Finish(bounded(t)))
}

func TestDeadlineNamesAnInputOfAnotherProcess(t *testing.T) {
	configs, started := layout{2, 2}.configs(t), make(chan *timely.Computation)
	for _, config := range configs {
		go func() {
			g := timely.NewGraph()
			timely.NewInput[int](g, "orders")
			c, err := timely.Start(context.Background(), g, config)
			if err != nil {
				t.Error(err)
			}
			started <- c
		}()
	}
	one, other := <-started, <-started
	defer one.Close()
	defer other.Close()
	stalled(t, one.Finish, `input "orders"`, "is open at epoch 0 in another process")
}

func TestDeadlineNamesTheVertexThatHoldsATime(t *testing.T) {
	g := timely.NewGraph()
	probe := timely.Sink(countTo(g, 1), "miser", exchange.ToWorker[int](2), func(v *timely.Vertex) timely.Recv[int] {
		return func(t timely.Time, _ []int) error { v.Hold(t.Next()); return nil }
	})
	start(t, g, timely.Config{Workers: 3})
	check(t, probe.Wait(bounded(t), 0))
	stalled(t, func(ctx context.Context) error { return probe.Wait(ctx, 1) }, `stage "miser" (failure_test.go:`, "holds epoch 1")
}

func TestDeadlineNamesACallbackThatDoesNotReturn(t *testing.T) {
	g := timely.NewGraph()
	timely.Sink(countTo(g, 1), "sleeper", exchange.Pipeline[int](), func(v *timely.Vertex) timely.Recv[int] {
		return func(timely.Time, []int) error { <-v.Context().Done(); return nil }
	})
	c := start(t, g, timely.Config{Workers: 2})
	stalled(t, c.Wait, `worker 0 is still in a callback of stage "sleeper"`)
	check(t, c.Close())
}

func TestDifferentGraphsFailBeforeDataMoves(t *testing.T) {
	for name, c := range map[string]struct {
		differ func(timely.Stream[int])
		want   string
	}{
		"an extra stage": {func(s timely.Stream[int]) {
			timely.Map(timely.Filter(s, func(int) bool { return true }), func(n int) int { return n })
		}, "filter"},
		"another type": {func(s timely.Stream[int]) { timely.Map(s, func(n int) float64 { return float64(n) }) }, "float64"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, err := range (layout{3, 1}).try(t, func(ctx context.Context, config timely.Config) error {
				g := timely.NewGraph()
				numbers := timely.Inspect(countTo(g, 9), func(timely.Time, int) { t.Error("a record moved") })
				if config.Cluster.Process == 2 {
					c.differ(numbers)
				} else {
					timely.Map(numbers, func(n int) int { return n })
				}
				return timely.Run(ctx, g, config)
			}) {
				wantError(t, err, c.want)
			}
		})
	}
}

func TestLateProcessChangesNothing(t *testing.T) {
	t.Parallel()
	for late := range 2 {
		var got []int
		layout{2, 1}.run(t, func(ctx context.Context, config timely.Config) error {
			if config.Cluster.Process == late {
				time.Sleep(300 * time.Millisecond)
			}
			g := timely.NewGraph()
			timely.Subscribe(countTo(g, 100), func(_ uint64, records []int) error { got = records; return nil })
			return timely.Run(ctx, g, config)
		})
		wantRecords(t, got, upTo(100))
	}
}

func TestAbsentProcessIsNamed(t *testing.T) {
	t.Parallel()
	for present := range 2 {
		config := layout{2, 1}.configs(t)[present]
		_, err := timely.Start(within(t, 100*time.Millisecond), timely.NewGraph(), config)
		if wantError(t, err, config.Cluster.Hosts[1-present]); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v is not a missed deadline", err)
		}
	}
}

var errSpoilt = errors.New("spoilt")

func TestFailingCallbackReachesEveryProcess(t *testing.T) {
	ways := map[string]struct {
		fail func() error
		want []string
	}{
		"error":  {func() error { return errSpoilt }, []string{"spoilt"}},
		"panic":  {func() error { panic(errSpoilt) }, []string{"panic: spoilt", "goroutine ", "TestFailingCallback"}},
		"Goexit": {func() error { runtime.Goexit(); return nil }, []string{"Goexit", "goroutine ", "TestFailingCallback"}},
	}
	for way, c := range ways {
		for _, place := range []string{"factory", "OnRecv", "OnNotify", "OnClose"} {
			t.Run(way+" in "+place, func(t *testing.T) {
				var opened, closed atomic.Int32
				errs := layout{2, 2}.try(t, func(ctx context.Context, config timely.Config) error {
					g := timely.NewGraph()
					timely.Sink(countTo(g, 1000), "culprit", exchange.RoundRobin[int](), func(v *timely.Vertex) timely.Recv[int] {
						at := func(here string) {
							if here == place && v.Worker() == 3 {
								v.Fail(c.fail())
							}
						}
						opened.Add(1)
						v.OnClose(func() { closed.Add(1) })
						v.OnClose(func() { at("OnClose") })
						at("factory")
						v.OnNotify(func(timely.Time) error { at("OnNotify"); return nil })
						return func(t timely.Time, _ []int) error {
							if v.NotifyAt(t); place == "OnRecv" && v.Worker() == 3 {
								return c.fail()
							}
							return nil
						}
					})
					return timely.Run(ctx, g, config)
				})
				for _, err := range errs {
					wantError(t, err, append(c.want, `stage "culprit" (failure_test.go:`, "on worker 3")...)
				}
				if peer, ok := errors.AsType[*exchange.PeerError](errs[0]); !ok || peer.Process != 1 {
					t.Errorf("process 0 does not blame process 1: %v", errs[0])
				}
				if way != "Goexit" && !errors.Is(errs[1], errSpoilt) {
					t.Errorf("%v does not wrap the cause", errs[1])
				}
				if opened.Load() != closed.Load() {
					t.Errorf("%d vertices were made and %d closed", opened.Load(), closed.Load())
				}
			})
		}
	}
}

func TestCancelEndsAnEndlessLoopAndFreesItsMemory(t *testing.T) {
	other := timely.NewGraph()
	in, stream := timely.NewInput[int](other, "in")
	result := timely.Collect(stream)
	neighbour := start(t, other, timely.Config{Workers: 2})

	g, spinning := timely.NewGraph(), make(chan weak.Pointer[[1 << 20]byte], 1)
	loop.Iterate(countTo(g, 1), "forever", func(_ *loop.Context, s timely.Stream[int]) (_, _ timely.Stream[int]) {
		s = timely.Unary(s, "spin", exchange.RoundRobin[int](), func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
			state := new([1 << 20]byte)
			return func(t timely.Time, batch []int) error {
				if state[0]++; t.Iteration() == 100 {
					spinning <- weak.Make(state)
				}
				out.Forward(batch)
				return nil
			}
		})
		return s, timely.Filter(s, func(int) bool { return false })
	})
	ctx, cancel := context.WithCancelCause(t.Context())
	c, err := timely.Start(ctx, g, timely.Config{Workers: 3})
	check(t, err)
	state := <-spinning
	cancel(errSpoilt)
	if waiting, closing := c.Wait(bounded(t)), c.Close(); !errors.Is(waiting, errSpoilt) || !errors.Is(closing, errSpoilt) {
		t.Errorf("Wait gave %v and Close %v", waiting, closing)
	}
	// A worker's stack lasts a moment longer than its work.
	for patience := bounded(t); state.Value() != nil; runtime.GC() {
		if patience.Err() != nil {
			t.Fatal("a vertex's state outlives the computation")
		}
	}
	runtime.KeepAlive(c)

	check(t, in.Send(bounded(t), 7))
	got, err := result.At(bounded(t), neighbour.Advance())
	check(t, err)
	wantRecords(t, got, []int{7})
}

func TestCloseUnwindsACallbackThatSendsForEver(t *testing.T) {
	for name, send := range map[string]func(*timely.Vertex, *timely.Output[int]){
		"Send":  func(_ *timely.Vertex, out *timely.Output[int]) { out.Send(1) },
		"Yield": func(v *timely.Vertex, _ *timely.Output[int]) { v.Yield() },
	} {
		t.Run(name, func(t *testing.T) {
			g, began := timely.NewGraph(), make(chan struct{}, 2)
			probe := timely.NewProbe(timely.Generate(g, "flood", func(v *timely.Vertex, out *timely.Output[int]) error {
				for began <- struct{}{}; ; {
					send(v, out)
				}
			}))
			c := start(t, g, timely.Config{Workers: 2})
			<-began
			check(t, c.Close())
			check(t, c.Close())
			if err := probe.Wait(bounded(t), 0); !errors.Is(err, timely.ErrClosed) {
				t.Errorf("got %v, want ErrClosed", err)
			}
		})
	}
}

func TestMisuseOfTimeIsAnError(t *testing.T) {
	type call struct {
		*timely.Vertex
		out *timely.Output[int]
	}
	now, past := progress.At(1, 3), progress.At(1, 2)
	for name, c := range map[string]struct {
		do   func(call)
		want string
	}{
		"send in a past iteration": {func(c call) { c.out.SendAt(past, 1) }, "in the past of epoch 1, iteration 3"},
		"send in a past epoch":     {func(c call) { c.out.SendAt(progress.At(0, 9), 1) }, "in the past"},
		"notify in the past":       {func(c call) { c.NotifyAt(past) }, "in the past"},
		"notify for the past":      {func(c call) { c.NotifyAtFor(now.Next(), now) }, "cannot send at"},
		"hold the past":            {func(c call) { c.Hold(past) }, "in the past"},
		"move a hold back":         {func(c call) { c.Hold(now.Next()).Advance(now) }, "cannot move a hold back"},
		"release twice":            {func(c call) { h := c.Hold(now); h.Release(); h.Release() }, "after its release"},
		"send after a release":     {func(c call) { h := c.Hold(now); h.Use(); h.Release(); c.out.Send(1) }, "no time to send at"},
		"send from a clean-up":     {func(c call) { c.CleanUpAt(now) }, "no time to send at"},
		"another depth":            {func(c call) { c.out.SendAt(progress.At(1), 1) }, "inside 1 loops"},
		"the last epoch":           {func(c call) { c.NotifyAt(progress.At(progress.Never, 3)) }, "overflows"},
		"past the last iteration":  {func(c call) { c.NotifyAt(progress.At(1, progress.MaxIteration).Next()) }, "loop counter"},
		"round the last iteration": {func(c call) { c.out.SendAt(progress.At(1, progress.MaxIteration), 1) }, "has not ended after its limit"},
		"a late OnNotify":          {func(c call) { c.OnNotify(nil) }, "OnNotify was called outside its factory"},
	} {
		t.Run(name, func(t *testing.T) {
			g := timely.NewGraph()
			in, stream := timely.NewInput[int](g, "in")
			l := loop.New(g.Root(), "loop")
			entered := loop.EnterAt(l, stream, func(int) int { return 3 })
			loop.NewFeedback[int](l).Connect(timely.Unary(entered, "rogue", exchange.Pipeline[int](),
				func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
					v.OnNotify(func(timely.Time) error { out.Send(1); return nil })
					return func(timely.Time, []int) error { c.do(call{v, out}); return nil }
				}))
			run := start(t, g, timely.Config{Workers: 2})
			run.Advance()
			check(t, in.Send(bounded(t), 1))
			wantError(t, run.Finish(bounded(t)), c.want, "(failure_test.go:")
		})
	}
}

func TestChoiceOutOfRangeIsAnError(t *testing.T) {
	for want, build := range map[string]func(timely.Stream[int]){
		"chose worker 2 of 2": func(s timely.Stream[int]) { timely.Exchange(s, exchange.Custom(func(_, n int) int { return n })) },
		"part -1 of 3":        func(s timely.Stream[int]) { timely.Branch(s, 3, func(int) int { return -1 }) },
		"sends to worker 2":   func(s timely.Stream[int]) { timely.Exchange(s, exchange.ToWorker[int](2)) },
		"iteration -1":        func(s timely.Stream[int]) { loop.EnterAt(loop.New(s.Scope(), "l"), s, func(int) int { return -1 }) },
	} {
		g := timely.NewGraph()
		build(countTo(g, 1))
		wantError(t, timely.Run(bounded(t), g, timely.Config{Workers: 2}), want)
	}
}

func TestBadConfigIsRefusedAndTheGraphCanStillStart(t *testing.T) {
	g := timely.NewGraph()
	countTo(g, 1)
	for _, config := range []timely.Config{
		{Workers: -1}, {Workers: exchange.Groups + 1}, {BatchBytes: -1}, {QueueBytes: 1<<30 + 1}, {Cluster: exchange.Cluster{Process: 1}},
	} {
		if timely.Run(bounded(t), g, config) == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
	check(t, timely.Run(bounded(t), g, timely.Config{}))
	wantError(t, timely.Run(bounded(t), g, timely.Config{}), "started before")
}
