package timely

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/engine"
)

// ErrClosed is the error of a computation that was closed before it finished, and
// of a send to a closed input.
var ErrClosed = errors.New("closed")

// closeGrace is how long stopped workers have to return from their callbacks.
const closeGrace = 5 * time.Second

// A Computation is a running graph. Its methods are safe for concurrent use, but
// those that block must not be called from its own callbacks.
type Computation struct {
	desk   *desk
	config Config
	job    *engine.Job
	closed error  // what Close stops it with
	first  uint64 // the epoch that it started at

	rescale atomic.Pointer[rescale] // the last
}

// Start runs a graph until all its inputs and sources have ended, it fails, or ctx
// is cancelled. It reports mistakes in the graph with their file and line. In a
// cluster it first waits for the other processes, and fails if their graphs differ.
// With checkpoints on, it resumes from the newest: see [Computation.Epoch].
func Start(ctx context.Context, g *Graph, config Config) (*Computation, error) {
	d := deskOf(g.Root())
	if d.started.Swap(true) {
		return nil, errors.New("the graph has been started before: build a new one for each computation")
	}
	d.prepare(g, config.Checkpoints.Store != nil)
	job, err := engine.Start(ctx, g, config, engine.Hooks{Changed: func() { d.changed.Broadcast() }, Finish: d.finish})
	if err != nil {
		d.started.Store(false)
		return nil, err
	}
	c := &Computation{desk: d, config: config, job: job, first: job.First()}
	d.resume(c.first)
	c.closed = fmt.Errorf("the computation was %w before it finished", ErrClosed)
	d.computation.Store(c)
	return c, nil
}

// Run starts a graph and finishes it. It suits graphs fed by sources.
func Run(ctx context.Context, g *Graph, config Config) error {
	c, err := Start(ctx, g, config)
	if err != nil {
		return err
	}
	err = c.Finish(ctx)
	if closing := c.Close(); err == nil {
		return closing
	}
	return err
}

// Epoch returns the open epoch, which records sent now belong to.
//
// After a start from a checkpoint, that is the first epoch which the checkpoint does
// not cover. The host program must send its input again from there, and so inputs
// refuse records unless it has called Epoch before ending any epoch.
func (c *Computation) Epoch() uint64 {
	c.desk.mu.Lock()
	defer c.desk.mu.Unlock()
	c.desk.unaware = c.desk.unaware && c.desk.epoch > c.first
	return c.desk.epoch
}

// Advance ends the open epoch on all this process's inputs, and returns it. The
// epoch is complete once every process has ended it, or closed its inputs, and the
// work is done. Advance does not wait for that.
func (c *Computation) Advance() uint64 {
	d := c.desk
	d.mu.Lock()
	epoch := d.endEpoch()
	d.mu.Unlock()
	d.wakeInputs()
	return epoch
}

// Wait blocks until the computation ends, which needs every input to be closed,
// and returns its error. If ctx has a deadline that passes first, the error says
// what the computation is waiting for, and it goes on running.
func (c *Computation) Wait(ctx context.Context) error {
	if err := c.desk.await(ctx, c.ended); err != nil {
		return err
	}
	return cmp.Or(c.job.Err(), c.rescale.Load().untold())
}

func (c *Computation) ended() bool {
	select {
	case <-c.job.Done():
		return true
	default:
		return false
	}
}

// Finish closes this process's inputs and waits for the computation to end.
func (c *Computation) Finish(ctx context.Context) error {
	for _, in := range c.desk.inputs {
		in.Close()
	}
	return c.Wait(ctx)
}

// Close stops the computation if it is still running, which fails it in the other
// processes, and waits for its goroutines. It returns any earlier failure, or an
// error that names a callback which does not return.
func (c *Computation) Close() error {
	c.job.Stop(c.closed)
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if !c.desk.watch(ctx, c, c.ended) {
		return fmt.Errorf("the computation has not stopped after %v: %s", closeGrace, c.Stall())
	}
	if err := c.job.Err(); !errors.Is(err, c.closed) {
		return err
	}
	return nil
}

// Stall says, in a sentence, which input or stage holds the oldest open epoch.
func (c *Computation) Stall() string { return c.job.Stall() }
