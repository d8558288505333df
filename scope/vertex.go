package scope

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/vertex"
)

// A Vertex is one worker's share of a stage. Its callbacks never overlap. Apart
// from [Vertex.Wake], its methods are for those callbacks and its factory, and the
// On methods for its factory alone.
//
// Each call has a time: that of the batch or the notification, or the first time
// of the computation in a factory. A vertex sends and asks only at or after it.
// The engine keeps the rights that follow from this; there is no token to drop.
type Vertex opaque.Box[*vertex.Vertex]

func (v *Vertex) impl() *vertex.Vertex { return opaque.Open(*v) }

func (v *Vertex) of(stage *plan.Stage) *vertex.Vertex {
	if v.impl().Stage != stage.Index {
		v.Fail(fmt.Errorf("its factory used an input or output of %v", stage))
	}
	return v.impl()
}

func (v *Vertex) inFactory(method string) *vertex.Vertex {
	v.impl().CheckInFactory(method)
	return v.impl()
}

// Worker returns the index of this vertex's worker, counted across processes.
func (v *Vertex) Worker() int { return v.impl().Host.Index }

// Workers returns the number of workers that run the stage.
func (v *Vertex) Workers() int { return v.impl().Workers }

// LocalWorkers returns the number of workers in each process. They have
// consecutive indexes.
func (v *Vertex) LocalWorkers() int { return v.impl().Host.Workers }

// Owns reports whether this vertex holds a key group.
func (v *Vertex) Owns(group int) bool { return exchange.Owner(group, v.Workers()) == v.Worker() }

// Context is cancelled when the vertex is no longer needed. A callback that
// blocks must watch it.
func (v *Vertex) Context() context.Context { return v.impl().Host.Context }

// Now returns the time at which the current call sends.
func (v *Vertex) Now() Time { return v.impl().Now() }

// Oldest returns an epoch before which the whole computation is finished.
func (v *Vertex) Oldest() uint64 { return v.impl().Host.Oldest }

// Fail ends the computation, as a callback's error does. It does not return.
func (v *Vertex) Fail(err error) { v.impl().Fail(err) }

// Fail is [Vertex.Fail] for code that has no vertex at hand, such as a function given to an
// operator. It panics, and the engine makes err the computation's error, with no stack.
func Fail(err error) { panic(vertex.Failure{Err: err}) }

// OnNotify sets the callback for the times that the vertex asks for. It is called
// once for each, when no record at or before that time can still arrive on any
// input, and after the calls for any earlier times that were asked for.
func (v *Vertex) OnNotify(notify func(t Time) error) { v.inFactory("OnNotify").OnNotify = notify }

// NotifyAt asks for a notification at t. Asking again before it comes adds nothing.
func (v *Vertex) NotifyAt(t Time) { v.impl().Request(t, t, true) }

// NotifyAtFor asks for a notification at t that sends at a later time, so that
// stages downstream need not wait for it to finish t.
func (v *Vertex) NotifyAtFor(t, send Time) { v.impl().Request(t, send, true) }

// CleanUpAt asks for a notification at t that cannot send, and so delays nothing.
// It needs no right, so any call may ask for any time, even a complete one.
func (v *Vertex) CleanUpAt(t Time) { v.impl().Request(t, t, false) }

// OnEpochs sets a callback for whenever more epochs are complete on all inputs:
// all before open, which is progress.Never at the end. Notifications for those
// epochs come first. The call has no time.
func (v *Vertex) OnEpochs(advanced func(open uint64) error) {
	v.inFactory("OnEpochs").OnEpochs = advanced
}

// OnWake sets the callback for [Vertex.Wake]. The call has no time, so it sends
// under a [Hold].
func (v *Vertex) OnWake(wake func() error) { v.inFactory("OnWake").OnWake = wake }

// Wake has the OnWake callback run soon, once for any number of calls before it
// does. Any goroutine may call it at any time.
func (v *Vertex) Wake() { v.impl().Wake() }

// WakeAt has the OnWake callback run once [Vertex.Oldest] has reached an epoch. It
// replaces an earlier request.
func (v *Vertex) WakeAt(epoch uint64) { v.impl().WakeAt(epoch) }

// OnClose adds a function that releases the vertex's resources. It runs once,
// however the computation ends.
func (v *Vertex) OnClose(release func()) { v.impl().OnClose = append(v.impl().OnClose, release) }

// Yield lets the stages downstream catch up in the middle of a long callback,
// which keeps its time and batch. It also notices that the computation has
// stopped, as a send does. To let every other stage run, keep a [Hold], call
// [Vertex.Wake] and return.
func (v *Vertex) Yield() { v.impl().Yield() }

// Pause stops batches from arriving until [Vertex.Resume], so that senders slow
// down. What resumes it must not depend on the dataflow's own progress.
func (v *Vertex) Pause() { v.impl().Pause(true) }

// Resume undoes [Vertex.Pause].
func (v *Vertex) Resume() { v.impl().Pause(false) }

// A Hold keeps a time open after a callback returns, for sources and slow calls.
// A stalled computation names the stage whose hold it waits for.
type Hold opaque.Box[*vertex.Hold]

// Hold keeps t open until the hold is advanced or released.
func (v *Vertex) Hold(t Time) Hold { return Hold(opaque.Of(v.impl().Hold(t))) }

// Time returns the time that is held.
func (h Hold) Time() Time { return opaque.Open(h).Time() }

// Use makes the held time the time of the current call, following [Hold.Advance].
func (h Hold) Use() { opaque.Open(h).Use() }

// Advance moves the hold to a later time.
func (h Hold) Advance(t Time) { opaque.Open(h).Advance(t) }

// Release gives the time up.
func (h Hold) Release() { opaque.Open(h).Release() }

// Local is a value of which each worker has one, for several stages to share. See
// [Stage.Beside] if it holds keyed state.
type Local[T any] struct{ create func(*Vertex) T }

// NewLocal returns a Local that each worker creates when a vertex first asks.
func NewLocal[T any](create func(v *Vertex) T) *Local[T] { return &Local[T]{create} }

// Get returns the value for v's worker.
func (l *Local[T]) Get(v *Vertex) T {
	return vertex.Local(v.impl().Host, l, func() T { return l.create(v) })
}
