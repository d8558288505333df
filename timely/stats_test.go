package timely_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

// observed is a computation with one input and a probe at its end.
type observed struct {
	*timely.Computation
	t     *testing.T
	input *timely.Input[int]
	probe *timely.Probe
}

type intFlow = func(timely.Stream[int]) timely.Stream[int]

func observe(t *testing.T, config timely.Config, build intFlow) observed {
	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	probe := timely.NewProbe(build(numbers))
	c, err := timely.Start(t.Context(), g, config)
	if err != nil {
		t.Error(err)
		return observed{}
	}
	t.Cleanup(func() { c.Close() })
	return observed{c, t, input, probe}
}

func (o observed) send(records ...int) uint64 {
	o.t.Helper()
	if err := o.input.Send(o.t.Context(), records...); err != nil {
		o.t.Fatal(err)
	}
	return o.Advance()
}

// until returns the first statistics that pass a test.
func (o observed) until(ok func(timely.Stats) bool) timely.Stats {
	o.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		if s := o.Stats(); ok(s) {
			return s
		} else if time.Now().After(deadline) {
			o.t.Fatalf("the statistics stay at %+v", s)
		}
	}
}

// fresh returns the first statistics that pass a test and that every worker answered for.
// One that takes 100 ms, as it may on a busy machine, is given its older figures.
func (o observed) fresh(ok func(timely.Stats) bool) timely.Stats {
	o.t.Helper()
	asked := time.Now()
	return o.until(func(s timely.Stats) bool {
		took := time.Since(asked)
		asked = time.Now()
		return took < 100*time.Millisecond && ok(s)
	})
}

func (o observed) after(epoch uint64) timely.Stats {
	o.t.Helper()
	o.until(func(s timely.Stats) bool { return s.Oldest > epoch && s.Epochs.Waiting == 0 })
	return o.fresh(func(timely.Stats) bool { return true })
}

func statsOf(s timely.Stats, id string) worker.StageStats {
	return s.Stages[slices.IndexFunc(s.Stages, func(stage worker.StageStats) bool { return stage.ID == id })]
}

// calling adds a stage that calls f with each batch, and passes it on.
func calling(in timely.Stream[int], name string, by exchange.Partition[int], f func(*timely.Vertex, []int)) timely.Stream[int] {
	return timely.Unary(in, name, by, func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		v.Stateless()
		return func(_ timely.Time, batch []int) error {
			f(v, batch)
			out.Forward(batch)
			return nil
		}
	})
}

var byRemainder = exchange.Custom(func(n, workers int) int { return n % workers })

// countingDown takes each n round a loop n times, on worker n modulo the workers.
func countingDown(in timely.Stream[int]) timely.Stream[int] {
	return loop.Iterate(in, "down", func(_ *loop.Context, in timely.Stream[int]) (again, out timely.Stream[int]) {
		less := calling(in, "less", byRemainder, func(_ *timely.Vertex, batch []int) {
			for i := range batch {
				batch[i]--
			}
		})
		parts := timely.Branch(less, 2, func(n int) int { return min(n, 1) })
		return parts[1], parts[0]
	})
}

func TestStatsCountRecordsAndRoundsOverTheCluster(t *testing.T) {
	var hosts []string
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		defer listeners[i].Close()
		hosts = append(hosts, listeners[i].Addr().String())
	}
	var all [2]observed
	var starting sync.WaitGroup
	for i := range all {
		cluster := exchange.Cluster{Hosts: hosts, Process: i, Listener: listeners[i]}
		starting.Go(func() { all[i] = observe(t, timely.Config{Workers: 2, Cluster: cluster}, countingDown) })
	}
	if starting.Wait(); t.Failed() {
		return
	}
	all[0].send(5, 2)
	all[1].send(7)
	for i, o := range all {
		s := o.after(0)
		less, perWorker := statsOf(s, "down/less"), []uint64{}
		for _, v := range less.Vertices {
			perWorker = append(perWorker, v.RecordsIn)
		}
		// 5 4 3 2 1, 2 1 and 7 6 5 4 3 2 1, modulo 4.
		if !slices.Equal(perWorker, []uint64{2, 5, 4, 3}) || less.RecordsOut != 14 || less.Skew() != 5/3.5 {
			t.Errorf("process %d sees %v in, %d out and a skew of %v", i, perWorker, less.RecordsOut, less.Skew())
		}
		if got := statsOf(s, "down/feedback").RecordsOut; got != 11 || s.Loops[0].Iterations != 7 {
			t.Errorf("%d records came round in %d rounds", got, s.Loops[0].Iterations)
		}
		if less.Frontier != progress.At(1, 0) || statsOf(s, "probe").Frontier != progress.At(1) {
			t.Errorf("the frontiers are %v and %v", less.Frontier, statsOf(s, "probe").Frontier)
		}
		for _, p := range s.Processes {
			if p.Stale || p.ProgressBytes == 0 || p.BytesSent <= p.ProgressBytes || p.BytesReceived == 0 || p.MemoryBytes == 0 {
				t.Errorf("a process is %+v", p)
			}
		}
	}

	before := all[0].after(0)
	all[0].send(3)
	all[1].send()
	s := all[0].after(1).Since(before)
	if got := statsOf(s, "down/less").RecordsIn; got != 3 || s.Loops[0].Iterations != 3 || s.Epochs.Latency.Count != 1 || s.Epochs.Sizes.Sum != 1 {
		t.Errorf("the second epoch has %d records, %d rounds and %+v", got, s.Loops[0].Iterations, s.Epochs.Latency)
	}
	if got := statsOf(before, "down/less").Vertices[1].RecordsIn; got != 5 {
		t.Errorf("Since changed the earlier statistics to %d", got)
	}

	all[1].Close()
	s = all[0].until(func(s timely.Stats) bool { return s.Ended && s.Processes[1].Stale })
	if got := statsOf(s, "down/less").RecordsIn; got != 17 {
		t.Errorf("the last figures of a lost process add up to %d", got)
	}
}

