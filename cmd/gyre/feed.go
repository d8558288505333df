package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/cmd/gyre/internal/live"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// Changes are read with names for ids, which hold any, and narrowed to be sent.
type (
	namedEdge   = graphio.WeightedEdge[graphio.Name]
	namedChange = graphio.Change[graphio.Name]
)

// A changeLog is the stream of --changes in process 0. It outlasts a computation,
// so that one with wider ids can take over.
type changeLog struct {
	name    string
	epochs  chan []namedChange
	err     error         // why epochs was closed, if not at the end of the stream
	waiting []namedChange // an epoch that was taken and needs wider ids

	applied uint64              // commits
	net     map[namedEdge]int64 // what they add to the first graph
}

// openChanges starts reading whole epochs.
func openChanges(ctx context.Context, path string, weights bool) (log *changeLog, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := graphio.OpenChanges(ctx, path, graphio.ChangeOptions{Weights: weights})
	if err != nil {
		cancel()
		return nil, nil, err
	}
	log = &changeLog{name: stream.Name(), epochs: make(chan []namedChange, 4), net: map[namedEdge]int64{}}
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(log.epochs)
		defer stream.Close()
		if err := readEpochs(ctx, stream, log.epochs); !errors.Is(err, io.EOF) {
			log.err = err
		}
	})
	return log, func() {
		cancel()
		reading.Wait()
	}, nil
}

func readEpochs(ctx context.Context, stream *graphio.Changes, epochs chan<- []namedChange) error {
	for epoch := []namedChange(nil); ; {
		change, err := graphio.ReadChange[graphio.Name](stream)
		if err != nil {
			return err
		}
		if change.Op != graphio.Commit {
			epoch = append(epoch, change)
			continue
		}
		select {
		case epochs <- epoch:
			epoch = nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// next returns the next epoch's changes, or io.EOF.
func (l *changeLog) next(ctx context.Context) ([]namedChange, error) {
	if epoch := l.waiting; epoch != nil {
		l.waiting = nil
		return epoch, nil
	}
	select {
	case epoch, ok := <-l.epochs:
		if !ok {
			return nil, cmp.Or(l.err, io.EOF)
		}
		return epoch, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// feed sends epochs until the changes end. Commit n is epoch n, and those that a
// checkpoint already holds are not sent.
func (f *follower[N]) feed(ctx context.Context, c *timely.Computation) error {
	// A failure of the computation ends any wait for a pipe.
	ctx, stop := context.WithCancel(ctx)
	helpers, ctx := errgroup.WithContext(ctx)
	defer helpers.Wait() //nolint:errcheck // its error is the cause of ctx
	defer stop()
	helpers.Go(func() error { return c.Wait(ctx) })
	firstGraph := sync.OnceValues(func() (*edgeCounts[N], error) { return countEdges[N](ctx, f.file, f.name == "sssp") })
	helpers.Go(func() error {
		_, _ = firstGraph() // to be ready for the first removal, which gets any error
		return nil
	})

	err := f.catchUp(ctx, c)
	for err == nil {
		err = f.feedEpoch(ctx, c, firstGraph)
	}
	if errors.Is(err, io.EOF) {
		return f.bookmark.end(f.log)
	}
	// What was committed before a fault is still written.
	if f.checkpointed() {
		_ = c.Checkpoint(ctx) // the wait that follows fails too
	}
	if waited := f.written.Wait(ctx, f.log.applied); waited != nil {
		return cmp.Or(context.Cause(ctx), waited)
	}
	return err
}

// catchUp ends epoch 0, and those that a computation with narrower ids has written.
func (f *follower[N]) catchUp(ctx context.Context, c *timely.Computation) error {
	for c.Epoch() <= f.log.applied {
		var changes []live.EdgeChange[N]
		if c.Epoch() == 1 {
			for named, copies := range f.log.net {
				edge, _ := narrowed[N](named) // it fitted a narrower type
				changes = append(changes, live.EdgeChange[N]{Edge: edge, Copies: copies})
			}
		}
		if err := f.commit(ctx, c, changes); err != nil {
			return err
		}
	}
	// Until the graph is read, it too may turn out to need wider ids.
	return f.loaded.Wait(ctx, 0)
}

func (f *follower[N]) feedEpoch(ctx context.Context, c *timely.Computation, firstGraph func() (*edgeCounts[N], error)) error {
	epoch, err := f.log.next(ctx)
	if err != nil {
		return err
	}
	changes := make([]live.EdgeChange[N], len(epoch))
	for i := range epoch {
		change := &epoch[i]
		if f.file.Undirected() && change.To < change.From {
			change.From, change.To = change.To, change.From
		}
		changes[i].Copies = int64(change.Op)
		if changes[i].Edge, err = narrowed[N](change.WeightedEdge); err != nil {
			f.log.waiting = epoch
			return err
		}
	}
	if err := f.bookmark.pass(f.log, epoch); err != nil {
		return err
	}
	if err := f.log.apply(epoch, func(i int) (int64, error) {
		counts, err := firstGraph()
		if err != nil {
			return 0, err
		}
		return counts.copies(changes[i].Edge), nil
	}, f.name == "sssp"); err != nil || f.log.applied < c.Epoch() {
		return err
	}
	return f.commit(ctx, c, changes)
}

func (f *follower[N]) commit(ctx context.Context, c *timely.Computation, changes []live.EdgeChange[N]) error {
	err := cmp.Or(f.input.Send(ctx, changes...), f.mark(ctx), f.bookmark.send(ctx))
	if err == nil {
		c.Advance()
	}
	return err
}

func narrowed[N graphio.ID](e namedEdge) (graphio.WeightedEdge[N], error) {
	from, fromErr := graphio.ParseID[N](e.From.String())
	to, toErr := graphio.ParseID[N](e.To.String())
	return graphio.WeightedEdge[N]{From: from, To: to, Weight: e.Weight}, cmp.Or(fromErr, toErr)
}
