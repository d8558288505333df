package crashtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// A slowPen takes a while to close, and fails if another process has left by then.
type slowPen struct {
	pen
	left *atomic.Bool
}

func (p *slowPen) Close(bool) error {
	if time.Sleep(50 * time.Millisecond); p.left.Load() {
		return errors.New("the other process left before the output was finished")
	}
	return nil
}

// If process 0 died while it closed a destination, its replacement would need the others.
func TestProcessesStayUntilDestinationsAreClosed(t *testing.T) {
	t.Parallel()
	configs, left := loopback(t, checkpoint.Memory(), 2, 1), new(atomic.Bool)
	testkit.Together(t, 2, func(process int) error {
		defer left.Store(true)
		g := timely.NewGraph()
		timely.Deliver(short.build(short.source(g)), "book", &slowPen{pen{book: new(book)}, left})
		return timely.Run(testkit.Bounded(t), g, configs[process])
	})
}

// An onFinish is a store that calls a function once it holds the note of the job's end.
type onFinish struct {
	checkpoint.Store
	then func(context.Context)
}

func (s onFinish) Create(ctx context.Context, name string, data ...[]byte) error {
	err := s.Store.Create(ctx, name, data...)
	if strings.Contains(name, "finished") {
		s.then(ctx)
	}
	return err
}

func TestAProcessIsLostAsTheJobEnds(t *testing.T) {
	t.Parallel()
	var all [2]*timely.Computation
	ctx, store, out, started := bounded(t), checkpoint.Memory(), new(book), make(chan struct{})
	configs := loopback(t, store, 2, 1)
	configs[0].Checkpoints.Store = onFinish{store, func(attempt context.Context) {
		<-started
		configs[0].Cluster.Listener.Close() // so that the wait for a replacement fails at once
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_ = all[1].Suspend(ended)
		<-attempt.Done()
	}}
	together(t, 2, func(i int) (err error) {
		all[i], err = timely.Start(ctx, short.graph(out), configs[i])
		return err
	})
	close(started)
	check(t, errors.Join(all[0].Wait(ctx), all[0].Close(), all[1].Close()))
	if wantText(t, out.String(), short.want()); all[0].Recovery().Restarts != 1 {
		t.Error("the survivor did not notice the loss")
	}

	const explanation = "last run finished and committed all its output"
	configs[1].Cluster.JoinTimeout = time.Millisecond
	wantError(t, timely.Run(ctx, short.graph(out), configs[1]), "did not join", explanation)

	_, _, err := snapshot.Open(ctx, store) // as a later run does
	check(t, err)
	err = timely.Run(ctx, short.graph(out), configs[1])
	if wantError(t, err, "did not join"); strings.Contains(fmt.Sprint(err), explanation) {
		t.Errorf("a run is unfinished, yet: %v", err)
	}
}
