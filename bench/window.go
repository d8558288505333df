package main

import (
	"context"
	"os"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/splitmix"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/window"
)

// Event i is at i/100 ms. A watermark follows every eventsPerEpoch.
const (
	eventKeys      = 100_000
	eventsPerMilli = 100
	eventsPerEpoch = 10_000
)

func eventAt(i int) (key uint64, value int64, milli int) {
	return splitmix.Draw(uint64(i), 0) % eventKeys, int64(i % 1000), i / eventsPerMilli
}

func init() {
	tumble := windowCase{events: 50_000_000, kind: window.Tumbling(10 * time.Second), oracle: alignedAnswer(10_000, 10_000)}
	slide := windowCase{events: 20_000_000, kind: window.Sliding(10*time.Second, 2*time.Second), oracle: alignedAnswer(10_000, 2000)}
	session := windowCase{events: 20_000_000, kind: window.Session(2 * time.Second), oracle: sessionAnswer(2000)}
	checkpointed := tumble
	checkpointed.events, checkpointed.checkpoints = 200_000_000, true // long enough for several
	register(
		Case{Name: "window-tumble", About: "count and sum by key, in windows of 10 s", Run: tumble.run},
		Case{Name: "window-slide", About: "likewise, in windows of 10 s every 2 s", Run: slide.run},
		Case{Name: "window-session", About: "likewise, in sessions with a gap of 2 s", Run: session.run},
		Case{Name: "window-checkpoint", About: "window-tumble, with a checkpoint on disk every second", Peer: "window-tumble --checkpoint", Run: checkpointed.run},
	)
}

type windowCase struct {
	events      int
	kind        window.Kind
	oracle      func(events int) Answer
	checkpoints bool
}

func (c windowCase) run(ctx context.Context, t *Trial) error {
	type totals struct{ count, sum int64 }
	countAndSum := window.Aggregator[int64, totals, totals]{
		Add:    func(t *totals, n int64) { t.count, t.sum = t.count+1, t.sum+n },
		Merge:  func(t, part *totals) { t.count, t.sum = t.count+part.count, t.sum+part.sum },
		Result: func(t *totals) totals { return *t },
	}
	type row = window.Event[window.Result[uint64, totals]]
	n := t.Size("events", c.events, 25_000)
	t.Expect(func() Answer { return c.oracle(n) })
	if c.checkpoints {
		dir, err := t.sharedDir(ctx)
		if err != nil {
			return err
		}
		if t.First() {
			defer os.RemoveAll(dir)
		}
		every := time.Duration(t.Size("every_ms", 1000, 1000)) * time.Millisecond
		t.Config.Checkpoints = timely.Checkpoints{Store: checkpoint.Dir(dir), Every: every}
	}
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		events, _ := window.FromEvents(generateEvents(g, n), 0)
		results := window.Aggregate(events, c.kind, countAndSum).Events()
		timely.Sink(results, "tally", exchange.Pipeline[row](), func(v *timely.Vertex) timely.Recv[row] {
			v.Stateless()
			rows, count, sum := t.Tally("rows"), t.Tally("count"), t.Tally("sum")
			return func(_ timely.Time, batch []row) error {
				*rows += int64(len(batch))
				for i := range batch {
					*count += batch[i].Value.Value.count
					*sum += batch[i].Value.Value.sum
				}
				return nil
			}
		})
	})
	t.Report("records_per_s", float64(n)/elapsed.Seconds())
	return err
}

// sharedDir returns a new folder in process 0's $TMPDIR, which all machines must share.
func (t *Trial) sharedDir(ctx context.Context) (dir string, err error) {
	g := timely.NewGraph()
	made := timely.Generate(g, "make folder", func(v *timely.Vertex, out *timely.Output[string]) error {
		if v.Worker() > 0 {
			return nil
		}
		name, err := os.MkdirTemp("", "gyre-bench")
		out.Send(name)
		return err
	})
	timely.Sink(made, "learn folder", exchange.Broadcast[string](), func(*timely.Vertex) timely.Recv[string] {
		return func(_ timely.Time, names []string) error {
			dir = names[0]
			return nil
		}
	})
	config := t.Config
	config.Workers = 1
	err = timely.Run(ctx, g, config)
	return dir, err
}

// generateEvents has worker w of P make the events whose number modulo P is w.
func generateEvents(g *timely.Graph, n int) timely.Stream[window.Event[timely.Pair[uint64, int64]]] {
	type event = window.Event[timely.Pair[uint64, int64]]
	return timely.Source(g, "events", func(v *timely.Vertex, out *timely.Output[event]) timely.Pull {
		v.Stateless() // the epoch is the position
		worker, workers := v.Worker(), v.Workers()
		return func(epoch uint64) (timely.Status, error) {
			first := int(epoch) * eventsPerEpoch
			end := min(first+eventsPerEpoch, n)
			for i := first + (worker+workers-first%workers)%workers; i < end; i += workers {
				key, value, milli := eventAt(i)
				out.Send(event{Value: timely.Pair[uint64, int64]{Key: key, Value: value}, Time: window.Instant(milli) * 1e6})
			}
			if end == n {
				return timely.Done, nil
			}
			return timely.EndOfEpoch, nil
		}
	})
}

// alignedAnswer counts, for each event, the windows that its key has not yet been in.
func alignedAnswer(size, step int) func(int) Answer {
	return func(events int) Answer {
		overlap, seen := size/step, make([]int, eventKeys)
		var rows, sum int64
		for i := range events {
			key, value, milli := eventAt(i)
			last := milli/step + overlap
			rows += int64(min(overlap, last-seen[key]))
			seen[key], sum = last, sum+value
		}
		return Answer{"rows": rows, "count": int64(events * overlap), "sum": sum * int64(overlap)}
	}
}

func sessionAnswer(gap int) func(int) Answer {
	return func(events int) Answer {
		ends := make([]int, eventKeys)
		var rows, sum int64
		for i := range events {
			key, value, milli := eventAt(i)
			if milli >= ends[key] {
				rows++
			}
			ends[key], sum = milli+gap, sum+value
		}
		return Answer{"rows": rows, "count": int64(events), "sum": sum}
	}
}
