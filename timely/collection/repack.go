package collection

import (
	"math"

	"github.com/gyre/gyre/scope"
)

// reserve makes room for a batch, so that storing it repacks at most once.
func (h *history[V]) reserve(m *storage[V], ids []number, b *batch[V]) {
	var last number
	moving, fresh := 0, 0
	for i, id := range ids {
		if n := int(b.spans[i].to - b.spans[i].from); n > 0 {
			if size := len(h.cellsOf(id)); size > 0 {
				moving += size + n + slack(size)
			} else {
				fresh += n
			}
			last = max(last, id)
		}
	}
	if moving+fresh > 0 && int(last) >= len(h.segments) {
		h.extend(m, int(last)+1)
	}
	if len(h.cells)+moving+fresh <= cap(h.cells) {
		return
	}
	var gaps []uint32
	if moving > 0 {
		gaps = m.gaps(len(h.segments))
		for i, id := range ids {
			if len(h.cellsOf(id)) > 0 {
				gaps[id] = uint32(b.spans[i].to - b.spans[i].from)
			}
		}
	}
	h.repack(m, gaps, fresh)
}

// Large segments always have room to grow, since moving one could need a repack by itself.
const largeSegment = 64

func headroom(size uint32) uint32 {
	if size < largeSegment {
		return 0
	}
	return size / 8
}

// repack lays the segments out afresh in order of key number, each followed by its gap if
// there are gaps, and with room for more cells at the end. The spare room pays for the next.
func (h *history[V]) repack(m *storage[V], gaps []uint32, more int) {
	if gaps == nil && more > 0 && h.live == len(h.cells) {
		h.cells = m.cells.Move(h.cells, h.room(h.live+more))
		return
	}
	total := h.live
	for i := 0; i < len(h.segments) && h.live >= largeSegment; i++ {
		total += int(headroom(h.segments[i].size &^ loose))
	}
	for _, gap := range gaps {
		total += int(gap)
	}
	cells, end := m.cells.Make(h.room(total + more))[:total], uint32(0)
	clear(cells)
	var from, next, to uint32
	for id := 0; id < len(h.segments) && len(h.cells) > 0; id++ {
		s := &h.segments[id]
		if s.size >= loose {
			h.tighten(m, number(id))
		}
		// Neighbours that stay neighbours are copied together.
		if s.size > 0 {
			if s.at != next || end != to+next-from {
				copy(cells[to:], h.cells[from:next])
				from, to = s.at, end
			}
			next = s.at + s.size
		}
		if s.at, end = end, end+s.size+headroom(s.size); gaps != nil {
			end += gaps[id]
		}
	}
	copy(cells[to:], h.cells[from:next])
	m.cells.Free(h.cells)
	h.cells, h.debts = cells[:end], [sizeClasses]uint32{}
	if old := h.wide; len(old) > 0 {
		h.wide = nil
		for i := range h.cells {
			if c := &h.cells[i]; c.Mark != 0 && int8(c.Mark) == 0 {
				c.Mark = h.mark(old[c.Mark>>8-1])
			}
		}
	}
}

// room returns the capacity for n cells. What is spare pays for the next repack, which
// reads every segment too.
func (h *history[V]) room(n int) int {
	switch {
	case h.live == 0: // it may never change again
		n += n/16 + len(h.segments)/8
	case len(h.values) > 0:
		n += n/4 + len(h.segments)/8
	default:
		n += n/4 + len(h.segments)*3/8
	}
	if uint64(n) > math.MaxInt32 {
		scope.Fail(errTooLarge)
	}
	return n
}

// adopt makes a run of values, which lie in spans in order of key number. The history
// must be empty.
func (h *history[V]) adopt(m *storage[V], spans []span, values []V, now tick) {
	h.free(m)
	h.starts, h.values, h.loaded = append(m.words.Make(len(spans)+1), 0), m.values.Copy(nil, values), now
	for _, s := range spans {
		h.starts = append(h.starts, uint32(s.to))
	}
	if now == 0 {
		// So that the first changes need not wait for memory.
		h.extend(m, len(spans))
		h.repack(m, nil, 0)
	}
}

