package collection

import (
	"errors"
	"math"
	"slices"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// history is the changes to the values of one key group. Each key's lie together in a
// segment of cells, where they are updated in place. A bulk load goes into a run instead,
// which stores nothing but the values; cells then hold what has changed since.
type history[V comparable] struct {
	segments []segment // by key number; keys past its end have none
	cells    []cell[V]
	wide     []stamp

	starts []uint32 // of the run, by key number and one more
	values []V      // of the run, all with weight 1
	loaded tick     // of the run

	live    int   // cells in use
	removed int64 // the sum of their removals
	added   int   // cells at the run's tick since it was made

	// By class of size, the cells that have gone into loose segments since one was merged.
	// With one count for all, small segments would spend what large ones need.
	debts [sizeClasses]uint32
}

// A cell is an entry. One whose mark is 0 is free for any segment to grow into.
type cell[V any] struct {
	Value V
	Mark  mark
}

type segment struct {
	at   uint32
	size uint32 // with the loose bit
}

// Each class of segments is four times the size of the one before.
const sizeClasses = 16

// loose marks a segment that may have several cells for one value and tick.
const loose = 1 << 31

// stamp is an entry's tick and weight.
type stamp struct {
	Tick   tick
	Weight int64
}

// mark is a stamp in 32 bits: the tick over a signed byte of weight or, where they
// do not fit, one more than an index into the wide stamps over a zero byte.
type mark = uint32

const markTicks = 1 << 24

var errTooLarge = errors.New("one key group of a collection has too many entries")

func (h *history[V]) stamp(m mark) stamp {
	if int8(m) == 0 {
		return h.wide[m>>8-1]
	}
	return stamp{m >> 8, int64(int8(m))}
}

func (h *history[V]) mark(s stamp) mark {
	if s.Tick < markTicks && int64(int8(s.Weight)) == s.Weight {
		return s.Tick<<8 | mark(uint8(s.Weight))
	}
	if len(h.wide) == markTicks-1 {
		scope.Fail(errTooLarge)
	}
	h.wide = append(h.wide, s)
	return mark(len(h.wide)) << 8
}

// removal returns how many copies a weight takes away, capped so that sums cannot overflow
// and yet pass any history's size.
func removal(weight int64) int64 { return -max(min(weight, 0), -math.MaxInt32) }

func (h *history[V]) size() int { return len(h.values) + h.live }

func (h *history[V]) runOf(id number) []V {
	if int(id)+1 < len(h.starts) {
		return h.values[h.starts[id]:h.starts[id+1]]
	}
	return nil
}

func (h *history[V]) cellsOf(id number) []cell[V] {
	if h.live > 0 && int(id) < len(h.segments) {
		s := h.segments[id]
		return h.cells[s.at:][:s.size&^loose]
	}
	return nil
}

// mayCancel reports whether merging a key's entries could shorten them.
func (h *history[V]) mayCancel(id number) bool {
	return len(h.cellsOf(id)) > 0 && (len(h.runOf(id)) > 0 || h.segments[id].size >= loose)
}

// gather appends a key's entries, some of which may cancel.
func (h *history[V]) gather(dst []entry[V], id number) []entry[V] {
	values, cells, n := h.runOf(id), h.cellsOf(id), len(dst)
	if end := n + len(values) + len(cells); end <= cap(dst) {
		dst = dst[:end]
	} else {
		dst = slices.Grow(dst, end-n)[:end]
	}
	for i, value := range values {
		dst[n+i] = entry[V]{value, h.loaded, 1}
	}
	n += len(values)
	for i, c := range cells {
		s := h.stamp(c.Mark)
		dst[n+i] = entry[V]{c.Value, s.Tick, s.Weight}
	}
	return dst
}

// reading is scratch space for a key's entries.
type reading[V any] struct {
	entries []entry[V]
	values  []V
}

// The readers below are for histories outside every loop.

// holds reports whether a key has a value with positive weight.
func (h *history[V]) holds(is identity[V], id number, value V) bool {
	var weight int64
	for _, c := range h.cellsOf(id) {
		if c.Value == value || is.irregular && is.Equal(c.Value, value) {
			weight = plus(weight, h.stamp(c.Mark).Weight)
		}
	}
	for _, v := range h.runOf(id) {
		if v == value || is.irregular && is.Equal(v, value) {
			if weight++; weight > 0 {
				break
			}
		}
	}
	return weight > 0
}

// fewRemovals is how many of a key's removals are looked for one by one.
const fewRemovals = 4

// present returns a key's values of positive weight, perhaps with repeats. They are valid
// until the history or scratch next changes.
func (h *history[V]) present(m *merger[V], id number, scratch *reading[V]) []V {
	cells := h.cellsOf(id)
	if len(cells) == 0 {
		return h.runOf(id)
	}
	values, removals := scratch.values[:0], scratch.entries[:0]
	values = append(values, h.runOf(id)...)
	for _, c := range cells {
		if h.stamp(c.Mark).Weight > 0 {
			values = append(values, c.Value)
		} else {
			removals = append(removals, entry[V]{value: c.Value})
		}
	}
	if len(removals) > fewRemovals || len(removals) > 0 && m.is.irregular {
		removals, values = h.gather(removals[:0], id), values[:0]
		for _, e := range m.positive(removals) {
			values = append(values, e.value)
		}
		removals = removals[:0]
	}
	for _, e := range removals {
		if !h.holds(m.is, id, e.value) {
			values = slices.DeleteFunc(values, func(v V) bool { return v == e.value })
		}
	}
	scratch.values, scratch.entries = values, removals
	return values
}

// occupied reports whether a key has any value of positive weight.
func (h *history[V]) occupied(m *merger[V], id number, scratch *reading[V]) bool {
	values, cells := h.runOf(id), h.cellsOf(id)
	// Each entry adds or removes at least one copy.
	if n := len(values) + len(cells); n == 0 || int64(n) > 2*h.removed {
		return n > 0
	}
	total := int64(len(values))
	for _, c := range cells {
		total = plus(total, h.stamp(c.Mark).Weight)
	}
	return total > 0 || len(h.present(m, id, scratch)) > 0
}

// sweep is as table.sweep. The history may be nil.
func (h *history[V]) sweep(lookups int, run bool) bool {
	if h == nil {
		return true
	}
	all := h.live == 0 || arena.Sweep(h.segments, lookups) && arena.Sweep(h.cells, lookups)
	return (!run || arena.Sweep(h.starts, lookups) && arena.Sweep(h.values, lookups)) && all
}

func (h *history[V]) bytes() int {
	return held(h.segments) + held(h.cells) + held(h.wide) + held(h.starts) + held(h.values)
}
