package window_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

// reminders sums a key's values. An odd value sets a timer that reports the sum, a
// multiple of 10 cancels the one that is 2 ahead, and 99 clears everything.
func reminders(ttl time.Duration) window.Handler[string, int, int, string] {
	type context = window.Context[string, int, string]
	return window.Handler[string, int, int, string]{
		TTL: ttl,
		OnEvent: func(c *context, value int) {
			switch *c.State() += value; {
			case value == 99:
				c.Clear()
			case value%2 == 1:
				c.SetTimer(c.Time + window.Instant(value%15))
			case value%10 == 0:
				c.CancelTimer(c.Time + 2)
			}
		},
		OnTimer:  func(c *context) { c.Emit(fmt.Sprint(c.Key, " timer ", int64(c.Time), *c.State())) },
		OnExpire: func(c *context) { c.Emit(fmt.Sprint(c.Key, " expired ", *c.State())) },
	}
}

// remind does what reminders should, one nanosecond at a time.
func remind(all []event, ttl window.Instant) (log []string) {
	for key, events := range byKey(all) {
		sum, live, timers, last := 0, false, map[window.Instant]bool{}, events[len(events)-1].Time
		expiry := window.End
		for now := events[0].Time; now < last+50; now++ {
			if now == expiry {
				if live {
					log = append(log, fmt.Sprint(key, " expired ", sum))
				}
				sum, live, timers = 0, false, map[window.Instant]bool{}
			}
			for ; len(events) > 0 && events[0].Time == now; events = events[1:] {
				value := events[0].Value.Value
				if sum, live = sum+value, true; ttl > 0 {
					expiry = now + ttl
				}
				switch {
				case value == 99:
					sum, live, timers = 0, false, map[window.Instant]bool{}
				case value%2 == 1:
					timers[now+window.Instant(value%15)] = true
				case value%10 == 0:
					delete(timers, now+2)
				}
			}
			if timers[now] {
				log = append(log, fmt.Sprint(key, " timer ", int64(now), sum))
			}
		}
		if live {
			log = append(log, fmt.Sprint(key, " expired ", sum))
		}
	}
	return log
}

func TestProcessEqualsASequentialAnswer(t *testing.T) {
	forSeeds(t, 80, func(t *testing.T, r *rand.Rand) {
		s, ttl := randomScript(r), r.IntN(20)*r.IntN(2)
		got := run(t, r, func(g *timely.Graph) timely.Stream[string] {
			return window.Process(s.stream(g), reminders(time.Duration(ttl))).Values()
		})
		sameRecords(t, "log", flatten(got), remind(s.onTime(), window.Instant(ttl)))
	})
}

func TestARepeatingTimerStopsAtTheEnd(t *testing.T) {
	type context = window.Context[string, struct{}, int64]
	for _, lateness := range []time.Duration{0, 12, window.Unbounded} {
		s := script{epochs: [][]event{{ev("k", 1, 0)}, {ev("other", 0, 25)}}, lateness: lateness}
		got := run(t, rand.New(rand.NewPCG(uint64(lateness), 1)), func(g *timely.Graph) timely.Stream[int64] {
			return window.Process(s.stream(g), window.Handler[string, int, struct{}, int64]{
				OnEvent: func(c *context, start int) {
					if start == 1 {
						c.SetTimer(c.Time - 5)
					}
				},
				OnTimer: func(c *context) {
					c.Emit(int64(c.Time))
					c.SetTimer(c.Time + 10)
				},
			}).Values()
		})
		sameRecords(t, fmt.Sprint("timers with lateness ", lateness), flatten(got), []int64{0, 10, 20, 30})
	}
}

func TestIntervalJoin(t *testing.T) {
	type match = window.Event[string]
	describe := func(key string, a, b window.Event[int]) string {
		return fmt.Sprint(key, a.Value, int64(a.Time), b.Value, int64(b.Time))
	}
	forSeeds(t, 50, func(t *testing.T, r *rand.Rand) {
		left, right := randomScript(r), randomScript(r)
		lower := time.Duration(r.IntN(20) - 12)
		upper := lower + time.Duration(r.IntN(10))
		got := run(t, r, func(g *timely.Graph) timely.Stream[match] {
			return window.IntervalJoin(left.stream(g), right.stream(g), lower, upper, describe).Events()
		})
		var want []match
		bs := right.onTime()
		for _, a := range left.onTime() {
			for _, b := range bs {
				if d := time.Duration(b.Time - a.Time); a.Value.Key == b.Value.Key && lower <= d && d <= upper {
					text := describe(a.Value.Key, window.Event[int]{Value: a.Value.Value, Time: a.Time}, window.Event[int]{Value: b.Value.Value, Time: b.Time})
					want = append(want, match{Value: text, Time: max(a.Time, b.Time)})
				}
			}
		}
		sameRecords(t, "matches", flatten(got), want)
	})
}

func TestWindowJoin(t *testing.T) {
	type match = window.Result[string, [2]int]
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		left, right, sh := randomScript(r), randomScript(r), randomShape(r)
		got := run(t, r, func(g *timely.Graph) timely.Stream[match] {
			return window.Join(left.stream(g), right.stream(g), sh.kind, func(_ string, a, b int) [2]int { return [2]int{a, b} }).Values()
		})
		const second = 1000 // added to the right side's values
		both := left.onTime()
		for _, e := range right.onTime() {
			both = append(both, ev(e.Value.Key, second+e.Value.Value, e.Time))
		}
		var want []match
		for _, r := range sh.results(both) {
			for _, a := range r.Value {
				for _, b := range r.Value {
					if a < second && b >= second {
						want = append(want, match{Key: r.Key, Window: r.Window, Value: [2]int{a, b - second}})
					}
				}
			}
		}
		sameRecords(t, "matches", flatten(got), want)
	})
}
