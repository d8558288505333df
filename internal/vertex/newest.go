package vertex

import (
	"slices"

	"github.com/gyre/gyre/internal/track"
)

// Count gives the tracker an update from any worker.
func (h *Host) Count(p track.Pointstamp, delta int64) {
	h.Tracker.Update(p, delta)
	if p.Time.Epoch > h.Newest && delta > 0 {
		h.noteNewer(p)
	}
}

// noteNewer follows the holds of stages with no input. Other stages may hold epochs
// that no input has reached.
func (h *Host) noteNewer(p track.Pointstamp) {
	if v := h.Vertices[p.Location.Stage()]; v == nil || len(v.Inlets) > 0 || v.Internal {
		return
	}
	h.Newest = p.Time.Epoch
	for _, v := range h.quiet {
		v.woken.Store(true)
		v.activate()
	}
	h.listening -= len(h.quiet)
	h.quiet = h.quiet[:0]
}

// WakeOnNewer has OnWake called when Newest next rises.
func (v *Vertex) WakeOnNewer() {
	if h := v.Host; !slices.Contains(h.quiet, v) {
		h.quiet = append(h.quiet, v)
		h.listening++
	}
}
