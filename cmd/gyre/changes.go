package main

import (
	"context"
	"io"
	"strconv"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// A follower is a graph job with --changes, for one type of id.
type follower[N graphio.ID] struct {
	*graphJob
	g               *timely.Graph
	input           *timely.Input[edgeChange[N]]
	mark            func(context.Context) error // gives the open epoch its commit row
	loaded, written *timely.Probe
	bookmark        *bookmark
}

type edgeChange[N graphio.ID] struct {
	Edge   graphio.WeightedEdge[N]
	Copies int64
}

// follow runs a graph job with --changes.
func follow[N graphio.ID](ctx context.Context, j *graphJob) error {
	f := &follower[N]{graphJob: j, g: timely.NewGraph()}
	f.bookmark = j.newBookmark(f.g)
	switch ids := graphio.AppendID[N]; j.name {
	case "wcc":
		watch(f, graph.WCC(f.graph()), ids)
	case "scc":
		watch(f, graph.SCC(f.graph()), ids)
	case "bfs":
		watch(f, graph.BFS(f.graph(), f.sources()), appendInt)
	case "sssp":
		lengths, vertices := f.lengths()
		watch(f, graph.SSSP(lengths, f.sources(), vertices), appendFloat)
	case "pagerank":
		watch(f, graph.PageRank(f.graph(), j.iterations, j.damping), appendFloat)
	case "cdlp":
		watch(f, graph.CDLP(f.graph(), j.iterations), ids)
	case "lcc":
		watch(f, graph.LCC(f.graph()), appendFloat)
	case "triangles":
		watch(f, graph.Triangles(f.graph()), appendInt)
	case "kcore":
		watch(f, graph.KCore(f.graph()), appendInt)
	}
	if !j.first() {
		return j.compute(ctx, f.g, nil)
	}
	// The cause reaches the other processes, which must know to widen their ids too.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return j.compute(ctx, f.g, func(c *timely.Computation) error {
		err := f.feed(ctx, c)
		if err != nil {
			fail(err)
			_ = c.Wait(context.WithoutCancel(ctx)) // it ends with err
		}
		return err
	})
}

func (f *follower[N]) graph() *graph.Graph[N] {
	edges, vertices := changing(f, (*graphio.Reader[N]).Read,
		func(e graphio.WeightedEdge[N]) graphio.Edge[N] { return graphio.Edge[N]{From: e.From, To: e.To} },
		func(e graphio.Edge[N], copies int64) collection.Change[N, N] {
			return collection.Change[N, N]{Key: e.From, Value: e.To, Weight: copies}
		})
	if f.file.Undirected() {
		return graph.Undirected(edges, vertices)
	}
	return graph.Directed(edges, vertices)
}

func (f *follower[N]) lengths() (graph.Lengths[N], graph.Set[N]) {
	type arc = collection.Arc[N, float64]
	edges, vertices := changing(f, (*graphio.Reader[N]).ReadWeighted,
		func(e graphio.WeightedEdge[N]) graphio.WeightedEdge[N] { return e },
		func(e graphio.WeightedEdge[N], copies int64) collection.Change[N, arc] {
			return collection.Change[N, arc]{Key: e.From, Value: arc{To: e.To, Weight: e.Weight}, Weight: copies}
		})
	if f.file.Undirected() {
		edges = edges.Concat(collection.Map(edges, func(from N, a arc) (N, arc) { return a.To, arc{To: from, Weight: a.Weight} }))
	}
	return edges, vertices
}

// changing returns the edges of the file and its changes, and the declared vertices.
func changing[N graphio.ID, E any, V comparable](f *follower[N], read func(*graphio.Reader[N], []E) (int, error),
	asRead func(graphio.WeightedEdge[N]) E, record func(edge E, copies int64) collection.Change[N, V],
) (collection.Collection[N, V], graph.Set[N]) {
	edges, vertices := load(f.graphJob, f.g, read)
	input, changes := timely.NewInput[edgeChange[N]](f.g, "changes")
	f.input, f.loaded = input, timely.NewProbe(vertices)
	first := timely.Map(edges, func(e E) collection.Change[N, V] { return record(e, 1) })
	later := timely.Map(changes, func(c edgeChange[N]) collection.Change[N, V] { return record(asRead(c.Edge), c.Copies) })
	return collection.From(first.Concat(later), "edges"), setOf(vertices, "vertices")
}

func (f *follower[N]) sources() graph.Set[N] { return only(f.g, sourceID[N](f.graphJob)) }

// only returns the set of one source.
func only[N comparable](g *timely.Graph, source N) graph.Set[N] {
	return setOf(timely.Generate(g, "source", func(v *timely.Vertex, out *timely.Output[N]) error {
		if v.Worker() == 0 {
			out.Send(source)
		}
		return nil
	}), "source")
}

func setOf[N comparable](members timely.Stream[N], name string) graph.Set[N] {
	type change = collection.Change[N, collection.Unit]
	return collection.Fixed(timely.Map(members, func(n N) change { return change{Key: n, Weight: 1} }), name)
}

// watch writes a result's changes.
func watch[N graphio.ID, V comparable](f *follower[N], result collection.Collection[N, V], appendValue appender[V]) {
	changes := result.Changes()
	if f.source != "" {
		changes = fromSource(f.graphJob, changes)
	}
	f.mark = func(context.Context) error { return nil }
	if f.markEpochs {
		input, marks := timely.NewInput[collection.Change[N, V]](f.g, "marks")
		f.mark = func(ctx context.Context) error { return input.Send(ctx, collection.Change[N, V]{}) }
		changes = changes.Concat(marks)
	}
	f.written = emit(f.session, changes, changeRows[N](appendValue))
}

// changeRows is the format "epoch  +|-  id  value", sorted by id and then with
// removals first. A change of no weight stands for the row "epoch  commit".
func changeRows[N graphio.ID, V any](appendValue appender[V]) format[collection.Change[N, V]] {
	return func(w io.Writer, epoch uint64, changes []collection.Change[N, V]) error {
		start := append(strconv.AppendUint(nil, epoch, 10), '\t')
		var ending []byte
		removals, kept := 0, changes[:0]
		for _, c := range changes {
			if c.Weight == 0 {
				ending = append(append(ending, start...), "commit\n"...)
			} else if kept = append(kept, c); c.Weight < 0 {
				kept[removals], kept[len(kept)-1] = c, kept[removals]
				removals++
			}
		}
		return writeSorted(w, kept, func(c collection.Change[N, V]) N { return c.Key }, ending, func(text []byte, c collection.Change[N, V]) []byte {
			sign := byte('+')
			if c.Weight < 0 {
				sign = '-'
			}
			text = graphio.AppendID(append(append(text, start...), sign, '\t'), c.Key)
			return append(appendValue(append(text, '\t'), c.Value), '\n')
		})
	}
}
