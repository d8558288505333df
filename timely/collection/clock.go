package collection

import "github.com/gyre/gyre/timely"

// tick numbers a time's loop counters. Epochs pass one at a time, so a history
// needs no more of a time than that. Tick 0 is the time outside every loop.
type tick = uint32

// clock gives out the ticks of one table.
type clock struct {
	times []timely.Time // by tick, with epoch 0
	ticks map[timely.Time]tick
	last  tick
	born  timely.Time // when the newest tick was first wanted
}

func newClock() clock {
	return clock{times: []timely.Time{{}}, ticks: map[timely.Time]tick{{}: 0}}
}

func (c *clock) tick(t timely.Time) tick {
	at := t
	if t.Epoch = 0; t == c.times[c.last] {
		return c.last
	}
	id, known := c.ticks[t]
	if !known {
		id = tick(len(c.times))
		c.times, c.ticks[t], c.born = append(c.times, t), id, at
	}
	c.last = id
	return id
}

// reached reports whether a change at a tick counts towards the collection at t.
func (c *clock) reached(id tick, t timely.Time) bool { return c.times[id].ProductLessEqual(t) }
