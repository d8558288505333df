package timely

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/scope"
)

const (
	// hostSpin is how long a caller with a core to itself watches before it parks.
	hostSpin = 100 * time.Microsecond
	// simulatedPatience is how long an idle simulation waits for outside help.
	simulatedPatience = 2 * time.Second
)

// desk is where the host program and one graph meet: its inputs, the epoch that
// they share, and the callers who wait.
type desk struct {
	computation atomic.Pointer[Computation]
	started     atomic.Bool
	changed     mail.Signal
	inputs      []feed

	_     [64]byte
	mu    sync.Mutex // guards epoch and every input's backlog
	epoch uint64

	metronome *metronome // under mu, or nil

	records uint64 // sent in epoch, under mu
	clock   *vertex.EpochClock
}

// feed is an Input of any type.
type feed interface {
	wake()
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
	if d.changed.Broadcast() {
		opaque.Open(*v).Host.Roused = true
	}
}

func (d *desk) wakeInputs() {
	for _, in := range d.inputs {
		in.wake()
	}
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
	if d.watch(ctx, c, func() bool { return ready() || c.process.Err() != nil }) {
		if ready() {
			return nil
		}
		return c.process.Err()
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
	return c.process.Roomy() && spin(over) || d.changed.Wait(ctx.Done(), over)
}

func spin(over func() bool) bool {
	var start time.Time
	for {
		for range 1024 {
			if over() {
				return true
			}
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) > hostSpin {
			return false
		}
	}
}
