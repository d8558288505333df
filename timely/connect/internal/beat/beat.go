// Package beat ends the epochs of sources that wait for the outside world.
package beat

import (
	"cmp"
	"time"

	"github.com/gyre/gyre/timely"
)

const (
	// DefaultEvery is how long an epoch stays open.
	DefaultEvery = 100 * time.Millisecond
	// DefaultIdleAfter is how long a split is quiet before it counts as idle.
	DefaultIdleAfter = 10 * time.Second
)

// A Clock times one source vertex's epochs.
type Clock struct {
	vertex   *timely.Vertex
	every    time.Duration
	timer    *time.Timer
	epoch    uint64
	deadline time.Time
}

// New returns a clock for v. Call it from the factory.
func New(v *timely.Vertex, every time.Duration) *Clock {
	c := &Clock{vertex: v, every: cmp.Or(every, DefaultEvery), timer: time.AfterFunc(time.Hour, v.Wake)}
	c.timer.Stop()
	v.OnClose(func() { c.timer.Stop() })
	return c
}

// Enter starts each Pull, and reports whether it is the first of its epoch.
func (c *Clock) Enter(epoch uint64) bool {
	if epoch == c.epoch && !c.deadline.IsZero() {
		return false
	}
	c.epoch, c.deadline = epoch, time.Now().Add(c.every)
	return true
}

// Due reports whether the epoch has been open long enough, or another source has left it.
func (c *Clock) Due() bool { return c.vertex.Newest() > c.epoch || !time.Now().Before(c.deadline) }

// Wait is the status of a source that has nothing to send until the epoch is due.
func (c *Clock) Wait() timely.Status {
	c.timer.Reset(time.Until(c.deadline))
	c.vertex.WakeOnNewer()
	return timely.Idle
}

// End is the status of a source whose epoch is due. An empty epoch stays open
// until the earlier ones are finished: running ahead would only delay the records
// that come next.
func (c *Clock) End(empty bool) timely.Status {
	if !empty || c.vertex.Newest() > c.epoch || c.vertex.Oldest() >= c.epoch {
		return timely.EndOfEpoch
	}
	c.vertex.WakeAt(c.epoch)
	c.vertex.WakeOnNewer()
	c.timer.Reset(c.every)
	return timely.Idle
}
