package window_test

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

// expected returns the results of each epoch of a script, and those of its end.
func expected(s script, sh shape, early bool) (epochs [][]result, last []result) {
	punctual, watermarks, _ := s.judge()
	var seen []event
	sizes, previous := map[string]int{}, window.Beginning
	for i, watermark := range watermarks {
		seen, last = append(seen, punctual[i]...), nil
		var want []result
		for _, r := range sh.results(seen) {
			id := fmt.Sprint(r.Key, r.Window)
			if r.Window.End > watermark {
				last = append(last, r)
				if r.Early = true; early && sizes[id] != len(r.Value) {
					want = append(want, r)
				}
			} else if r.Window.End > previous {
				want = append(want, r)
			}
			sizes[id] = len(r.Value)
		}
		epochs, previous = append(epochs, want), watermark
	}
	return epochs, last
}

func TestEachEpochEqualsASequentialAnswer(t *testing.T) {
	forSeeds(t, 200, func(t *testing.T, r *rand.Rand) {
		s, sh, early := randomScript(r), randomShape(r), r.IntN(2) == 0
		s.epochs = append(s.epochs, []event{ev("last", 0, 0)}) // so that the end comes after every epoch
		if early {
			sh.kind = sh.kind.Early()
		}
		got := run(t, r, func(g *timely.Graph) timely.Stream[result] {
			return window.Aggregate(s.stream(g), sh.kind, sortedList()).Values()
		})
		epochs, last := expected(s, sh, early)
		for epoch, want := range epochs {
			sameRecords(t, fmt.Sprint("epoch ", epoch), got[uint64(epoch)], want)
			delete(got, uint64(epoch))
		}
		sameRecords(t, "the end", flatten(got), last)
	})
}

func countedResults(events []event, n int) (want []result) {
	for key, events := range byKey(sorted(events)) {
		for part := range slices.Chunk(events, n) {
			w := window.Window{Start: part[0].Time, End: part[len(part)-1].Time + 1}
			want = append(want, result{Key: key, Window: w, Value: slices.Sorted(slices.Values(values(part)))})
		}
	}
	return want
}

func TestCountedWindows(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, r *rand.Rand) {
		s, n := randomScript(r), 1+r.IntN(7)
		got := run(t, r, func(g *timely.Graph) timely.Stream[result] {
			return window.Aggregate(s.stream(g), window.Counted(n), sortedList()).Values()
		})
		sameRecords(t, "windows", flatten(got), countedResults(s.onTime(), n))
	})
}

func TestResultsCanBeWindowedAgain(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		s, first, second := randomScript(r), randomShape(r), randomShape(r)
		got := run(t, r, func(g *timely.Graph) timely.Stream[result] {
			counts := window.Aggregate(s.stream(g), first.kind, window.Count[int]())
			all := window.KeyBy(counts, func(r window.Result[string, int64]) (string, int) { return "", int(r.Value) })
			return window.Aggregate(all, second.kind, sortedList()).Values()
		})
		var counts []event
		for _, r := range first.results(s.onTime()) {
			counts = append(counts, ev("", len(r.Value), r.Window.End-1))
		}
		sameRecords(t, "windows", flatten(got), second.results(counts))
	})
}

// Work is counted in calls, not in time.
func TestSlidingCostDoesNotGrowWithOverlap(t *testing.T) {
	const events = 5000
	var s script
	for at := range window.Instant(events) {
		s.epochs = append(s.epochs, []event{ev("k", 1, at)})
	}
	sum, merges := window.Sum[int](), 0
	merge := sum.Merge
	sum.Merge = func(total, part *int) { merges++; merge(total, part) }
	g := timely.NewGraph()
	rows := 0
	timely.Subscribe(window.Aggregate(s.stream(g), window.Sliding(1000, 1), sum).Values(), func(_ uint64, results []window.Result[string, int]) error {
		rows += len(results)
		return nil
	})
	must(t, timely.Run(deadline(t), g, timely.Config{Workers: 1}))
	if rows != events+999 || merges > 5*rows {
		t.Fatalf("%d merges for %d rows", merges, rows)
	}
}

