package vertex

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

const (
	// quantum is how many messages, and notifications, one turn may deliver.
	quantum = 64
	// maxNesting bounds direct calls, each of which keeps a batch alive.
	maxNesting = 32
)

// Spec is what a vertex knows of its stage.
type Spec struct {
	Stage   int
	Name    string // with the file and line that built it
	Depth   int    // of the times that it receives
	Workers int    // how many host the stage
	Serial  bool
	Summary track.Summary
	// An Input minds the gate by itself, and an Internal stage is not subject to it.
	Input, Internal bool
}

// Vertex is one worker's share of a stage.
type Vertex struct {
	Spec
	Host    *Host
	Inlets  []*Inlet
	Outputs []*Port
	States  []NamedState
	// Stateless is set by a factory that declares it has no States.
	Stateless bool

	OnNotify func(progress.Time) error
	OnEpochs func(oldest uint64) error
	OnWake   func() error
	OnClose  []func()
	// OnRestore follows the loading of state, and OnDurable each change of Host.Durable.
	OnRestore, OnDurable func() error

	RecordsIn, RecordsOut uint64

	now     progress.Time // of the current call
	hasTime bool
	using   *Hold // what now was taken from, if not the call itself
	written bool  // some output has a buffer

	queue    ring.Ring[Message]
	later    progress.TimeMap[[]Message] // of epochs that are not admitted yet
	requests progress.TimeMap[request]
	holds    []*Hold
	reported uint64 // to OnEpochs
	wakeAt   uint64 // the Oldest at which to call OnWake, or 0
	starved  int    // connectors whose lack of credit stops this vertex
	paused   bool
	isBehind bool
	woken    atomic.Bool
	account  account

	asksAtStart bool // its factory asked for a notification, and was Repeating
}

// Start runs a stage's factory at the first time of an epoch.
func (v *Vertex) Start(epoch uint64, factory func()) {
	outer := v.enter(progress.At(epoch, make([]int, v.Depth)...), true)
	v.reported = epoch
	factory()
	for i, inlet := range v.Inlets {
		if !inlet.connected() {
			v.Fail(fmt.Errorf("its factory set no OnRecv for input %d", i))
		}
	}
	if v.OnWake != nil {
		v.Host.wakeable = append(v.Host.wakeable, v)
	}
	if v.OnEpochs != nil {
		v.Host.listening++
	}
	v.leave(outer, nil)
	v.activate()
}

// CheckInFactory fails once the factories have run. What a vertex listens for
// decides which frontiers are kept, so a later callback would be called early or never.
func (v *Vertex) CheckInFactory(method string) {
	if v.Host.started() {
		v.Fail(fmt.Errorf("%s was called outside its factory", method))
	}
}

// Watches reports whether the vertex needs its frontier.
func (v *Vertex) Watches() bool { return v.OnNotify != nil || v.OnEpochs != nil }

func (v *Vertex) listens() bool { return v.requests.Len() > 0 || v.OnEpochs != nil }

func (v *Vertex) activate() { v.Host.active.Add(v.Stage) }

// Blame returns err as this vertex's.
func (v *Vertex) Blame(err error) error {
	return fmt.Errorf("%s, on worker %d: %w", v.Name, v.Host.Index, err)
}

// Fail ends the computation and unwinds the worker.
func (v *Vertex) Fail(err error) {
	v.Host.Runtime.Fail(v.Blame(err))
	panic(Abort{})
}

// enter begins a callback. Its caller passes the result to leave.
func (v *Vertex) enter(t progress.Time, hasTime bool) (outer *Vertex) {
	h := v.Host
	v.now, v.hasTime = t, hasTime
	outer, h.current = h.current, v
	h.depth++
	h.running = int32(v.Stage) + 1
	h.switched()
	return outer
}

var errSwallowed = errors.New("a panic in its callback was recovered by a stage upstream")

func (v *Vertex) leave(outer *Vertex, err error) {
	h := v.Host
	if err != nil {
		v.Fail(err)
	}
	if h.current != v {
		h.current.Fail(errSwallowed)
	}
	v.flush()
	v.hasTime, v.using, h.current = false, nil, outer
	h.depth--
	h.switched()
	if outer == nil {
		h.running = 0
	} else {
		h.running = int32(outer.Stage) + 1
	}
}

// flush passes on what the current call has written so far.
func (v *Vertex) flush() {
	if v.written {
		v.written = false
		for _, out := range v.Outputs {
			out.flush()
		}
	}
}

