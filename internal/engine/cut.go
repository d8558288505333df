package engine

import (
	"slices"
	"time"

	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// A cut is a state of the computation in which every epoch before some epoch is
// finished and nothing of a later one has been delivered. Workers make one in three
// phases. Each ends when a marker has come from every worker, by the path that data
// takes, so a marker also says that all earlier messages have arrived.
type phase uint8

const (
	// agreeing: the gate is at the newest epoch that this worker has begun. Markers
	// carry that, and the greatest is the cut's epoch.
	agreeing phase = iota
	// flushing: the worker has finished the epochs before the cut, and runs nothing.
	flushing
	// captured: it has saved its state. Markers say whether that failed.
	captured

	// leaving is the marker of a worker that has seen the end and will make no cut.
	leaving

	draining // between agreeing and flushing
	waiting  // for the attempt to end
	uncut
)

// An order asks every worker for a cut. Process 0 gives one at a time.
type order struct {
	Round uint64
	Final bool       // the computation has ended
	Shape *api.Shape // the next attempt's, if this one is to end at the cut
}

// cutter is a worker's part in cuts.
type cutter struct {
	attentive bool // steer has something to watch
	phase     phase
	orders    []order // the first is under way, unless the phase is uncut
	// Markers may come a round early, so there are counts for odd and even ones.
	markers [2][leaving]struct {
		count int
		most  uint64
	}
	epoch    uint64 // of the cut
	saved    uint64 // of the last checkpoint
	durable  uint64 // what the vertices are to learn next
	stopped  time.Time
	requests []*Request
	based    bool // the store has what the state was at the last Save or Load
	deserted bool // some worker has left
	asked    bool // for the final checkpoint
	over     bool // the attempt ends here
}

// parked reports that no vertex may run.
func (c *cutter) parked() bool {
	return c.phase == flushing || c.phase == captured || c.phase == waiting
}

// finished reports that the worker has seen the computation end, and done its part.
func (w *worker) finished() bool {
	h := &w.host
	return h.Oldest == progress.Never && (!h.Listening() || !h.Busy(-1)) && w.unsent.Empty()
}

// lingers reports that the worker must stay even if it has finished.
func (w *worker) lingers() bool { return !w.cut.over && (w.cut.phase != uncut || w.host.Checkpointed) }

// mark sends a marker to every worker, this one included.
func (w *worker) mark(round uint64, ph phase, value uint64) {
	marker := letter{time: progress.Time{Epoch: value}, place: int32(ph), count: uint8(round & 1), kind: markerLetter}
	for local := range w.outbox {
		if local != w.local {
			w.box(local).addMarker(marker)
		}
	}
	if n := w.process.network; n != nil {
		n.mark(marker)
		w.dirty = true
	}
	w.marked(&marker)
	w.flush()
}

func (w *worker) marked(marker *letter) {
	if phase(marker.place) == leaving {
		w.cut.deserted = true
		return
	}
	m := &w.cut.markers[marker.count][marker.place]
	m.count, m.most = m.count+1, max(m.most, marker.time.Epoch)
}

// allMarked reports whether the phase has ended, and its markers' greatest value.
func (w *worker) allMarked() (most uint64, ended bool) {
	m := &w.cut.markers[w.cut.orders[0].Round&1][w.cut.phase]
	if most, ended = m.most, m.count == w.host.Peers(); ended {
		m.count, m.most = 0, 0
	}
	return most, ended
}

// steer takes the worker one step through a cut, and reports whether it did. Inside
// a callback, it only moves the gate.
func (w *worker) steer(inCallback bool) bool {
	c, h := &w.cut, &w.host
	if h.Checkpointed && !inCallback {
		h.LearnDurable(c.durable)
		if w.petition(); c.over {
			return true
		}
	}
	switch c.phase {
	case uncut:
		if len(c.orders) == 0 || c.deserted || c.orders[0].Final && (inCallback || !w.finished()) {
			c.attentive = h.Checkpointed
			return false
		}
		if c.orders[0].Final {
			h.Begun = max(h.Begun, h.Ended)
		}
		w.enterPhase(agreeing, h.Freeze())
	case agreeing:
		epoch, ended := w.allMarked()
		if ended {
			w.agree(epoch)
		} else if c.deserted {
			w.thaw()
		}
		return ended || c.deserted
	case draining:
		if inCallback || !h.Drained() {
			return false
		}
		c.stopped = time.Now()
		w.enterPhase(flushing, 0)
	case flushing:
		if _, ended := w.allMarked(); !ended {
			return false
		}
		w.enterPhase(captured, w.capture())
	case captured:
		failed, ended := w.allMarked()
		if ended {
			w.conclude(failed > 0)
		}
		return ended
	default:
		return false
	}
	return true
}

func (w *worker) enterPhase(ph phase, value uint64) {
	w.cut.phase = ph
	w.mark(w.cut.orders[0].Round, ph, value)
}

func (w *worker) agree(epoch uint64) {
	c, p := &w.cut, w.process
	w.host.FreezeAt(epoch)
	c.epoch, c.phase = epoch, draining
	if !w.host.Checkpointed {
		if w.local == 0 {
			p.awaited.Store(epoch)
			p.job.changed()
		}
		return
	}
	if epoch <= c.saved {
		// Nothing has happened since the last checkpoint.
		if w.host.Index == 0 {
			p.keeper.announce(outcome{Epoch: c.saved})
			p.keeper.release()
		}
		w.resume()
	}
}

func (w *worker) conclude(failed bool) {
	c, p := &w.cut, w.process
	if w.local == 0 {
		p.job.record(func(s *api.RecoveryStatus) { s.Pause = time.Since(c.stopped) })
		p.awaited.Store(0)
	}
	switch {
	case w.host.Checkpointed:
		c.saved = c.epoch
		w.resume()
	case failed:
		if w.local == 0 {
			p.takePieces()
		}
		if w.thaw(); w.host.Index == 0 {
			p.keeper.release()
		}
	default:
		if c.over = true; w.local == 0 {
			p.reshape(*c.orders[0].Shape)
		}
	}
}

// resume goes on after a checkpoint, unless the next attempt is to.
func (w *worker) resume() {
	if w.cut.orders[0].Shape != nil {
		w.cut.phase = waiting
	} else {
		w.thaw()
	}
}

func (w *worker) thaw() {
	w.host.Thaw()
	w.cut.phase, w.cut.orders = uncut, w.cut.orders[1:]
}

// petition asks process 0 for the checkpoints that this worker knows are due.
func (w *worker) petition() {
	c, h, p := &w.cut, &w.host, w.process
	c.requests = slices.DeleteFunc(c.requests, func(r *Request) bool {
		if h.Oldest < r.after {
			return false
		}
		r.epoch.Store(max(h.Oldest, h.Begun))
		r.made.Store(true)
		p.hurry()
		p.job.changed()
		return true
	})
	switch {
	case h.Index != 0:
	case h.Durable == progress.Never:
		// Destinations have committed, so nobody will be needed for a restore.
		if !p.dismissed.Load() {
			if finish := p.job.finish; finish != nil {
				if err := finish(nil); err != nil {
					p.Stop(err)
					return
				}
			}
			p.recordFinish()
			c.over = true
			p.tellAll(dismissTag, nil)
		}
	case h.Oldest == progress.Never:
		if !c.asked && w.finished() {
			c.asked = true
			p.keeper.want(func(k *keeper) { k.final = true })
		}
	case p.sim != nil && p.job.config.Checkpoints.Every >= 0 && h.Oldest > c.saved && len(c.orders) == 0:
		p.hurry() // a simulation has no clock
	}
}
