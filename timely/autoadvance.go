package timely

import (
	"fmt"
	"time"
)

// A Cadence says when epochs end by themselves. The zero Cadence is never.
type Cadence struct {
	// Every ends an epoch this often, even one with no records, so that results and
	// other processes never wait for a quiet host.
	Every time.Duration
	// Records ends an epoch with the Send that brings it to this many, over all of
	// this process's inputs. A Send is never divided.
	Records int
}

// AutoAdvance has [Computation.Advance] called at a cadence, for a host that just
// sends, until the next AutoAdvance or the end of the computation. The host may still
// advance too.
//
// In a cluster every process advances its own inputs, so each needs an Every. At each tick a
// process also ends the epochs that another, or a source, has passed. So none falls behind,
// however their clocks, starts and cadences differ.
func (c *Computation) AutoAdvance(cadence Cadence) error {
	if cadence.Every < 0 || cadence.Records < 0 {
		return fmt.Errorf("a cadence of %v or %d records: neither may be negative", cadence.Every, cadence.Records)
	}
	d, m := c.desk, &metronome{Cadence: cadence}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.metronome = m; cadence.Every == 0 {
		return nil
	}
	m.timer = time.AfterFunc(cadence.Every, func() {
		d.mu.Lock()
		current := d.metronome == m
		d.mu.Unlock()
		if current && !c.ended() {
			c.Advance()
			c.job.Newest(func(epoch uint64) { d.catchUp(m, epoch) })
			m.timer.Reset(cadence.Every)
		}
	})
	return nil
}

// maxCatchUp is the most epochs that one tick ends, since senders wait meanwhile.
const maxCatchUp = 1 << 16

// catchUp ends the epochs before this one, unless m has been replaced.
func (d *desk) catchUp(m *metronome, epoch uint64) {
	d.mu.Lock()
	epoch = min(epoch, d.epoch+maxCatchUp)
	behind := d.metronome == m && d.epoch < epoch
	for behind && d.epoch < epoch {
		d.endEpoch()
	}
	d.mu.Unlock()
	if behind {
		d.wakeInputs()
	}
}

// A metronome keeps a Cadence. It is under desk.mu.
type metronome struct {
	Cadence
	timer *time.Timer
	epoch uint64
	sent  int // in epoch
}

// fills counts the records of a Send, and reports whether its sender must end the epoch.
func (m *metronome) fills(epoch uint64, records int) bool {
	if m == nil {
		return false
	}
	if m.epoch != epoch {
		m.epoch, m.sent = epoch, 0
	}
	before := m.sent
	m.sent += records
	return before < m.Records && m.sent >= m.Records
}