// ready reports whether a sender may call this vertex in place of queueing.
func (v *Vertex) ready(t progress.Time) bool {
	return v.queue.Len() == 0 && v.starved == 0 && !v.paused && v.admits(t) &&
		!v.overtakes(t) && v.Host.depth < maxNesting && v.Host.started()
}

func (v *Vertex) admits(t progress.Time) bool {
	return (t.Epoch < v.Host.limit || v.Internal) && (!v.Serial || t.Epoch <= v.Host.Oldest)
}

// overtakes reports that a message would go before one of its epoch that is put aside.
func (v *Vertex) overtakes(t progress.Time) bool {
	first, waiting := v.later.First()
	return waiting != nil && first.Epoch <= t.Epoch
}

// Starved reports that one of the vertex's outputs is out of credit.
func (v *Vertex) Starved() bool { return v.starved > 0 }

// Enqueue takes a message for later delivery.
func (v *Vertex) Enqueue(m *Message) {
	if v.admits(m.Time) && !v.overtakes(m.Time) {
		v.queue.Add().set(m)
		v.activate()
		return
	}
	// A message that waits for an older epoch must not keep that epoch's credit.
	v.Host.Links[m.Connector].Receiver.settle(m)
	m.Cost = 0
	waiting, _ := v.later.Put(progress.Time{Epoch: m.Time.Epoch})
	*waiting = append(*waiting, *m)
	v.activate()
}

// turn delivers messages, then notifications, then a wake-up.
func (v *Vertex) turn() {
	h := v.Host
	for t, waiting := v.later.First(); waiting != nil; t, waiting = v.later.First() {
		if !v.admits(t) {
			v.fallBehind()
			break
		}
		for _, m := range v.later.Take(t) {
			v.queue.Push(m)
		}
	}
	for n := 0; v.queue.Len() > 0 && v.starved == 0 && !v.paused; n++ {
		if n == quantum {
			v.activate()
			break
		}
		var m Message
		m.set(v.queue.At(0))
		v.queue.Drop()
		h.Links[m.Connector].Receiver.deliver(&m)
	}
	if v.starved > 0 {
		return
	}
	if v.listens() && (v.queue.Len() == 0 || v.paused || h.Oldest < v.queue.At(0).Time.Epoch) {
		v.notify()
	}
	if v.OnWake != nil && v.starved == 0 && !v.heldBack() {
		v.wake()
	}
}

func (v *Vertex) fallBehind() {
	if !v.isBehind {
		v.isBehind = true
		v.Host.behind = append(apart.Ready(v.Host.behind), v)
	}
}

func (v *Vertex) wake() {
	due := v.woken.Load() && v.woken.Swap(false)
	if v.wakeAt > v.Host.Oldest {
		v.fallBehind()
	} else if v.wakeAt > 0 {
		v.wakeAt, due = 0, true
	}
	if due {
		outer := v.enter(progress.Time{}, false)
		v.leave(outer, v.OnWake())
	}
}

// Wake has OnWake called soon. Any goroutine may call it.
func (v *Vertex) Wake() {
	v.woken.Store(true)
	v.Host.woken.Store(true)
	v.Host.Bell.Ring()
}

// Nudge is a Wake that a spinning worker takes some microseconds to notice, so
// that a caller who has more to say is not interrupted.
func (v *Vertex) Nudge() {
	if !v.woken.Load() {
		v.woken.Store(true)
		if !v.Host.nudged.Load() {
			v.Host.nudged.Store(true)
		}
		v.Host.Bell.Ring()
	}
}

// WakeAt has OnWake called once the whole computation has reached an epoch.
func (v *Vertex) WakeAt(epoch uint64) {
	if v.wakeAt = epoch; epoch <= v.Host.Oldest {
		v.Wake()
	} else {
		v.fallBehind()
	}
}

// Pause stops or resumes the delivery of messages.
func (v *Vertex) Pause(paused bool) {
	if v.paused && !paused {
		v.activate()
	}
	v.paused = paused
}

// Yield lets the vertices downstream run in the middle of a callback.
func (v *Vertex) Yield() {
	v.flush()
	if v.Host.started() {
		v.Host.Runtime.Step(v.Stage, false)
	}
}

// Queued returns the number of records that wait for this vertex, and their cost
// in bytes.
func (v *Vertex) Queued() (records, bytes int) {
	for i := range v.queue.Len() {
		m := v.queue.At(i)
		records, bytes = records+m.Batch.Len, bytes+int(m.Cost)
	}
	return records, bytes
}