// mostRepeats is the greatest weight that is written as copies in the run.
const mostRepeats = 4

// adoptBatch is adopt for entries, of which only some may fit in a run.
func (h *history[V]) adoptBatch(m *storage[V], b *batch[V], now tick) {
	h.rebuild(m, len(b.spans), now, func(f *folding[V], id number) { f.place(id, b.of(int(id)), now) })
}

// fold merges each key's cells with its part of the run, and moves to the run what fits there.
func (h *history[V]) fold(m *storage[V]) {
	h.rebuild(m, max(len(h.starts)-1, len(h.segments)), h.loaded, func(f *folding[V], id number) {
		if len(h.cellsOf(id)) == 0 {
			f.values = append(f.values, h.runOf(id)...)
		} else {
			f.merged = h.gather(f.merged[:0], id)
			f.place(id, m.merge(f.merged), h.loaded)
		}
	})
}

// rebuild replaces the history with what place adds for each key.
func (h *history[V]) rebuild(m *storage[V], keys int, loaded tick, place func(*folding[V], number)) {
	spaces := poolOf[folding[V]]()
	f := spaces.get()
	f.values, f.spans, f.rest, f.ids = f.values[:0], sized(f.spans, keys), batch[V]{f.rest.entries[:0], f.rest.spans[:0]}, f.ids[:0]
	for id := range number(keys) {
		if place(f, id); uint64(len(f.values)) > math.MaxInt32 {
			scope.Fail(errTooLarge)
		}
		f.spans[id].to = int32(len(f.values))
	}
	if h.free(m); len(f.values) > 0 {
		h.adopt(m, f.spans, f.values, loaded)
	}
	h.reserve(m, f.ids, &f.rest)
	for i, id := range f.ids {
		h.push(m, id, f.rest.of(i))
	}
	h.added = 0
	spaces.put(f)
}

// folding is scratch space for rebuild.
type folding[V any] struct {
	values []V
	spans  []span
	merged []entry[V]
	rest   batch[V] // what stays in cells
	ids    []number // by span of rest
}

func (f *folding[V]) place(id number, entries []entry[V], loaded tick) {
	from := len(f.rest.entries)
	for _, e := range entries {
		if e.tick != loaded || e.weight < 0 || e.weight > mostRepeats {
			f.rest.entries = append(f.rest.entries, e)
			continue
		}
		for range e.weight {
			f.values = append(f.values, e.value)
		}
	}
	if to := len(f.rest.entries); from < to {
		f.ids, f.rest.spans = append(f.ids, id), append(f.rest.spans, span{int32(from), int32(to)})
	}
}

// untidy reports whether changes have piled up beside the run, or most of the memory is idle.
// Tidying reads the run and every segment, so what it reclaims must be in proportion to them.
func (h *history[V]) untidy() bool {
	return len(h.values) > 0 && h.added > h.size()/6+16 ||
		cap(h.cells) > 4*h.live+len(h.segments)/2+len(h.values)/4+64 ||
		len(h.wide) > 2*h.live+(len(h.segments)+len(h.values))/8+16
}

// tidy leaves the history merged.
func (h *history[V]) tidy(m *storage[V]) {
	if len(h.values) > 0 && h.added > 0 {
		h.fold(m)
	} else if len(h.cells) > 0 || len(h.values) == 0 {
		h.repack(m, nil, 0)
	}
}

// renumber keeps only some keys, which ascend. The others must have no entry.
func (h *history[V]) renumber(m *storage[V], kept []number) {
	segments, starts := 0, 0
	for n, id := range kept {
		if int(id) < len(h.segments) {
			h.segments[n], segments = h.segments[id], n+1
		}
		if int(id)+1 < len(h.starts) {
			h.starts[n+1], starts = h.starts[id+1], n+2
		}
	}
	h.segments, h.starts = m.segments.Move(h.segments[:segments], segments), m.words.Move(h.starts[:starts], starts)
	h.repack(m, nil, 0)
}

func (h *history[V]) free(m *storage[V]) {
	m.segments.Free(h.segments)
	m.cells.Free(h.cells)
	m.words.Free(h.starts)
	m.values.Free(h.values)
	*h = history[V]{}
}
