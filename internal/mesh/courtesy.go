package mesh

import "sync/atomic"

const (
	// vainSpins in a row suggest that the peer cannot run while we spin.
	vainSpins = 2
	// courteousWaits then begin with a yield, before spinning is tried again.
	courteousWaits = 128
)

// courtesy keeps a polling worker from starving the very peer that it waits
// for, when the two share a core. Yielding slows those that do not, so it
// starts only after spinning has failed, and stops once an answer comes without it.
// Workers race on the fields, which can only misplace a yield.
type courtesy struct {
	misses atomic.Int32 // empty polls in this wait
	vain   atomic.Int32 // waits in a row that ended in parking
	waits  atomic.Int32 // courteous waits left
}

// polled follows each poll.
func (c *courtesy) polled(arrived bool) {
	if !arrived {
		if c.misses.Add(1) <= 2 && c.waits.Load() > 0 {
			yieldCore()
		}
		return
	}
	switch misses := c.misses.Swap(0); {
	case misses > 2:
		c.vain.Store(0)
		c.waits.Store(0)
	case misses > 0 && c.waits.Load() > 0:
		c.waits.Add(-1)
	}
}

func (c *courtesy) parked() {
	if c.misses.Swap(0) > 2 && c.vain.Add(1) >= vainSpins {
		c.vain.Store(0)
		c.waits.Store(courteousWaits)
	}
}
