package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
)

// maxWithheld bounds the updates that a worker keeps to itself.
const maxWithheld = 256

// worker is one goroutine, with one vertex of each stage placed on it.
type worker struct {
	host    vertex.Host
	process *attempt
	local   int // its index in the process

	inbox   []*mail.Queue[letter] // from each other local worker, then each other process
	outbox  []outbox              // to each local worker
	posted  []int                 // outboxes with unpublished letters
	unsent  track.Batch           // in its own tracker, but not yet in others'
	arrived []vertex.Message
	cut     cutter
	spinner mail.Spinner
	steps   uint64
	head    []byte
	dirty   bool              // frames await a flush
	wrote   time.Time         // when a flush last could have been postponed, and was not
	guarded atomic.Bool       // a timer will flush
	bulk    bool              // full batches are crossing the network
	pause   func(asleep bool) // hands control to a Simulation

	gauge     gauge
	asked     atomic.Bool
	mu        sync.Mutex
	questions []func(*worker)
	exited    bool
}

func newWorker(p *attempt, local int) *worker {
	w := &worker{process: p, local: local, wrote: p.started, outbox: apart.Make[outbox](p.layout.Workers)}
	w.posted, w.arrived, w.inbox = apart.Make[int](0), apart.Make[vertex.Message](0), apart.Make[*mail.Queue[letter]](0)
	w.cut.phase = uncut
	h := &w.host
	h.Layout, h.Index = p.layout, p.layout.Process*p.layout.Workers+local
	h.Context, h.Runtime, h.Pools, h.Stopped, h.Bell = p.ctx, w, &p.pools, &p.fate.failed, mail.NewBell()
	for _, other := range p.workers {
		w.outbox[other.local].queue = other.listen()
		other.outbox[local].queue = w.listen()
	}
	return w
}

// listen returns a new queue that w reads.
func (w *worker) listen() *mail.Queue[letter] {
	w.inbox = append(w.inbox, new(mail.Queue[letter]))
	return w.inbox[len(w.inbox)-1]
}

func (w *worker) run() {
	defer w.exit()
	defer w.observe()()
	w.guard(w.host.Current, func() {
		w.expand(w.awaitOrigin())
		for !w.cut.over && (!w.finished() || w.lingers()) {
			w.Step(-1, true)
		}
		if !w.cut.over {
			w.mark(0, leaving, 0)
		}
	})
}

var errGoexit = errors.New("the callback called runtime.Goexit")

// guard turns every way in which users' code can end abruptly into a failure of
// the culprit, if there is one.
func (w *worker) guard(culprit func() *vertex.Vertex, f func()) {
	returned := false
	defer func() {
		cause := recover()
		if _, aborted := cause.(vertex.Abort); returned || aborted {
			return
		}
		err, isError := cause.(error)
		failure, plain := cause.(vertex.Failure)
		switch {
		case plain:
			err = failure.Err
		case cause == nil:
			err = errGoexit
		case isError:
			err = fmt.Errorf("panic: %w", err)
		default:
			err = fmt.Errorf("panic: %v", cause)
		}
		if v := culprit(); v != nil {
			err = v.Blame(err)
		}
		if !plain {
			err = fmt.Errorf("%w\n\n%s", err, debug.Stack())
		}
		w.Fail(err)
	}()
	f()
	returned = true
}

func (w *worker) exit() {
	p := w.process
	defer func() {
		w.mu.Lock()
		w.exited = true
		w.mu.Unlock()
		w.host.Forget()
		p.ending.Store(true)
		p.ringAll()
		if p.running.Add(-1) == 0 {
			close(p.drained)
		}
	}()
	for _, v := range w.host.Vertices {
		if v != nil {
			for _, release := range v.OnClose {
				defer w.guard(func() *vertex.Vertex { return v }, release)
			}
		}
	}
}

// Fail implements vertex.Runtime.
func (w *worker) Fail(err error) { w.process.Stop(err) }

// Step implements vertex.Runtime.
func (w *worker) Step(above int, wait bool) {
	h := &w.host
	h.CheckStopped()
	if w.steps++; w.steps%32 == 0 || w.bulk {
		// What an idle worker would notice must not starve on a busy one.
		w.bulk = false
		h.Nudged()
		w.poll()
	}
	inCallback := above >= 0
	if w.cut.attentive && w.cut.parked() {
		above = len(h.Vertices)
	}
	got := w.receive()
	// The mail may have lifted a shadow, and others must not wait through a callback to hear.
	if got && h.Busy(above) && w.offer() {
		w.flush()
	}
	// A send that waits, or a cut, must look again at what this step may change.
	busy := (got || h.Woken() || h.Busy(above)) && (inCallback || w.cut.attentive)
	h.Run(above)
	w.share()
	if w.asked.Load() {
		w.answer()
		busy = true
	}
	if w.cut.attentive && w.steer(inCallback) {
		busy = true
	}
	switch {
	case wait && !busy && !h.Busy(above) && !h.Woken() && (h.Oldest != progress.Never || w.lingers()):
		h.Meter.Passed(h.Oldest)
		h.SetIdle(true)
		w.idle()
		h.SetIdle(false)
	case w.pause != nil:
		w.pause(false)
	}
}

// share applies this worker's counts to its own view and, if any could move
// another's frontier, gives the whole batch to all.
func (w *worker) share() {
	h := &w.host
	if updates := h.Counts.Updates(); len(updates) > 0 {
		if len(w.inbox) > 0 {
			for i := range updates {
				w.unsent.Add(updates[i].Pointstamp, updates[i].Delta)
			}
			// Frontiers only advance, so what is urgent now need not wait for this worker's
			// own tracker, and the others can work meanwhile.
			if w.offer() {
				w.flush()
			}
		}
		for i := range updates {
			h.Count(updates[i].Pointstamp, updates[i].Delta)
		}
		h.Counts.Clear()
		h.Advance()
	}
	w.offer()
	w.flush()
	h.Hasty = false
}

// offer gives the unsent updates to the others if any is urgent, and reports whether it did.
func (w *worker) offer() bool {
	if w.unsent.Empty() {
		return false
	}
	updates := w.unsent.Updates()
	if !w.urgent(updates) {
		return false
	}
	w.broadcast(updates)
	w.unsent.Clear()
	return true
}

func (w *worker) urgent(updates []track.Update) bool {
	for i := range updates {
		if u := &updates[i]; u.Delta < 0 && !w.host.Tracker.Shadowed(u.Pointstamp) {
			return true
		}
	}
	return len(updates) > maxWithheld || len(updates) > 0 && w.host.Oldest == progress.Never
}