func aggregateOf[V, A, R any](t *testing.T, by window.Aggregator[V, A, R], values ...V) R {
	t.Helper()
	var events []window.Event[timely.Pair[int, V]]
	for i, value := range values { // a pane each, so that totals are merged
		events = append(events, window.Event[timely.Pair[int, V]]{Value: timely.Pair[int, V]{Value: value}, Time: window.Instant(i)})
	}
	got := run(t, rand.New(rand.NewPCG(1, 1)), func(g *timely.Graph) timely.Stream[window.Result[int, R]] {
		in, _ := window.FromEvents(replay(g, [][]window.Event[timely.Pair[int, V]]{events}), 0)
		return window.Filter(window.Aggregate(in, window.Sliding(10, 1), by), func(r window.Result[int, R]) bool { return r.Window.Start == 0 }).Values()
	})
	return flatten(got)[0].Value
}

func TestAggregators(t *testing.T) {
	for name, c := range map[string]struct{ got, want any }{
		"count":     {aggregateOf(t, window.Count[string](), "a", "b"), int64(2)},
		"sum":       {aggregateOf(t, window.Sum[int8](), 3, -5), int8(-2)},
		"float sum": {aggregateOf(t, window.FloatSum(), 1e100, 1, -1e100), 1.0},
		"mean":      {aggregateOf(t, window.Mean(), 1, 2, 6), 3.0},
		"min":       {aggregateOf(t, window.Min[int](), 4, 2, 9), 2},
		"max":       {aggregateOf(t, window.Max[int](), -4, -2, -9), -2},
		"NaN":       {math.IsNaN(aggregateOf(t, window.Max[float64](), 1, math.NaN(), 2)), true},
		"max func":  {aggregateOf(t, window.MaxFunc(func(a, b string) int { return len(a) - len(b) }), "b", "aaa", "cc"), "aaa"},
		"both":      {aggregateOf(t, window.Both(window.Min[int](), window.Sum[int]()), 4, 2), window.Two[int, int]{First: 2, Second: 6}},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestExtremeTimesAndSpans(t *testing.T) {
	first, err := window.At(time.Date(1700, 1, 1, 0, 0, 0, 0, time.UTC))
	must(t, err)
	last, err := window.At(time.Date(2199, 12, 31, 23, 59, 59, 999999999, time.UTC))
	must(t, err)
	s, span := script{epochs: [][]event{{ev("k", 1, first)}, {ev("k", 2, last)}}}, window.Instant(window.MaxSpan)
	for _, sh := range []shape{sliding(span, span), sliding(span, span-1), sliding(span, span/3), sliding(1, 1), session(span)} {
		got := run(t, rand.New(rand.NewPCG(1, 1)), func(g *timely.Graph) timely.Stream[result] {
			return window.Aggregate(s.stream(g), sh.kind, sortedList()).Values()
		})
		sameRecords(t, "windows", flatten(got), sh.results(s.onTime()))
	}
}

func TestMistakesAreNamed(t *testing.T) {
	one := script{epochs: [][]event{{ev("k", 1, 5)}}}
	aggregate := func(kind window.Kind) func(*timely.Graph) {
		return func(g *timely.Graph) { window.Aggregate(one.stream(g), kind, sortedList()) }
	}
	assign := func(at time.Time) func(*timely.Graph) {
		return func(g *timely.Graph) {
			window.Assign(replay(g, [][]int{{1}}), func(int) time.Time { return at }, 0)
		}
	}
	type context = window.Context[string, int, int]
	process := func(h window.Handler[string, int, int, int]) func(*timely.Graph) {
		return func(g *timely.Graph) { window.Process(one.stream(g), h) }
	}
	setTimer := func(c *context, _ int) { c.SetTimer(c.Time) }
	for want, build := range map[string]func(*timely.Graph){
		"size is 0s":       aggregate(window.Tumbling(0)),
		"in no window":     aggregate(window.Sliding(1, 2)),
		"more than 104857": aggregate(window.Sliding(time.Hour, 1)),
		"gap is -1ns":      aggregate(window.Session(-1)),
		"window of 0":      aggregate(window.Counted(0)),
		"no early":         aggregate(window.Counted(1).Early()),
		"zero Kind":        aggregate(window.Kind{}),
		"has no time":      assign(time.Time{}),
		"9999-12-31":       assign(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)),
		"needs OnEvent":    process(window.Handler[string, int, int, int]{}),
		"has no OnTimer":   process(window.Handler[string, int, int, int]{OnEvent: setTimer}),
		"is not later":     process(window.Handler[string, int, int, int]{OnEvent: setTimer, OnTimer: func(c *context) { c.SetTimer(c.Time) }}),
		"outside the years": func(g *timely.Graph) {
			script{epochs: [][]event{{ev("k", 1, window.End)}}}.stream(g)
		},
		"must not be negative": func(g *timely.Graph) { script{lateness: -1}.stream(g) },
		"needs all of": func(g *timely.Graph) {
			window.Aggregate(one.stream(g), window.Tumbling(1), window.Aggregator[int, int, int]{})
		},
		"must be in order": func(g *timely.Graph) {
			window.IntervalJoin(one.stream(g), one.stream(g), 2, 1, func(string, window.Event[int], window.Event[int]) int { return 0 })
		},
		"outside every loop": func(g *timely.Graph) {
			window.FromEvents(loop.Enter(loop.New(g.Root(), "loop"), replay(g, one.epochs)), 0)
		},
	} {
		g := timely.NewGraph()
		build(g)
		if err := timely.Run(deadline(t), g, timely.Config{Workers: 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// taxis returns the trips by pickup time and borough, with their totals in cents.
func taxis(t *testing.T) (trips []event) {
	if os.Getenv("GYRE_DATA") == "" {
		t.Skip("GYRE_DATA is not set")
	}
	file, err := os.Open(filepath.Join(os.Getenv("GYRE_DATA"), "events", "taxis.csv"))
	must(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	must(t, err)
	for _, row := range rows[1:] {
		cell := func(name string) string { return row[slices.Index(rows[0], name)] }
		pickup, err := time.Parse(time.DateTime, cell("pickup"))
		must(t, err)
		total, err := strconv.ParseFloat(cell("total"), 64)
		must(t, err)
		trips = append(trips, ev(cell("pickup_borough"), int(math.Round(100*total)), window.Instant(pickup.UnixNano())))
	}
	return trips
}

func TestTaxis(t *testing.T) {
	const minute = window.Instant(time.Minute)
	trips, r := taxis(t), rand.New(rand.NewPCG(2, 2))
	s := script{slices.Collect(slices.Chunk(trips, 500)), window.Unbounded}
	windows := func(kind window.Kind) []result {
		return flatten(run(t, r, func(g *timely.Graph) timely.Stream[result] {
			return window.Aggregate(s.stream(g), kind, sortedList()).Values()
		}))
	}
	for _, sh := range []shape{sliding(60*minute, 60*minute), sliding(60*minute, 25*minute), session(30 * minute)} {
		sameRecords(t, "windows", windows(sh.kind), sh.results(trips))
	}
	sameRecords(t, "counted windows", windows(window.Counted(10)), countedResults(trips, 10))

	days, cents := map[string]int{}, 0
	for _, day := range windows(window.Tumbling(24 * time.Hour)) {
		days[day.Window.Start.String()] += len(day.Value)
		for _, total := range day.Value {
			cents += total
		}
	}
	if n := days["2019-03-14T00:00:00Z"]; len(days) != 32 || n != 260 || cents != 11912497 {
		t.Errorf("%d days, %d trips on 14 March, %d cents", len(days), n, cents)
	}
}
