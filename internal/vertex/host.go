// Package vertex runs the physical vertices of one worker: their queues,
// notifications, holds, outputs and credit. Package scope gives it a typed public
// face, and package engine connects it to the other workers.
//
// Vertices are ranked by stage. A callback may run others before it returns,
// because a send calls an idle consumer directly and a sender out of credit runs
// the worker in its place. Either runs only vertices of higher rank, so none is
// re-entered, and the blocked sender of highest rank always has a consumer that
// can run. Connectors that leave a feedback go against rank: they always queue,
// and when they overdraw they stop their loop's ingress instead of the sender.
package vertex

import (
	"context"
	"sync/atomic"

	"github.com/gyre/gyre/internal/bitset"
	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// Layout is the shape and sizing of a computation, as one process sees it.
type Layout struct {
	Process, Processes int
	Workers            int // in each process
	BatchBytes         int
	QueueBytes         int
}

// Peers returns the number of workers in all processes.
func (l Layout) Peers() int { return l.Processes * l.Workers }

// IsLocal reports whether a worker is in this process.
func (l Layout) IsLocal(worker int) bool { return uint(worker-l.Process*l.Workers) < uint(l.Workers) }

// Message is a batch on its way through a connector.
type Message struct {
	Time      progress.Time
	Batch     shape.Slice // only its length counts in Transmit
	Connector int32
	From      int32 // the worker to repay
	Cost      int32
}

// set copies a message a field at a time. The wide loads of an assignment would stall on
// the narrow stores that have just filled it in.
func (m *Message) set(from *Message) {
	m.Time, m.Batch, m.Connector, m.From, m.Cost = from.Time, from.Batch, from.Connector, from.From, from.Cost
}

// Runtime is what a Host needs of its worker.
type Runtime interface {
	// Post hands a message to another worker of this process.
	Post(to int, m *Message)
	// Transmit sends a message, its batch encoded as body, to another process.
	Transmit(to int, m *Message, body []byte)
	// Repay returns credit to another worker.
	Repay(to int, connector int32, cost int)
	// Step runs the vertices above a rank once. With wait, it may sleep if they
	// have nothing to do.
	Step(above int, wait bool)
	// Fail ends the computation.
	Fail(err error)
}

// Host is the part of a worker that its vertices share.
type Host struct {
	Layout
	Recovery
	Index   int
	Context context.Context
	Runtime Runtime
	Pools   *Pools
	Stopped *atomic.Bool

	Vertices []*Vertex // by stage; nil where the stage is placed elsewhere
	Links    []Link    // by connector
	Tracker  *track.Tracker
	Counts   track.Batch // not yet given to the tracker
	Oldest   uint64      // the tracker's, as of the last Advance
	Newest   uint64      // that a source or input has reached
	// Roused is set when a callback wakes a goroutine, which may need this core.
	Roused bool
	// Hasty is set when a source has ended an epoch and will go straight on to the next.
	Hasty bool

	Meter Meter

	gate
	current   *Vertex
	running   int32 // see Running
	depth     int
	active    bitset.Set
	staged    []*sender // with records that have not been shipped
	behind    []*Vertex // waiting for Oldest or the gate to advance
	quiet     []*Vertex // waiting for Newest to rise
	wakeable  []*Vertex
	listening int // requests and subscriptions that progress can satisfy
	locals    map[any]any
	hashes    []uint64
	encoded   []byte

	// Other goroutines use the rest.
	_      [64]byte
	Bell   *mail.Bell
	_      [64]byte
	woken  atomic.Bool
	_      [64]byte
	nudged atomic.Bool
	_      [64]byte
}

// Abort is the panic that unwinds a worker whose computation has stopped.
type Abort struct{}

// CheckStopped unwinds the worker if the computation has stopped.
func (h *Host) CheckStopped() {
	if h.Stopped.Load() {
		panic(Abort{})
	}
}

// started reports whether all factories have run.
func (h *Host) started() bool { return h.Tracker != nil }

// Current returns the vertex whose callback is innermost, or nil.
func (h *Host) Current() *Vertex { return h.current }

// Running returns one more than the stage whose callback is innermost, or 0. Other
// goroutines call it to name a callback that does not return. The read races on purpose:
// it yields some value that was written, and an atomic store at each switch between
// callbacks would slow a tight loop by a sixth.
//
//go:norace
//go:noinline
func (h *Host) Running() int32 { return h.running }

// Local returns this worker's value for a key, making it on first use.
func Local[T any](h *Host, key any, create func() T) T {
	if value, ok := h.locals[key]; ok {
		return value.(T)
	}
	value := create()
	if h.locals == nil {
		h.locals = map[any]any{}
	}
	h.locals[key] = value
	return value
}

// Forget drops the vertices and all that they hold, once the worker has exited.
func (h *Host) Forget() {
	for _, v := range h.Vertices {
		if v != nil {
			// Inputs still wake their vertices, so those stay, emptied.
			v.Inlets, v.Outputs, v.States, v.OnClose, v.holds = nil, nil, nil, nil, nil
			v.OnNotify, v.OnEpochs, v.OnWake, v.account.sizes = nil, nil, nil, nil
			v.OnRestore, v.OnDurable = nil, nil
			v.queue, v.later = ring.Ring[Message]{}, progress.TimeMap[[]Message]{}
		}
	}
	h.Vertices, h.Links, h.staged, h.locals, h.current = nil, nil, nil, nil, nil
}

// Listening reports whether progress alone could give a vertex something to do.
func (h *Host) Listening() bool { return h.listening > 0 || len(h.behind) > 0 }

// Woken reports whether some vertex has a wake-up that Run has not seen.
func (h *Host) Woken() bool { return h.woken.Load() }

// Nudged turns nudges into wake-ups, and reports whether there was any.
func (h *Host) Nudged() bool {
	if !h.nudged.Load() {
		return false
	}
	h.nudged.Store(false)
	h.woken.Store(true)
	return true
}

// Busy reports whether a vertex above a rank is due to run.
func (h *Host) Busy(above int) bool { return h.active.Next(above+1) >= 0 }

// Run gives one turn to each active vertex above a rank, in order.
func (h *Host) Run(above int) {
	oldest := h.Oldest
	if h.woken.Load() {
		h.woken.Store(false)
		for _, v := range h.wakeable {
			if v.woken.Load() {
				v.activate()
			}
		}
	}
	h.ship()
	for stage := h.active.Next(above + 1); stage >= 0; stage = h.active.Next(stage + 1) {
		h.active.Remove(stage)
		h.Vertices[stage].turn()
		h.ship()
	}
	h.Meter.Passed(oldest)
}

// ship sends all staged records, and so counts them. It runs no callback.
func (h *Host) ship() {
	for _, s := range h.staged {
		s.shipAll()
	}
	h.staged = h.staged[:0]
}

// Advance propagates progress and activates the vertices that it concerns.
func (h *Host) Advance() {
	for _, stage := range h.Tracker.Propagate() {
		if v := h.Vertices[stage]; v != nil && v.listens() {
			v.activate()
		}
	}
	if oldest := h.Tracker.Oldest(); oldest != h.Oldest {
		h.Oldest = oldest
		h.catchUp()
	}
}

// catchUp gives a turn to the vertices that wait for Oldest or the gate to move.
func (h *Host) catchUp() {
	for _, v := range h.behind {
		v.isBehind = false
		v.activate()
	}
	h.behind = h.behind[:0]
}
