package formattest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/window"
)

// A record is an event, or a change to a collection.
type record struct {
	Key, Value uint32
	Weight     int64
	Second     int64
}

type (
	records = timely.Stream[record]
	rows    = timely.Stream[string] // each starts with the name of an answer, and a colon
	numbers = collection.Collection[uint32, uint32]
)

type place struct {
	Town  string
	Floor uint8
	Since time.Time
}

func name(n uint32) string { return fmt.Sprint("key ", n) }

func placeOf(n uint32) place { return place{name(n / 2), uint8(n), time.Unix(int64(n), 0).UTC()} }

// A job is a dataflow and its input.
type job struct {
	name   string
	epochs [][]record
	build  func(records) rows
	// appends names the stages that must have saved changes after a whole chunk.
	appends []string
}

// A stored checkpoint covers the first epochs: a large one, and small ones that are saved as changes.
const savedEpochs = 4

// script returns the epochs of so many keys and values. Later ones remove records as well as add them.
func script(keys, values uint32, first int) (epochs [][]record) {
	random := rand.New(rand.NewPCG(1, 2))
	var present []record
	few := max(1, first/300)
	for epoch, size := range []int{first, few, few, few, first / 8, 3, first / 8, first / 4} {
		var changes []record
		for range size {
			r := record{random.Uint32N(keys), random.Uint32N(values), 1, 1000 + 4*int64(epoch) + random.Int64N(12)}
			if changes, present = append(changes, r), append(present, r); epoch > 0 {
				changes, present = append(changes, record{present[0].Key, present[0].Value, -1, r.Second + 1}), present[1:]
			}
		}
		epochs = append(epochs, changes)
	}
	return epochs
}

var jobs = []job{
	{"integers", script(8, 60, 320), keyed(func(n uint32) uint32 { return n }), []string{"index", "min", "tumbl", "session"}},
	{"strings", script(8, 60, 320), keyed(name), []string{"index", "min", "tumbl", "session"}},
	{"structs", script(8, 60, 320), keyed(placeOf), []string{"index", "min", "tumbl", "session"}},
	{"reductions", script(8, 60, 320), reductions, []string{"keep", "reduce", "view"}},
	{"bulk", script(64, 2000, 20_000), bulk, []string{"index", "keep"}},
	{"paths", script(500, 500, 900), paths, []string{"spread"}},
	{"graphs", script(12, 12, 32), graphs, nil},
	{"windows", script(8, 60, 64), windows, []string{"sliding", "table"}},
}

func rowsOf[T any](answer string, in timely.Stream[T]) rows {
	return timely.Map(in, func(record T) string { return fmt.Sprint(answer, ": ", record) })
}

func collect[K comparable](in records, key func(uint32) K) collection.Collection[K, uint32] {
	return collection.From(timely.Map(in, func(r record) collection.Change[K, uint32] {
		return collection.Change[K, uint32]{Key: key(r.Key), Value: r.Value, Weight: r.Weight}
	}), "records")
}

func same(n uint32) uint32 { return n }

func timeOf(r record) time.Time { return time.Unix(r.Second, 0) }

func events[K comparable](in records, key func(uint32) K) window.Keyed[K, uint32] {
	timed, _ := window.Assign(in, timeOf, 10*time.Second)
	return window.KeyBy(timed, func(r record) (K, uint32) { return key(r.Key), r.Value })
}

// keyed has each way of laying keys out.
func keyed[K comparable](key func(uint32) K) func(records) rows {
	return func(in records) rows {
		c, timed := collect(in, key), events(in, key)
		least := collection.Min(c)
		totals := timely.Unary(timely.Map(in, func(r record) K { return key(r.Key) }), "totals", exchange.ByValue[K](),
			func(v *timely.Vertex, out *timely.Output[string]) timely.Recv[K] {
				counts := scope.NewKeyed[K, []int](v, "counts")
				return func(_ timely.Time, batch []K) error {
					for _, k := range batch {
						list, _ := counts.Put(k)
						*list = append(*list, len(*list))
						out.Send(fmt.Sprint("keyed: ", k, len(*list)))
					}
					return nil
				}
			})
		return totals.Concat(
			rowsOf("join", collection.Join(c, least, func(k K, value, least uint32) (K, uint32) { return k, value - least }).Changes()),
			rowsOf("tumbling", window.Aggregate(timed, window.Tumbling(10*time.Second), window.Sum[uint32]()).Values()),
			rowsOf("session", window.Aggregate(timed, window.Session(20*time.Second), window.Sum[uint32]()).Values()),
		)
	}
}

// lastView is that of the newest graph, if it has one.
var lastView *collection.View[uint32, uint32]

