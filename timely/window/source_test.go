package window_test

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

func TestLateEventsAreSetAsideAndCounted(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, r *rand.Rand) {
		s := randomScript(r)
		var counts []func() int64
		got := run(t, r, func(g *timely.Graph) timely.Stream[event] {
			_, late := window.FromEvents(replay(g, s.epochs), s.lateness)
			counts = append(counts, late.Count)
			return late.Events
		})
		_, _, want := s.judge()
		sameRecords(t, "late events", flatten(got), want)
		if n := counts[0](); n != int64(len(want)) {
			t.Fatalf("counted %d of %d", n, len(want))
		}
	})
}

func TestSplitsHoldTheWatermarkBackUntilIdleOrEnded(t *testing.T) {
	type record = window.SplitRecord[int64]
	data := func(split int32, at int64) record { return record{Split: split, Value: at} }
	signal := func(split int32, s window.Signal) record { return record{Split: split, Signal: s} }
	epochs := [][]record{
		0: {signal(0, window.Opened), signal(1, window.Opened), data(0, 100)},
		1: {data(1, 20), data(1, 15)},
		2: {data(0, 110), signal(1, window.Idle)},
		3: {data(0, 130), signal(1, window.Idle), data(1, 50)}, // awake, and late
		4: {data(1, 120)},
		5: {data(1, 200), signal(1, window.Idle), signal(0, window.Idle)},
		6: {data(0, 300), signal(0, window.Ended), data(1, 250)},
		7: {signal(1, window.Ended)},
	}
	want := map[uint64][]window.Instant{1: {15}, 2: {105}, 4: {115}, 5: {195}, 6: {245}, 7: {295}, 8: {window.End}}
	forSeeds(t, 20, func(t *testing.T, r *rand.Rand) {
		var lates []window.Late[int64]
		got := run(t, r, func(g *timely.Graph) timely.Stream[window.Instant] {
			records := timely.Source(g, "splits", func(v *timely.Vertex, out *timely.Output[record]) timely.Pull {
				return func(epoch uint64) (timely.Status, error) {
					if int(epoch) == len(epochs) {
						return timely.Done, nil
					}
					for _, r := range epochs[epoch] {
						if int(r.Split)%v.Workers() == v.Worker() {
							out.Send(r)
						}
					}
					return timely.EndOfEpoch, nil
				}
			})
			events, late := window.FromSplits(records, func(at int64) time.Time { return time.Unix(0, at) }, 5)
			lates = append(lates, late)
			return events.Watermarks()
		})
		if !reflect.DeepEqual(got, want) || lates[0].Count() != 1 {
			t.Fatalf("got %d and %d late, want %d and 1", got, lates[0].Count(), want)
		}
	})
}

func TestMarksCloseWindowsWithoutEvents(t *testing.T) {
	ctx, g := deadline(t), timely.NewGraph()
	input, events := timely.NewInput[event](g, "events")
	heartbeats, marks := timely.NewInput[window.Mark](g, "marks")
	in, late := window.FromMarks(events, marks)
	slow := window.Async(in, 4, func(_ context.Context, p pair) (pair, error) { return p, nil })
	results := timely.Collect(window.Aggregate(slow, window.Tumbling(10), sortedList()).Values())
	c, err := timely.Start(ctx, g, timely.Config{Workers: 2})
	must(t, err)
	defer c.Close()
	expect := func(want ...result) {
		t.Helper()
		got, err := results.At(ctx, c.Advance())
		must(t, err)
		sameRecords(t, "results", got, want)
	}

	must(t, input.Send(ctx, ev("k", 1, 3), ev("k", 2, 10)))
	expect()
	must(t, heartbeats.Send(ctx, window.Mark{Watermark: 10}))
	expect(result{Key: "k", Window: window.Window{End: 10}, Value: []int{1}})
	heartbeats.Close() // the events go on
	expect()
	must(t, input.Send(ctx, ev("k", 3, 11), ev("k", 4, 9)))
	expect()
	input.Close()
	expect(result{Key: "k", Window: window.Window{Start: 10, End: 20}, Value: []int{2, 3}})
	if must(t, c.Wait(ctx)); late.Count() != 1 {
		t.Fatalf("%d late", late.Count())
	}
}

func TestInOrderLatenessIgnoresEpochs(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		s, sh := randomScript(r), randomShape(r)
		var lates []window.Late[event]
		got := run(t, r, func(g *timely.Graph) timely.Stream[result] {
			whole := timely.FlatMap(replay(g, slices.Collect(slices.Chunk(s.epochs, 1))), func(epoch []event, emit func(event)) {
				for _, e := range epoch {
					emit(e)
				}
			})
			events, late := window.AssignInOrder(whole, func(e event) time.Time { return e.Time.Time() }, s.lateness)
			lates = append(lates, late)
			return window.Aggregate(window.Map(events, func(e event) pair { return e.Value }), sh.kind, sortedList()).Values()
		})
		singly := script{slices.Collect(slices.Chunk(slices.Concat(s.epochs...), 1)), s.lateness}
		sameRecords(t, "windows", flatten(got), sh.results(singly.onTime()))
		if _, _, late := singly.judge(); lates[0].Count() != int64(len(late)) {
			t.Fatalf("counted %d of %d", lates[0].Count(), len(late))
		}
	})
}

func TestInOrderRefusesSeveralSenders(t *testing.T) {
	g := timely.NewGraph()
	events := timely.Generate(g, "events", func(v *timely.Vertex, out *timely.Output[event]) error {
		out.Send(ev("k", v.Worker(), 0))
		return nil
	})
	window.AssignInOrder(events, func(e event) time.Time { return e.Time.Time() }, 0)
	if err := timely.Run(deadline(t), g, timely.Config{Workers: 2}); err == nil || !strings.Contains(err.Error(), "Options.InOrder") {
		t.Fatalf("got %v", err)
	}
}
