package main

import (
	"context"
	"strconv"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

type eventStream = window.Keyed[uint64, int64]

// These run the other operators of package window on the events of window-tumble.
func init() {
	const tumble, near = 10_000, 500 // milliseconds
	count, tumbling := window.Count[int64](), window.Tumbling(tumble*time.Millisecond)
	add := func(name, about string, events int, rows func(events int) int64, build func(*Trial, eventStream)) {
		register(Case{Name: "stream-" + name, Peer: "-", About: about, Run: func(ctx context.Context, t *Trial) error {
			n := t.Size("events", events, 25_000)
			t.Expect(func() Answer { return Answer{"rows": rows(n)} })
			elapsed, err := t.Time(ctx, func(g *timely.Graph) {
				events, _ := window.FromEvents(generateEvents(g, n), 0)
				build(t, events)
			})
			t.Report("records_per_s", float64(n)/elapsed.Seconds())
			return err
		}})
	}
	add("names", "tumbling windows with string keys", 20_000_000, func(n int) int64 { return alignedAnswer(tumble, tumble)(n)["rows"] }, func(t *Trial, in eventStream) {
		names := make([]string, eventKeys)
		for key := range names {
			names[key] = "user" + strconv.Itoa(key)
		}
		named := window.KeyBy(in, func(e timely.Pair[uint64, int64]) (string, int64) { return names[e.Key], e.Value })
		tallyRecords(t, "rows", window.Aggregate(named, tumbling, count).Events())
	})
	hot := func(key uint64) uint64 { return key * (key & 1) }
	add("skewed", "tumbling windows where one key has half the events", 50_000_000, rowsByKey(hot, func(last *int, milli int, _ int64) int {
		before := *last
		*last = milli/tumble + 1
		return min(*last-before, 1)
	}), func(t *Trial, in eventStream) {
		skewed := window.KeyBy(in, func(e timely.Pair[uint64, int64]) (uint64, int64) { return hot(e.Key), e.Value })
		tallyRecords(t, "rows", window.Aggregate(skewed, tumbling, count).Events())
	})
	same := func(key uint64) uint64 { return key }
	add("counted", "windows of 10 events, which go through Process", 10_000_000, rowsByKey(same, func(seen *int, _ int, _ int64) int {
		*seen++
		return (*seen+9)/10 - (*seen+8)/10
	}), func(t *Trial, in eventStream) {
		tallyRecords(t, "rows", window.Aggregate(in, window.Counted(10), count).Events())
	})
	sides := func(in eventStream) (even, odd eventStream) {
		return window.Filter(in, func(e timely.Pair[uint64, int64]) bool { return e.Value%2 == 0 }),
			window.Filter(in, func(e timely.Pair[uint64, int64]) bool { return e.Value%2 == 1 })
	}
	add("join", "even values with odd ones, in windows of 1 s", 5_000_000, pairsWhere(func(a, b int) bool { return a/1000 == b/1000 }), func(t *Trial, in eventStream) {
		even, odd := sides(in)
		tallyRecords(t, "rows", window.Join(even, odd, window.Tumbling(time.Second), func(_ uint64, a, b int64) int64 { return a + b }).Events())
	})
	add("interval", "even values with odd ones within 0.5 s", 5_000_000, pairsWhere(func(a, b int) bool { return b-a <= near }), func(t *Trial, in eventStream) {
		even, odd := sides(in)
		sum := func(_ uint64, a, b window.Event[int64]) int64 { return a.Value + b.Value }
		tallyRecords(t, "rows", window.IntervalJoin(even, odd, -near*time.Millisecond, near*time.Millisecond, sum).Events())
	})
}

// rowsByKey adds up the rows that each event causes, given a state for its key.
func rowsByKey[S any](keyOf func(uint64) uint64, caused func(state *S, milli int, value int64) int) func(int) int64 {
	return func(events int) (rows int64) {
		states := make([]S, eventKeys)
		for i := range events {
			key, value, milli := eventAt(i)
			rows += int64(caused(&states[keyOf(key)], milli, value))
		}
		return rows
	}
}

// pairsWhere counts a key's pairs of an even and an odd value whose times are close.
func pairsWhere(near func(earlier, later int) bool) func(int) int64 {
	return rowsByKey(func(key uint64) uint64 { return key }, func(times *[2][]int, milli int, value int64) int {
		own, other := &times[value%2], &times[1-value%2]
		for len(*other) > 0 && !near((*other)[0], milli) {
			*other = (*other)[1:]
		}
		*own = append(*own, milli)
		return len(*other)
	})
}