func reductions(in records) rows {
	c := collect(in, same)
	lastView = collection.NewView(c)
	halves := collection.Iterate(c, func(_ *loop.Context, c numbers) numbers {
		return collection.Distinct(collection.Map(c, func(k, v uint32) (uint32, uint32) { return k, v >> (1 - v%2) }))
	})
	return rowsOf("count", collection.Count(c).Changes()).Concat(
		rowsOf("sum", collection.Sum(collection.Map(c, func(k, v uint32) (uint32, int) { return k, int(v) })).Changes()),
		rowsOf("float sum", collection.Sum(collection.Map(c, func(k, v uint32) (uint32, float64) { return k, 1 / float64(v+1) })).Changes()),
		rowsOf("top", collection.TopK(c, 3).Changes()),
		rowsOf("reduce", collection.Reduce(c, func(_ uint32, values []collection.Weighted[uint32], emit func(uint32)) {
			emit(values[len(values)/2].Value)
		}).Changes()),
		rowsOf("antijoin", collection.Antijoin(c, collection.Filter(c, func(_, v uint32) bool { return v == 7 })).Changes()),
		rowsOf("iterate", halves.Changes()),
		rowsOf("recompute", collection.Recompute(c, func(all timely.Stream[timely.Pair[uint32, uint32]]) timely.Stream[timely.Pair[uint32, int64]] {
			return timely.Count(timely.Map(all, func(p timely.Pair[uint32, uint32]) uint32 { return p.Key }))
		}).Changes()),
	)
}

// bulk is for an epoch so large that a worker's index stores it as a run.
func bulk(in records) rows {
	c := collect(in, same)
	few := collection.Filter(c, func(_, v uint32) bool { return v < 4 })
	return rowsOf("join", collection.Join(c, few, func(k, a, b uint32) (uint32, uint32) { return k, a + b }).Changes())
}

func paths(in records) rows {
	edges := collect(in, same)
	seeds := collection.Map(collection.Filter(edges, func(from, _ uint32) bool { return from < 20 }), func(from, _ uint32) (uint32, uint32) { return from, 0 })
	return rowsOf("hops", collection.Propagate(seeds, edges, func(hops uint32) uint32 { return hops + 1 }).Changes())
}

func graphs(in records) rows {
	g := graph.Directed(collect(in, same))
	return rowsOf("triangles", graph.Triangles(g).Changes()).Concat(
		rowsOf("lcc", graph.LCC(g).Changes()),
		rowsOf("wcc", graph.WCC(g).Changes()),
		rowsOf("scc", graph.SCC(g).Changes()),
		rowsOf("kcore", graph.KCore(g).Changes()),
	)
}

func windows(in records) rows {
	timed := events(in, same)
	count := window.Count[uint32]()
	floats := window.KeyBy(timed, func(p timely.Pair[uint32, uint32]) (uint32, float64) { return p.Key, 1 / float64(p.Value+1) })
	bySplit, _ := window.FromSplits(timely.Exchange(timely.Map(in, func(r record) window.SplitRecord[record] {
		return window.SplitRecord[record]{Value: r, Split: int32(min(r.Second-1000, 3))} // the first splits fall silent
	}), exchange.Gather[window.SplitRecord[record]]()), timeOf, 10*time.Second)
	type context = window.Context[uint32, []uint32, string]
	return rowsOf("sliding", window.Aggregate(floats, window.Sliding(12*time.Second, 4*time.Second), window.Mean()).Values()).Concat(
		rowsOf("early", window.Aggregate(timed, window.Tumbling(20*time.Second).Early(), window.Max[uint32]()).Values()),
		rowsOf("counted", window.Aggregate(timed, window.Counted(4), count).Values()),
		rowsOf("join", window.Join(timed, timed, window.Tumbling(2*time.Second), func(_, a, b uint32) uint32 { return 100*a + b }).Values()),
		rowsOf("interval", window.IntervalJoin(timed, timed, time.Second, 3*time.Second, func(_ uint32, a, b window.Event[uint32]) uint32 {
			return 100*a.Value + b.Value
		}).Values()),
		rowsOf("recent", window.Recent(timed, 8*time.Second).Changes()),
		rowsOf("contents", window.Contents(timed, window.Tumbling(8*time.Second)).Changes()),
		rowsOf("table", window.Table(timed, nil).Changes()),
		rowsOf("splits", bySplit.Watermarks()),
		rowsOf("process", window.Process(timed, window.Handler[uint32, uint32, []uint32, string]{
			TTL: time.Minute,
			OnEvent: func(c *context, value uint32) {
				*c.State() = append(*c.State(), value)
				c.SetTimer(c.Time.Add(7 * time.Second))
			},
			OnTimer: func(c *context) { c.Emit(fmt.Sprint(c.Key, c.Time, *c.State())) },
		}).Values()),
	)
}

func answerOf(row string) string {
	answer, _, _ := strings.Cut(row, ":")
	return answer
}
