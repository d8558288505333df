package mesh

import "sync/atomic"

// pollsPerYield empty polls take somewhat longer than a running peer's answer.
const pollsPerYield = 64

// courtesy keeps a polling worker from starving the very peer that it waits
// for, when the two share a core. Yielding always would slow those that do not,
// so it yields at once only while yielding is what brings the answers.
// Workers race on the fields, which can only misplace a yield.
type courtesy struct {
	misses  atomic.Uint32 // empty polls in a row
	yielded atomic.Bool   // the last poll ended in a yield
	sharing atomic.Bool   // the last answer came straight after one
}

// after follows each poll.
func (c *courtesy) after(arrived bool) {
	if arrived {
		if c.misses.Swap(0) > 0 {
			c.sharing.Store(c.yielded.Load())
		}
		return
	}
	misses := c.misses.Add(1)
	yield := misses%pollsPerYield == 0 || misses <= 2 && c.sharing.Load()
	c.yielded.Store(yield)
	if yield {
		yieldCore()
	}
}
