package main

import (
	"context"
	"io"
	"strconv"

	"github.com/gyre/gyre/cmd/gyre/internal/live"
	"github.com/gyre/gyre/cmd/gyre/internal/live/integers"
	"github.com/gyre/gyre/cmd/gyre/internal/live/names"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// A follower is a graph job with --changes, for one type of id.
type follower[N graphio.ID] struct {
	*graphJob
	g               *timely.Graph
	input           *timely.Input[live.EdgeChange[N]]
	mark            func(context.Context) error // gives the open epoch its commit row
	loaded, written *timely.Probe
	bookmark        *bookmark
}

func followIntegers(ctx context.Context, j *graphJob) error { return follow(ctx, j, integers.Build) }
func followNames(ctx context.Context, j *graphJob) error    { return follow(ctx, j, names.Build) }

// follow runs a graph job with --changes.
func follow[N graphio.ID](ctx context.Context, j *graphJob, build func(live.Job[N]) timely.Stream[live.Change[N]]) error {
	f := &follower[N]{graphJob: j, g: timely.NewGraph()}
	f.bookmark = j.newBookmark(f.g)
	f.watch(build(f.job()))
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

// job has the edges of the file, and then its changes.
func (f *follower[N]) job() live.Job[N] {
	job := live.Job[N]{Name: f.name, Undirected: f.file.Undirected(), Iterations: f.iterations, Damping: f.damping}
	if f.name == "sssp" {
		edges, vertices := load(f.graphJob, f.g, graphio.ReadWeighted[N])
		job.Vertices, job.Edges = vertices, timely.Map(edges, func(e graphio.WeightedEdge[N]) live.EdgeChange[N] {
			return live.EdgeChange[N]{Edge: e, Copies: 1}
		})
	} else {
		edges, vertices := load(f.graphJob, f.g, graphio.Read[N])
		job.Vertices, job.Edges = vertices, timely.Map(edges, func(e graphio.Edge[N]) live.EdgeChange[N] {
			return live.EdgeChange[N]{Edge: graphio.WeightedEdge[N]{From: e.From, To: e.To}, Copies: 1}
		})
	}
	if f.source != "" {
		job.Sources = only(f.g, sourceID[N](f.graphJob))
	}
	input, changes := timely.NewInput[live.EdgeChange[N]](f.g, "changes")
	f.input, f.loaded, job.Edges = input, timely.NewProbe(job.Vertices), job.Edges.Concat(changes)
	return job
}

// only returns a stream of one vertex.
func only[N graphio.ID](g *timely.Graph, vertex N) timely.Stream[N] {
	return timely.Generate(g, "source", func(v *timely.Vertex, out *timely.Output[N]) error {
		if v.Worker() == 0 {
			out.Send(vertex)
		}
		return nil
	})
}

// watch writes a result's changes.
func (f *follower[N]) watch(changes timely.Stream[live.Change[N]]) {
	if f.source != "" {
		changes = fromSource(f.graphJob, changes)
	}
	f.mark = func(context.Context) error { return nil }
	if f.markEpochs {
		input, marks := timely.NewInput[live.Change[N]](f.g, "marks")
		f.mark = func(ctx context.Context) error { return input.Send(ctx, live.Change[N]{}) }
		changes = changes.Concat(marks)
	}
	f.written = emit(f.session, changes, changeRows[N](live.Labels(f.name)))
}

// changeRows is the format "epoch  +|-  id  value", sorted by id and then with
// removals first. A change with no sign stands for the row "epoch  commit".
func changeRows[N graphio.ID](labels bool) format[live.Change[N]] {
	return func(w io.Writer, epoch uint64, changes []live.Change[N]) error {
		start := append(strconv.AppendUint(nil, epoch, 10), '\t')
		var ending []byte
		removals, kept := 0, changes[:0]
		for _, c := range changes {
			if c.Sign == 0 {
				ending = append(append(ending, start...), "commit\n"...)
			} else if kept = append(kept, c); c.Sign < 0 {
				kept[removals], kept[len(kept)-1] = c, kept[removals]
				removals++
			}
		}
		return writeSorted(w, kept, func(c live.Change[N]) N { return c.Vertex }, ending, func(text []byte, c live.Change[N]) []byte {
			sign := byte('+')
			if c.Sign < 0 {
				sign = '-'
			}
			text = graphio.AppendID(append(append(text, start...), sign, '\t'), c.Vertex)
			if text = append(text, '\t'); labels {
				return append(graphio.AppendID(text, c.Label), '\n')
			}
			return append(appendFloat(text, c.Number), '\n')
		})
	}
}
