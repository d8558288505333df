package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/static"
)

// once runs a graph job without --changes.
func once[N graphio.ID](ctx context.Context, j *graphJob) error {
	if _, names := any(*new(N)).(graphio.Name); !names && os.Getenv("GOGC") == "" {
		// The heap is a few large arrays of numbers, so a collection costs next to nothing,
		// and each phase can reuse the memory of the one before.
		defer debug.SetGCPercent(debug.SetGCPercent(40))
	}
	g := timely.NewGraph()
	graph := func() static.Graph[N] {
		edges, vertices := load(j, g, graphio.Read[N])
		return static.Graph[N]{Edges: edges, Vertices: vertices, Undirected: j.file.Undirected()}
	}
	switch s, ids := j.session, pairRows[N](graphio.AppendID[N]); j.name {
	case "wcc":
		emit(s, static.WCC(graph()), ids)
	case "scc":
		emit(s, static.SCC(graph()), ids)
	case "bfs":
		emit(s, fromSource(j, static.BFS(graph(), sourceID[N](j))), pairRows[N](appendInt[uint32]))
	case "sssp":
		edges, vertices := load(j, g, graphio.ReadWeighted[N])
		weighted := static.WeightedGraph[N]{Edges: edges, Vertices: vertices, Undirected: j.file.Undirected()}
		emit(s, fromSource(j, static.SSSP(weighted, sourceID[N](j))), pairRows[N](appendFloat))
	case "pagerank":
		emit(s, static.PageRank(graph(), j.iterations, j.damping), pairRows[N](appendFloat))
	case "cdlp":
		emit(s, static.CDLP(graph(), j.iterations), ids)
	case "lcc":
		emit(s, static.LCC(graph()), pairRows[N](appendFloat))
	case "triangles":
		emit(s, static.Triangles(graph()), pairRows[N](appendInt[int64]))
	case "kcore":
		emit(s, static.KCore(graph()), pairRows[N](appendInt[uint32]))
	}
	return j.compute(ctx, g, nil)
}

// fromSource passes on the result of a search. It fails the job, before any output,
// if epoch 0 has none: a source that exists reaches itself.
func fromSource[T any](j *graphJob, result timely.Stream[T]) timely.Stream[T] {
	stage := scope.NewStage(result.Scope(), "check source").On(1)
	inlet, outlet := scope.AddInput(stage, result, exchange.Gather[T]()), scope.AddOutput[T](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		out, reached := outlet.Open(v), false
		inlet.OnRecv(v, func(t timely.Time, batch []T) error {
			reached = reached || t.Epoch == 0
			out.Forward(batch)
			return nil
		})
		v.OnNotify(func(timely.Time) error {
			if !reached {
				return &textfile.Error{File: j.options.Name, Err: fmt.Errorf("the --source %q is not a vertex of the graph", j.source)}
			}
			return nil
		})
		if v.Now().Epoch == 0 {
			v.NotifyAt(v.Now())
		}
	})
	return outlet.Stream()
}
