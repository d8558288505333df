package collection

import "math/bits"

// cancelWindow is how many of a key's last cells a new entry may join at once.
const cancelWindow = 16

// add stores changes to one key, which are all at one tick.
func (h *history[V]) add(m *storage[V], id number, entries []entry[V]) {
	cells := h.cellsOf(id)
	// Looking for the tick pays only if the batch is large enough.
	overlaps := len(cells) > 8*len(entries)+cancelWindow
	for i := 0; i < len(cells) && !overlaps; i++ {
		overlaps = h.stamp(cells[i].Mark).Tick == entries[0].tick
	}
	if !overlaps {
		h.push(m, id, entries)
		return
	}
	rest := h.absorb(&m.is, id, entries, m.rest[:0])
	if len(rest) == 0 {
		return
	}
	h.push(m, id, rest)
	if m.rest = emptied(rest); len(cells) > cancelWindow {
		// Merging is paid for by half as many additions as it has cells to read, as when one key
		// doubles. Small segments can mostly wait for a repack.
		h.segments[id].size |= loose
		debt := &h.debts[bits.Len32(uint32(len(cells)))/2%sizeClasses]
		if *debt += uint32(len(rest)); int(*debt) >= max(len(cells)/2, largeSegment) {
			*debt = 0
			h.tighten(m, id)
		}
	}
}

// extend gives the first n keys a segment.
func (h *history[V]) extend(m *storage[V], n int) {
	old := len(h.segments)
	if n = max(n, len(h.starts)-1); n > cap(h.segments) {
		h.segments = m.segments.Move(h.segments, max(n+n/32, old+old/4)+4)
	}
	h.segments = h.segments[:n]
	clear(h.segments[old:])
}

// absorb adds entries to the key's last cells that match, and appends the others to rest.
func (h *history[V]) absorb(is *identity[V], id number, entries, rest []entry[V]) []entry[V] {
	cells := h.cellsOf(id)
next:
	for _, e := range entries {
		nan := is.irregular && e.value != e.value //nolint:gocritic // true of NaN
		for i := len(cells) - 1; i >= max(0, len(cells)-cancelWindow); i-- {
			c := &cells[i]
			if c.Value != e.value && (!nan || !is.Equal(c.Value, e.value)) {
				continue
			}
			s := h.stamp(c.Mark)
			if s.Tick != e.tick {
				continue
			}
			weight := plus(s.Weight, e.weight)
			h.removed -= removal(s.Weight)
			// A removal of more than the cell has goes on, since a bulk change may have left repeats.
			if last := len(cells) - 1; weight == 0 || weight < 0 && s.Weight > 0 {
				*c, cells[last] = cells[last], cell[V]{}
				cells = cells[:last]
				h.segments[id].size--
				h.live--
				if e.weight = weight; weight == 0 {
					continue next
				}
				continue
			}
			if h.removed += removal(weight); int8(c.Mark) == 0 {
				h.wide[c.Mark>>8-1].Weight = weight
			} else {
				c.Mark = h.mark(stamp{e.tick, weight})
			}
			continue next
		}
		rest = append(rest, e)
	}
	return rest
}

// push appends cells to a key's segment.
func (h *history[V]) push(m *storage[V], id number, entries []entry[V]) {
	s, n := &h.segments[id], len(entries)
	if s.size&^loose == 0 && len(h.cells)+n <= cap(h.cells) {
		*s, h.cells = segment{at: uint32(len(h.cells))}, h.cells[:len(h.cells)+n]
		if room := int(headroom(uint32(n))); room > 0 && len(h.cells)+room <= cap(h.cells) {
			h.cells = append(h.cells, make([]cell[V], room)...)
		}
	} else if !h.vacant(int(s.at+s.size&^loose), n) {
		h.relocate(m, id, n)
	}
	if h.write(s, entries); entries[0].tick == h.loaded {
		h.added += n
	}
}

// write appends cells to a segment that has room.
func (h *history[V]) write(s *segment, entries []entry[V]) {
	cells := h.cells[s.at+s.size&^loose:][:len(entries)]
	for i := range entries {
		e := &entries[i]
		if cells[i] = (cell[V]{e.value, e.tick<<8 | 1}); e.weight != 1 || e.tick >= markTicks {
			cells[i].Mark = h.mark(stamp{e.tick, e.weight})
			h.removed += removal(e.weight)
		}
	}
	s.size += uint32(len(entries))
	h.live += len(entries)
}

// vacant reports whether n cells are free, and if so takes any that are past the last.
func (h *history[V]) vacant(at, n int) bool {
	if at+n > cap(h.cells) {
		return false
	}
	for i := at; i < min(at+n, len(h.cells)); i++ {
		if h.cells[i].Mark != 0 {
			return false
		}
	}
	h.cells = h.cells[:max(at+n, len(h.cells))]
	return true
}

// slack is the free room that a segment gets when it has to move.
func slack(size int) int { return size/4 + min(size, 1) }

// relocate moves a key's segment to where n more cells fit.
func (h *history[V]) relocate(m *storage[V], id number, n int) {
	cells, end := h.cellsOf(id), len(h.cells)
	room := len(cells) + n + slack(len(cells))
	switch {
	case end+room <= cap(h.cells):
		h.cells = h.cells[:end+room]
		clear(h.cells[end+copy(h.cells[end:], cells):])
		clear(cells)
		h.segments[id].at = uint32(end)
	case len(cells) == 0:
		h.repack(m, nil, n)
		h.segments[id], h.cells = segment{at: uint32(len(h.cells))}, h.cells[:len(h.cells)+n]
	default:
		gaps := m.gaps(len(h.segments))
		gaps[id] = uint32(room - len(cells))
		h.repack(m, gaps, 0)
	}
}

// tighten merges a loose segment in place.
func (h *history[V]) tighten(m *storage[V], id number) {
	cells, entries := h.cellsOf(id), m.merged[:0]
	for _, c := range cells {
		s := h.stamp(c.Mark)
		entries = append(entries, entry[V]{c.Value, s.Tick, s.Weight})
		h.removed -= removal(s.Weight)
	}
	clear(cells)
	h.segments[id].size, h.live = 0, h.live-len(cells)
	h.write(&h.segments[id], m.merge(entries))
	m.merged = emptied(entries)
}