func TestStatsNameAStuckWorker(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	o := observe(t, timely.Config{Workers: 2}, func(in timely.Stream[int]) timely.Stream[int] {
		return calling(in, "hang", exchange.ToWorker[int](1), func(v *timely.Vertex, _ []int) {
			close(entered)
			select {
			case <-release:
			case <-v.Context().Done():
			}
		})
	})
	o.send(1)
	<-entered
	s := o.until(func(s timely.Stats) bool { return s.Workers[1].Stuck >= 0 && s.Workers[0].Stuck < 0 })
	stuck := s.Stages[s.Workers[1].Stuck]
	if stuck.ID != "hang" || stuck.Busy < 100*time.Millisecond || s.Epochs.Waiting < stuck.Busy/2 || !strings.Contains(s.Stall, `callback of stage "hang"`) {
		t.Errorf("stuck in %q for %v, waiting %v: %s", stuck.ID, stuck.Busy, s.Epochs.Waiting, s.Stall)
	}
	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil || !strings.Contains(profile.String(), `"gyre_worker":"1"`) {
		t.Errorf("no goroutine has the worker's label: %v", err)
	}
	close(release)
	s = o.after(0)
	if busy := statsOf(s, "hang").Busy; busy < stuck.Busy || s.Epochs.Latency.Mean() < stuck.Busy.Seconds() {
		t.Errorf("busy for %v and then %v, with a latency of %v s", stuck.Busy, busy, s.Epochs.Latency.Mean())
	}
	if mean, median := s.Epochs.Latency.Mean(), s.Epochs.Quantile(0.5).Seconds(); median < mean/1.25 || median > mean*1.25 {
		t.Errorf("one epoch of %v s has a median of %v s", mean, median)
	}
}

