package vertex

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// request is a pending notification, with the time at which it may send.
type request struct {
	right    progress.Time
	hasRight bool
}

var errNoTime = errors.New("this call has no time to send at: use a hold")

// Now returns the time at which the current call sends.
func (v *Vertex) Now() progress.Time {
	if !v.hasTime {
		v.Fail(errNoTime)
	}
	return v.now
}

// checkTime fails unless t is a time of this vertex's scope, and it is in a call.
func (v *Vertex) checkTime(action string, t progress.Time) {
	switch {
	case v.Host.current != v:
		panic(fmt.Sprintf("gyre: %s tried to %s %v outside its own callbacks", v.Name, action, t))
	case t.Depth() != v.Depth:
		v.Fail(fmt.Errorf("cannot %s %v: the stage is inside %d loops", action, t, v.Depth))
	case t.Epoch == progress.Never:
		v.Fail(fmt.Errorf("cannot %s %v: the epoch overflows", action, t))
	}
}

// checkRight fails unless t is at or after the time of the call or of a hold.
func (v *Vertex) checkRight(action string, t progress.Time) {
	v.checkTime(action, t)
	if v.hasTime && v.now.LessEqual(t) {
		return
	}
	for _, hold := range v.holds {
		if hold.time.LessEqual(t) {
			return
		}
	}
	if v.hasTime {
		v.Fail(fmt.Errorf("cannot %s %v, which is in the past of %v", action, t, v.now))
	}
	v.Fail(fmt.Errorf("cannot %s %v: no hold is at or before it", action, t))
}

func (v *Vertex) count(t progress.Time, delta int64) {
	v.Host.Counts.Add(track.Pointstamp{Location: track.Rights(v.Stage), Time: t}, delta)
}

// Request asks for OnNotify(t). With hasRight, that call may send at right.
// Requests for one time merge, and keep a right that serves them all.
func (v *Vertex) Request(t, right progress.Time, hasRight bool) {
	const action = "ask for a notification at"
	if hasRight {
		v.checkRight(action, t)
		if right != t && (right.Depth() != v.Depth || right.Epoch == progress.Never || !t.LessEqual(right)) {
			v.Fail(fmt.Errorf("a notification at %v cannot send at %v", t, right))
		}
	} else {
		v.checkTime(action, t)
	}
	if v.Host.Repeating {
		v.asksAtStart = true
		return
	}
	r, added := v.requests.Put(t)
	if added {
		v.Host.listening++
		if !v.Host.started() || !v.Host.Tracker.Frontier(v.Stage).Reaches(t) {
			v.activate()
		}
	}
	if !hasRight || r.hasRight && r.right.LessEqual(right) {
		return
	}
	if r.hasRight {
		if !right.LessEqual(r.right) {
			right = t
		}
		v.count(r.right, -1)
	}
	*r = request{right, true}
	v.count(right, 1)
}

var errNoOnNotify = errors.New("it asked for a notification, but its factory set no OnNotify")

func (v *Vertex) notify() {
	// No callback below can make this frontier unsafe, but one may refresh it.
	tracker := v.Host.Tracker
	v.notifying()
	for n := 0; ; n++ {
		t, due := track.FirstComplete(&v.requests, tracker.Frontier(v.Stage))
		if due == nil {
			break
		}
		if t.Epoch >= v.Host.limit {
			v.fallBehind()
			break
		}
		if v.OnNotify == nil {
			v.Fail(errNoOnNotify)
		}
		if n == quantum || v.starved > 0 {
			v.activate()
			return
		}
		r := v.requests.Take(t)
		v.Host.listening--
		v.Begin(t.Epoch)
		outer := v.enter(r.right, r.hasRight)
		v.leave(outer, v.OnNotify(t))
		if r.hasRight {
			v.count(r.right, -1)
		}
	}
	oldest := tracker.Frontier(v.Stage).Epoch()
	if v.OnEpochs == nil || oldest <= v.reported {
		return
	}
	if oldest = v.reportable(oldest); oldest > v.reported {
		v.reported = oldest
		outer := v.enter(progress.Time{}, false)
		v.leave(outer, v.OnEpochs(oldest))
	}
}

// Hold is a right to send that outlasts a callback.
type Hold struct {
	vertex *Vertex
	time   progress.Time
	index  int // in vertex.holds, or -1 once released
}

// Hold takes the right to send at t.
func (v *Vertex) Hold(t progress.Time) *Hold {
	v.checkRight("hold", t)
	hold := apart.New(Hold{v, t, len(v.holds)})
	v.holds = append(v.holds, hold)
	v.count(t, 1)
	return hold
}

// Holds reports whether the vertex has a hold at t, as opposed to a request.
func (v *Vertex) Holds(t progress.Time) bool {
	for _, hold := range v.holds {
		if hold.time == t {
			return true
		}
	}
	return false
}

// Time returns the time that is held.
func (h *Hold) Time() progress.Time { return h.time }

var errReleased = errors.New("a hold was used after its release")

// prepare sends what was written under the rights as they stand.
func (h *Hold) prepare() *Vertex {
	v := h.vertex
	v.checkTime("use its hold on", h.time)
	if h.index < 0 {
		v.Fail(errReleased)
	}
	v.flush()
	return v
}

// Use makes the held time that of the current call.
func (h *Hold) Use() {
	v := h.prepare()
	v.now, v.hasTime, v.using = h.time, true, h
}

// Advance moves the hold to a later time.
func (h *Hold) Advance(t progress.Time) {
	v := h.prepare()
	if v.checkTime("hold", t); !h.time.LessEqual(t) {
		v.Fail(fmt.Errorf("cannot move a hold back from %v to %v", h.time, t))
	}
	if t != h.time {
		v.Begin(h.time.Epoch)
	}
	v.count(t, 1)
	v.count(h.time, -1)
	if h.time = t; v.using == h {
		v.now = t
	}
}

// Release gives the time up.
func (h *Hold) Release() {
	v := h.prepare()
	v.count(h.time, -1)
	last := v.holds[len(v.holds)-1]
	v.holds[h.index], last.index = last, h.index
	v.holds, h.index = v.holds[:len(v.holds)-1], -1
	if v.using == h {
		v.hasTime, v.using = false, nil
	}
}
