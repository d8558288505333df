package timely_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

// gate is a sink that starts paused, and measures how far its senders get ahead.
type gate struct {
	vertices             chan *timely.Vertex
	sent, received, peak atomic.Int64
	sum                  atomic.Int64
}

func (g *gate) sink(in timely.Stream[int]) {
	counted := timely.Unary(in, "count", exchange.Pipeline[int](), func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		return func(_ timely.Time, batch []int) error {
			g.sent.Add(int64(len(batch)))
			out.Forward(batch)
			return nil
		}
	})
	timely.Sink(counted, "gate", exchange.ByValue[int](), func(v *timely.Vertex) timely.Recv[int] {
		v.Pause()
		v.OnWake(func() error { v.Resume(); return nil })
		g.vertices <- v
		return func(_ timely.Time, batch []int) error {
			if ahead := g.sent.Load() - g.received.Add(int64(len(batch))); ahead > g.peak.Load() {
				g.peak.Store(ahead)
			}
			sum := 0
			for _, n := range batch {
				sum += n
			}
			g.sum.Add(int64(sum))
			return nil
		}
	})
}

// open resumes the sink once the senders have stopped.
func (g *gate) open() {
	for before := int64(0); before == 0 || before != g.sent.Load(); time.Sleep(20 * time.Millisecond) {
		before = g.sent.Load()
	}
	for range cap(g.vertices) {
		(<-g.vertices).Wake()
	}
}

func TestPausedSinkBoundsWhatIsQueued(t *testing.T) {
	const records, queueBytes = 1_000_000, 64 << 10
	for name, source := range map[string]func(*timely.Graph) timely.Stream[int]{
		"fast source": func(g *timely.Graph) timely.Stream[int] { return countTo(g, records) },
		"one record becomes a million": func(g *timely.Graph) timely.Stream[int] {
			return timely.FlatMap(countTo(g, 1), func(_ int, emit func(int)) {
				for i := range records {
					emit(i)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := layout{2, 2}
			sink := &gate{vertices: make(chan *timely.Vertex, l.peers())}
			go sink.open()
			l.run(t, func(ctx context.Context, config timely.Config) error {
				g := timely.NewGraph()
				sink.sink(source(g))
				config.BatchBytes, config.QueueBytes = 2<<10, queueBytes
				return timely.Run(ctx, g, config)
			})
			if sink.received.Load() != records || sink.sum.Load() != records*(records-1)/2 {
				t.Errorf("%d records arrived, with the sum %d", sink.received.Load(), sink.sum.Load())
			}
			if peak, budget := 8*sink.peak.Load(), int64(2*queueBytes*l.peers()); peak > budget {
				t.Errorf("%d bytes were queued, over the budget of %d", peak, budget)
			}
		})
	}
}

func TestSendBlocksWhileTheDataflowIsBackedUp(t *testing.T) {
	g, sink := timely.NewGraph(), &gate{vertices: make(chan *timely.Vertex, 2)}
	in, stream := timely.NewInput[int](g, "in")
	sink.sink(stream)
	c := start(t, g, timely.Config{Workers: 2, QueueBytes: 1})
	sent, batch := int64(0), upTo(1<<12)
	// On a busy machine a send may also miss its deadline before the dataflow is backed up.
	stalled(t, func(ctx context.Context) error {
		for ; sent < 1<<22; sent += int64(len(batch)) {
			if err := in.Send(ctx, batch...); err != nil {
				return err
			}
		}
		return nil
	}, `sending to input "in"`, `wait for stage "gate"`)
	sink.open()
	if check(t, c.Finish(bounded(t))); sink.received.Load() != sent {
		t.Errorf("%d records were taken and %d arrived", sent, sink.received.Load())
	}
}

func TestDoublingLoopOutgrowsTinyBuffers(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		got := transform(t, l, [][]int{{1}}, func(in timely.Stream[int]) timely.Stream[int] {
			return loop.Iterate(in, "double", func(_ *loop.Context, s timely.Stream[int]) (_, _ timely.Stream[int]) {
				doubled := timely.FlatMap(timely.Exchange(s, exchange.ByValue[int]()), func(n int, emit func(int)) {
					if n == 1<<9 {
						time.Sleep(30 * time.Millisecond)
					}
					emit(2 * n)
					emit(2*n + 1)
				})
				parts := timely.Branch(doubled, 2, func(n int) int { return n >> 16 })
				return parts[0], parts[1]
			})
		})
		wantRecords(t, got[0], upTo(1 << 17)[1<<16:])
	})
}

// An ingress that nothing reads may rank after its loop. If it waited for the
// loop's credit, a sender blocked on it would keep the loop from running.
func TestUnreadIngressDoesNotDeadlock(t *testing.T) {
	g := timely.NewGraph()
	l := loop.New(g.Root(), "loop")
	feedback := loop.NewFeedback[int](l)
	timely.NewProbe(feedback.Stream())
	entered := loop.Enter(l, countTo(g, 1))
	flood := func(_ int, emit func(int)) {
		for i := range 1000 {
			emit(i)
		}
	}
	feedback.Connect(timely.FlatMap(entered, flood))
	loop.Enter(l, timely.FlatMap(loop.Leave(l, entered), flood))
	check(t, timely.Run(bounded(t), g, timely.Config{Workers: 1, BatchBytes: 8, QueueBytes: 1}))
}

func TestSourceWaitsForTheOldestEpoch(t *testing.T) {
	page := strings.Repeat("x", 1<<12)
	for name, c := range map[string]struct {
		status      timely.Status
		least, most int
	}{
		"many epochs":              {timely.EndOfEpoch, 2, timely.MaxEpochsAhead + 2},
		"one epoch in small pulls": {timely.More, 32, 512 << 10 / len(page)},
	} {
		t.Run(name, func(t *testing.T) {
			g, pulls, total := timely.NewGraph(), 0, 2*c.most
			timely.NewInput[int](g, "slow")
			timely.Source(g, "eager", func(_ *timely.Vertex, out *timely.Output[string]) timely.Pull {
				return func(epoch uint64) (timely.Status, error) {
					out.Send(page)
					if pulls++; pulls == total {
						return timely.Done, nil
					} else if epoch == 0 {
						return timely.EndOfEpoch, nil
					}
					return c.status, nil
				}
			})
			config := simulate(1)
			run := start(t, g, config)
			if settle(config); pulls < c.least || pulls > c.most {
				t.Errorf("the source ran %d pulls ahead, want %d to %d", pulls, c.least, c.most)
			}
			if check(t, run.Finish(bounded(t))); pulls != total {
				t.Errorf("it was pulled %d times, want %d", pulls, total)
			}
		})
	}
}
