package soak

import (
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/window"
)

// The job follows calls between people. Lengths of time are in milliseconds.
const (
	lateness    = 3000
	recentSpan  = 10_000
	slideSize   = 4000
	slideStep   = 2000
	sessionGap  = 3000
	sourceEvery = 50 // the ids that searches start from are its multiples
)

type call struct {
	From, To uint32
	At       int64
}

// A fact is a record of one of the job's answers.
type fact struct {
	Answer     string
	Key        uint32
	Value      int64
	Start, End int64 // of a window
}

type (
	links   = collection.Collection[uint32, uint32]
	link    = collection.Change[uint32, uint32]
	changes = timely.Stream[timely.Pair[fact, int64]]
)

// A job is one process's graph.
type job struct {
	graph      *timely.Graph
	calls      *timely.Input[call]
	links      collection.Input[uint32, uint32]
	facts      *timely.Result[timely.Pair[fact, int64]]
	components *collection.View[uint32, int64] // has their number under key 0
}

func newJob() *job {
	g := timely.NewGraph()
	callsIn, calls := timely.NewInput[call](g, "calls")
	linksIn, edges := collection.NewInput[uint32, uint32](g, "links")

	network := graph.Directed(edges)
	sources := collection.Filter(network.Vertices(), func(id uint32, _ collection.Unit) bool { return id%sourceEvery == 0 })
	wcc := graph.WCC(network)
	roots := collection.Map(collection.Filter(wcc, func(id, least uint32) bool { return id == least }), func(id, _ uint32) (uint32, uint32) { return 0, id })
	starts := collection.Map(sources, func(id uint32, _ collection.Unit) (uint32, uint32) { return id, id })
	reach := collection.Iterate(starts, func(l *loop.Context, known links) links {
		further := collection.Join(known, edges.Enter(l), func(_, source, to uint32) (uint32, uint32) { return to, source })
		return collection.Distinct(further.Concat(starts.Enter(l)))
	})

	events, _ := window.Assign(calls, func(c call) time.Time { return time.UnixMilli(c.At) }, lateness*time.Millisecond)
	byCaller := window.KeyBy(events, func(c call) (uint32, uint32) { return c.From, c.To })

	facts := factsOf("wcc", wcc).Concat(
		factsOf("scc", graph.SCC(network)),
		factsOf("bfs", graph.BFS(network, sources)),
		factsOf("reach", reach),
		factsOf("recent", collection.Count(window.Recent(byCaller, recentSpan*time.Millisecond))),
		countsIn("slide", byCaller, window.Sliding(slideSize*time.Millisecond, slideStep*time.Millisecond)),
		countsIn("session", byCaller, window.Session(sessionGap*time.Millisecond)),
	)
	return &job{g, callsIn, linksIn, timely.Collect(facts), collection.NewView(collection.Count(roots))}
}

func factsOf[V uint32 | int64](answer string, c collection.Collection[uint32, V]) changes {
	return timely.Map(c.Changes(), func(c collection.Change[uint32, V]) timely.Pair[fact, int64] {
		return timely.Pair[fact, int64]{Key: fact{Answer: answer, Key: c.Key, Value: int64(c.Value)}, Value: c.Weight}
	})
}

func countsIn(answer string, calls window.Keyed[uint32, uint32], kind window.Kind) changes {
	counts := window.Aggregate(calls, kind, window.Count[uint32]())
	return timely.Map(counts.Values(), func(r window.Result[uint32, int64]) timely.Pair[fact, int64] {
		return timely.Pair[fact, int64]{Key: fact{answer, r.Key, r.Value, r.Window.Start.Time().UnixMilli(), r.Window.End.Time().UnixMilli()}, Value: 1}
	})
}
