package track

import (
	"slices"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/progress"
)

// nearLimit bounds the slice that an insertion may have to shift. It has room for all the
// epochs that an input may run ahead by. Tests lower it.
var nearLimit = 288

// few is how many times a tally scans rather than searches.
const few = 3

// tally is a signed count for each time. A count is negative while a -1 has overtaken its +1.
type tally struct {
	near []counted // the earliest times, in order; empty only if all is
	far  progress.TimeMap[int64]
}

type counted struct {
	time  progress.Time
	count int64
}

// add changes the count of a time, which is absent if 0, and returns it.
func (m *tally) add(t progress.Time, delta int64) int64 {
	// Most tallies have a time or two, for which a search and a copy cost more than the work.
	near := m.near
	if len(near) > few || near == nil {
		return m.addAmongMany(t, delta)
	}
	i := len(near)
	for i > 0 && before(t, near[i-1].time) {
		i--
	}
	if i > 0 && near[i-1].time == t {
		count := near[i-1].count + delta
		if near[i-1].count = count; count == 0 {
			for m.near = near[:len(near)-1]; i < len(near); i++ {
				near[i-1].time, near[i-1].count = near[i].time, near[i].count
			}
		}
		return count
	}
	if delta != 0 {
		m.near = near[:len(near)+1]
		for j := len(near); j > i; j-- {
			m.near[j].time, m.near[j].count = near[j-1].time, near[j-1].count
		}
		m.near[i] = counted{t, delta}
	}
	return delta
}

// addAmongMany keeps near at least half full while far has anything.
func (m *tally) addAmongMany(t progress.Time, delta int64) int64 {
	i, found := m.search(t)
	switch {
	case found:
		count := m.near[i].count + delta
		if m.near[i].count = count; count == 0 {
			m.near = slices.Delete(m.near, i, i+1)
		}
		if first, rest := m.far.First(); rest != nil && len(m.near) < nearLimit/2 {
			m.near = append(m.near, counted{first, m.far.Take(first)})
		}
		return count
	case i == len(m.near) && m.far.Len() > 0:
		count, _ := m.far.Put(t)
		if *count += delta; *count == 0 {
			return m.far.Take(t)
		}
		return *count
	case delta != 0:
		if m.near == nil {
			m.near = apart.Make[counted](few + 1)[:0]
		}
		if m.near = slices.Insert(m.near, i, counted{t, delta}); len(m.near) > nearLimit {
			last := m.near[nearLimit]
			count, _ := m.far.Put(last.time)
			*count, m.near = last.count, m.near[:nearLimit]
		}
	}
	return delta
}

// search returns the index of the first near time at or after t, and whether it is t.
func (m *tally) search(t progress.Time) (i int, found bool) {
	for high := len(m.near); i < high; {
		if mid := int(uint(i+high) / 2); before(m.near[mid].time, t) {
			i = mid + 1
		} else {
			high = mid
		}
	}
	return i, i < len(m.near) && m.near[i].time == t
}

// of returns the count of a time.
func (m *tally) of(t progress.Time) int64 {
	if i, found := m.search(t); found {
		return m.near[i].count
	}
	if count := m.far.Find(t); count != nil {
		return *count
	}
	return 0
}

// counts is a tally, and the frontier of the times whose count is positive.
type counts struct {
	byTime   tally
	frontier Frontier
}

// add reports whether the frontier may now be out of date.
func (c *counts) add(t progress.Time, delta int64) bool {
	after := c.byTime.add(t, delta)
	return (after-delta > 0) != (after > 0)
}

// least appends the current frontier to an empty f.
func (c *counts) least(f Frontier) Frontier {
	for i := range c.byTime.near {
		e := &c.byTime.near[i]
		if e.count > 0 && (len(f) == 0 || !f[len(f)-1].LessEqual(e.time)) {
			if f = append(f, e.time); startsEpoch(&e.time) {
				return f
			}
		}
	}
	if c.byTime.far.Len() == 0 {
		return f
	}
	return c.leastOfFar(f)
}

// leastOfFar visits one positive time in each epoch.
func (c *counts) leastOfFar(f Frontier) Frontier {
	far := &c.byTime.far
	for t, count := far.First(); count != nil; t, count = far.Seek(t) {
		if *count <= 0 {
			wordsOf(&t).lo++
			continue
		}
		if len(f) == 0 || !f[len(f)-1].LessEqual(t) {
			if f = append(f, t); startsEpoch(&f[len(f)-1]) {
				break
			}
		}
		t = progress.Time{Epoch: t.Epoch + 1}
	}
	return f
}