// A sleep's time belongs to its own stage, not to the one that called it directly, even
// after so many short calls that the clock is read only now and then.
func TestStatsChargeASlowNotificationToItsStage(t *testing.T) {
	const nap = 300 * time.Millisecond
	g := timely.NewGraph()
	numbers := timely.Generate(g, "source", func(v *timely.Vertex, out *timely.Output[int]) error {
		for i := range 30_000 {
			out.Send(i)
			v.Yield()
		}
		return nil
	})
	timely.Sink(numbers, "sort", exchange.Pipeline[int](), func(v *timely.Vertex) timely.Recv[int] {
		v.OnNotify(func(timely.Time) error { time.Sleep(nap); return nil })
		return func(at timely.Time, _ []int) error { v.NotifyAt(at); return nil }
	})
	c, err := timely.Start(t.Context(), g, timely.Config{Workers: 1})
	if err == nil {
		err = c.Finish(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	s := c.Stats()
	sort := statsOf(s, "sort")
	if sort.Busy < nap || sort.RecordsIn != 30_000 || s.Workers[0].Busy > s.Elapsed() {
		t.Errorf("the stage took %v over %d records, and its worker %v of %v", sort.Busy, sort.RecordsIn, s.Workers[0].Busy, s.Elapsed())
	}
	if !s.Ended || s.Oldest != progress.Never || sort.Frontier.Epoch != progress.Never || s.Epochs.Latency.Count != 1 {
		t.Errorf("at the end: %q, epoch %d, frontier %v, latency %+v", s.Stall, s.Oldest, sort.Frontier, s.Epochs.Latency)
	}
}

func TestStatsReachIntoALongCallbackThatSends(t *testing.T) {
	g := timely.NewGraph()
	timely.NewProbe(timely.Generate(g, "endless", func(_ *timely.Vertex, out *timely.Output[int]) error {
		for {
			out.Send(1)
		}
	}))
	c, err := timely.Start(t.Context(), g, timely.Config{Workers: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	o, sent := observed{Computation: c, t: t}, uint64(0)
	for range 2 {
		s := o.until(func(s timely.Stats) bool { return statsOf(s, "endless").RecordsOut > sent })
		sent = statsOf(s, "endless").RecordsOut
	}
}

func TestStatsShowStateAndQueues(t *testing.T) {
	o := observe(t, timely.Config{Workers: 1}, func(in timely.Stream[int]) timely.Stream[int] {
		kept := timely.Unary(in, "keep", exchange.ByValue[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
			seen := scope.NewKeyed[int, int](v, "seen")
			return func(_ timely.Time, batch []int) error {
				for _, n := range batch {
					seen.Put(n)
				}
				out.Forward(batch)
				return nil
			}
		})
		return timely.Unary(kept, "paused", exchange.Pipeline[int](), func(v *timely.Vertex, _ *timely.Output[int]) timely.Recv[int] {
			v.Pause()
			v.ReportSize(func() int { return 40 })
			v.ReportSize(func() int { return 2 })
			return func(timely.Time, []int) error { return nil }
		})
	})
	const n = 10_000
	keys := make([]int, n)
	for i := range keys {
		keys[i] = i
	}
	o.send(keys...)
	s := o.until(func(s timely.Stats) bool { return statsOf(s, "paused").QueuedRecords == n })
	keep, paused := statsOf(s, "keep"), statsOf(s, "paused")
	if keep.StateBytes < 16*n || keep.StateBytes > 100*n || paused.StateBytes != 42 || paused.QueuedBytes < 8*n {
		t.Errorf("state of %d and %d bytes, and a queue of %d", keep.StateBytes, paused.StateBytes, paused.QueuedBytes)
	}
	if paused.Frontier.Epoch != 0 || keep.Frontier.Epoch != 1 {
		t.Errorf("the frontiers are %v and %v", keep.Frontier, paused.Frontier)
	}
}

func TestStatsStartAgainOnRescaling(t *testing.T) {
	o := observe(t, timely.Config{Workers: 1}, countingDown)
	before := o.after(o.send(9))
	if err := o.Rescale(t.Context(), timely.Shape{Workers: 3}); err != nil {
		t.Fatal(err)
	}
	s := o.after(o.send(2)).Since(before)
	if less := statsOf(s, "down/less"); s.Ended || len(less.Vertices) != 3 || less.RecordsIn != 2 || !s.Started.After(before.Taken) {
		t.Errorf("%q: %+v", s.Stall, less)
	}
}

func TestStatsTimeASampleOfQuickEpochs(t *testing.T) {
	o := observe(t, timely.Config{Workers: 1}, countingDown)
	const epochs = 20_000
	for range epochs - 1 {
		o.send(1)
	}
	o.Stats() // has the next epoch timed
	s := o.after(o.send(1))
	if e := s.Epochs; e.Latency.Count != epochs || e.Sizes.Mean() != 1 {
		t.Errorf("latencies %+v and sizes %+v", e.Latency, e.Sizes)
	}
}

func TestStatsDoNotQuoteAFailure(t *testing.T) {
	o := observe(t, timely.Config{Workers: 1}, func(in timely.Stream[int]) timely.Stream[int] {
		return calling(in, "check", byRemainder, func(v *timely.Vertex, batch []int) { v.Fail(fmt.Errorf("bad record %v", batch)) })
	})
	o.send(987654)
	if s := o.until(func(s timely.Stats) bool { return s.Ended }); strings.Contains(s.Stall, "987654") || !strings.Contains(s.Stall, "error") {
		t.Error(s.Stall)
	}
}

func ExampleComputation_Stats() {
	ctx, g := context.Background(), timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	timely.Filter(numbers, func(n int) bool { return n%2 == 0 })
	run, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		panic(err)
	}
	defer run.Close()
	if err := errors.Join(input.Send(ctx, 1, 2, 3, 4, 5), run.Finish(ctx)); err != nil {
		panic(err)
	}
	for _, stage := range run.Stats().Stages {
		fmt.Println(stage.ID, stage.RecordsIn, stage.RecordsOut)
	}
	// Output:
	// numbers 0 5
	// filter 5 2
}
