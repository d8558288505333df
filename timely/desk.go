package timely

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/scope"
)

const (
	// simulatedPatience is how long an idle simulation waits for outside help.
	simulatedPatience = 2 * time.Second
)

// desk is where the host program and one graph meet: its inputs, the epoch that
// they share, and the callers who wait.
type desk struct {
	computation atomic.Pointer[Computation]
	started     atomic.Bool
	changed     mail.Signal
	spinner     mail.Spinner
	yielding    atomic.Int32 // callers that wait for a worker to give them its core
	inputs      []feed
	finishers   []func(finished bool) error

	// With checkpoints on:
	hasSeal bool
	ends    atomic.Pointer[vertex.Vertex] // holds the open epoch
	shown   atomic.Uint64                 // results of the epochs before this may have been read
	audit   audit

	_       [64]byte
	mu      sync.Mutex // guards epoch and every input's backlog
	epoch   uint64
	unaware bool // the host has not asked where the computation resumed
	plain   bool // it has started without checkpoints
	tallies []tally

	metronome *metronome // under mu, or nil

	records uint64 // sent in epoch, under mu
	clock   *vertex.EpochClock
}

// feed is an Input of any type.
type feed interface {
	wake()
	hashOf(epoch uint64) uint64
	isClosed() bool // needs desk.mu
	Close()
}

func deskOf(s *scope.Scope) *desk {
	g := opaque.Open(*s).Graph
	if g.Host == nil {
		g.Host = &desk{clock: &g.Clock}
	}
	return g.Host.(*desk)
}

// announce tells waiting callers, from a callback, that something has changed.
func (d *desk) announce(v *Vertex) {
	if d.changed.Broadcast() || d.yielding.Load() > 0 {
		opaque.Open(*v).Host.Roused = true
	}
}

func (d *desk) wakeInputs() {
	for _, in := range d.inputs {
		in.wake()
	}
	d.wakeEnds()
}

func (d *desk) wakeEnds() {
	if v := d.ends.Load(); v != nil {
		v.Wake()
	}
}

// prepare readies the graph for running with or without checkpoints.
func (d *desk) prepare(g *Graph, checkpointed bool) {
	if checkpointed && len(d.inputs) > 0 && !d.hasSeal {
		d.hasSeal = true
		d.addSeal(g)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.plain = !checkpointed
}

// resume moves the open epoch up to the one at which an attempt begins.
func (d *desk) resume(epoch uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.epoch < epoch && d.computation.Load() == nil {
		d.epoch, d.records, d.unaware = epoch, 0, true
	}
}

// openEpoch returns the epoch that this process's inputs are at, and whether any is open.
func (d *desk) openEpoch() (epoch uint64, open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.inputs) == 0 {
		return 0, false
	}
	return d.epoch, d.anyOpenLocked()
}

func (d *desk) anyOpenLocked() bool {
	return slices.ContainsFunc(d.inputs, func(in feed) bool { return !in.isClosed() })
}

// finish closes the destinations, once the last attempt has ended.
func (d *desk) finish(err error) error {
	for _, finish := range d.finishers {
		if closing := finish(err == nil); err == nil {
			err = closing
		}
	}
	return err
}

var errNotStarted = errors.New("the graph has not been started")

// await blocks until ready, the computation's failure or the end of ctx. A missed
// deadline comes with the reason for it.
func (d *desk) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	c := d.computation.Load()
	if c == nil {
		return errNotStarted
	}
	if d.watch(ctx, c, func() bool { return ready() || c.job.Err() != nil }) {
		if ready() {
			return nil
		}
		return c.job.Err()
	}
	switch err := ctx.Err(); {
	case err == nil:
		return fmt.Errorf("the simulation is stuck: %s", c.Stall())
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: %s", err, c.Stall())
	}
	return context.Cause(ctx)
}

// watch waits for over, in the way that suits the computation.
func (d *desk) watch(ctx context.Context, c *Computation, over func() bool) bool {
	if sim := c.config.Simulation; sim != nil {
		for idle := time.Duration(0); !over(); {
			if ctx.Err() != nil || idle > simulatedPatience {
				return false
			}
			if sim.Step() {
				idle = 0
			} else {
				time.Sleep(time.Millisecond)
				idle += time.Millisecond
			}
		}
		return true
	}
	return d.spin(c.job.SpareCores(), over) || d.changed.Wait(ctx.Done(), over)
}

// spin watches for over without parking, for a short while. With no core to spare it takes
// turns on one with a worker, which is far cheaper than to park and be woken.
func (d *desk) spin(spare int, over func() bool) bool {
	if spare != 0 {
		return spare > 0 && d.spinner.Spin(1024, over, nil)
	}
	d.yielding.Add(1)
	defer d.yielding.Add(-1)
	return d.spinner.Spin(1, func() bool { runtime.Gosched(); return over() }, nil)
}
