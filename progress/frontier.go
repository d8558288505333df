package progress

// Frontier is an antichain: the least times that may still occur, in order of
// epoch. An empty frontier means that nothing more will.
type Frontier []Time

// Reaches reports whether t may still occur.
func (f Frontier) Reaches(t Time) bool {
	for _, least := range f {
		if least.LessEqual(t) {
			return true
		}
	}
	return false
}

// Epoch returns the oldest epoch that may still occur, or [Never].
func (f Frontier) Epoch() uint64 {
	if len(f) == 0 {
		return Never
	}
	return f[0].Epoch
}

// counts is a signed count for each time, and the frontier of those whose count
// is positive. A count is negative while a -1 has overtaken its +1.
type counts struct {
	byTime   TimeMap[int64]
	frontier Frontier
}

// add reports whether the frontier may now be out of date.
func (c *counts) add(t Time, delta int64) bool {
	after := addCount(&c.byTime, t, delta)
	return (after-delta > 0) != (after > 0)
}

// addCount changes the count of a time, which is absent if 0, and returns it.
func addCount(m *TimeMap[int64], t Time, delta int64) int64 {
	// Most maps have a time or two, for which a search and a copy cost more than the work.
	if head := m.head; len(head) <= 3 && len(head) < headLimit && m.tail == nil {
		i := len(head)
		for i > 0 && t.before(head[i-1].time) {
			i--
		}
		if i > 0 && head[i-1].time == t {
			count := head[i-1].value + delta
			if head[i-1].value = count; count == 0 {
				for m.head = head[:len(head)-1]; i < len(head); i++ {
					head[i-1].time, head[i-1].value = head[i].time, head[i].value
				}
			}
			return count
		}
		if delta != 0 && len(head) < cap(head) {
			m.head = head[:len(head)+1]
			for j := len(head); j > i; j-- {
				m.head[j].time, m.head[j].value = head[j-1].time, head[j-1].value
			}
			m.head[i] = timed[int64]{t, delta}
			return delta
		}
	}
	count, _ := m.Put(t)
	if *count += delta; *count == 0 {
		return m.Take(t)
	}
	return *count
}

// least appends the current frontier to an empty f.
func (c *counts) least(f Frontier) Frontier {
	for i := range c.byTime.head {
		e := &c.byTime.head[i]
		if e.value > 0 && (len(f) == 0 || e.time.countersBefore(f[len(f)-1])) {
			if f = append(f, e.time); e.time.startsEpoch() {
				return f
			}
		}
	}
	if c.byTime.tail == nil {
		return f
	}
	return c.leastOfTail(f)
}

// leastOfTail visits one positive time in each epoch.
func (c *counts) leastOfTail(f Frontier) Frontier {
	for t, count := c.byTime.seekTail(Time{}); count != nil; t, count = c.byTime.seekTail(t) {
		if *count <= 0 {
			t.lo++
			continue
		}
		if len(f) == 0 || t.countersBefore(f[len(f)-1]) {
			if f = append(f, t); t.startsEpoch() {
				break
			}
		}
		t = Time{Epoch: t.Epoch + 1}
	}
	return f
}
