package vertex

import "github.com/gyre/gyre/progress"

// gate keeps later epochs from a worker's vertices, so that a cut can be made
// between two epochs. Messages wait aside, and notifications and holds stay pending.
type gate struct {
	limit  uint64 // the first epoch that is kept out: the lesser of the next two
	frozen uint64 // for a cut that is being made
	sealed uint64 // the first epoch that some host program has not ended

	// Begun is one more than the newest epoch that a vertex has seen anything of.
	Begun uint64
	// Ended is the epoch that was open when this process's inputs closed.
	Ended uint64
}

// StartAt makes an epoch the worker's first.
func (h *Host) StartAt(epoch uint64) {
	h.Oldest = epoch
	h.gate = gate{limit: progress.Never, frozen: progress.Never, sealed: progress.Never, Begun: epoch}
}

// MayBegin reports whether an input may send in an epoch. If not, it is woken when
// that may have changed.
func (v *Vertex) MayBegin(epoch uint64) bool {
	if epoch < v.Host.limit {
		return true
	}
	v.woken.Store(true)
	v.fallBehind()
	return false
}

// Begin notes that the vertex has seen something of an epoch.
func (v *Vertex) Begin(epoch uint64) {
	if h := v.Host; epoch >= h.Begun && !v.Internal {
		h.Begun = max(h.Begun, min(epoch+1, h.limit))
	}
}

// heldBack reports that a wake-up could only send beyond the gate.
func (v *Vertex) heldBack() bool {
	if v.Host.limit == progress.Never || len(v.holds) == 0 || v.Internal || v.Input || v.paused {
		return false
	}
	for _, hold := range v.holds {
		if hold.time.Epoch < v.Host.limit {
			return false
		}
	}
	v.fallBehind()
	return true
}

// reportable returns how many of the epochs before open OnEpochs may hear of.
func (v *Vertex) reportable(open uint64) uint64 {
	h := v.Host
	if v.Internal || open == progress.Never && v.requests.Len() == 0 {
		return open
	}
	if open > h.limit {
		open = h.limit
		v.fallBehind()
	}
	if open != progress.Never {
		h.Begun = max(h.Begun, open)
	}
	return open
}

// Seal keeps out the epochs from open on, which host programs may still add to.
func (h *Host) Seal(open uint64) {
	h.sealed = open
	h.moveGate()
}

// Freeze keeps out every epoch that has not begun, and returns the first of them.
func (h *Host) Freeze() uint64 {
	for _, v := range h.Vertices {
		if v != nil && v.using != nil {
			v.Begin(v.now.Epoch)
		}
	}
	if h.Oldest != progress.Never {
		h.Begun = max(h.Begun, h.Oldest)
	}
	h.listening++
	h.FreezeAt(h.Begun)
	return h.Begun
}

// FreezeAt moves a frozen gate to the epoch that all workers have agreed on.
func (h *Host) FreezeAt(epoch uint64) {
	h.frozen, h.Begun = epoch, epoch
	h.moveGate()
}

// Thaw undoes Freeze.
func (h *Host) Thaw() {
	h.listening--
	h.frozen = progress.Never
	h.moveGate()
}

func (h *Host) moveGate() {
	before := h.limit
	if h.limit = min(h.frozen, h.sealed); h.limit > before {
		h.catchUp()
	} else if h.limit < before {
		for _, v := range h.Vertices {
			if v != nil && v.queue.Len() > 0 {
				v.requeue()
			}
		}
	}
}

// requeue puts aside the queued messages that the gate now keeps out.
func (v *Vertex) requeue() {
	var newer []Message
	for t, waiting := v.later.First(); waiting != nil; t, waiting = v.later.First() {
		newer = append(newer, v.later.Take(t)...)
	}
	for range v.queue.Len() {
		v.Enqueue(new(v.queue.Pop()))
	}
	for _, m := range newer {
		v.Enqueue(&m)
	}
}

// Drained reports that every vertex has finished all epochs before the frozen gate.
func (h *Host) Drained() bool {
	if h.Oldest < h.frozen {
		return false
	}
	for _, v := range h.Vertices {
		if v == nil || v.Internal {
			continue
		}
		if t, r := v.requests.First(); r != nil && t.Epoch < h.frozen || v.OnEpochs != nil && v.reported < h.frozen {
			return false
		}
	}
	return true
}
