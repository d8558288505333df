package collection

import (
	"errors"
	"math"
)

// stamp is an entry's tick and weight.
type stamp struct {
	Tick   tick
	Weight int64
}

// mark is a stamp in 32 bits: the tick over a signed byte of weight or, where they
// do not fit, an index into the run's wide stamps over a zero byte.
type mark = uint32

const markTicks = 1 << 24

// run is entries in order of key number, at their exact size.
type run[V any] struct {
	starts []uint32 // by key number, and one more
	values []V
	marks  []mark // nil if all are shared
	shared mark
	wide   []stamp
}

func (r *run[V]) span(id int) (from, to int) {
	if id+1 < len(r.starts) {
		return int(r.starts[id]), int(r.starts[id+1])
	}
	return 0, 0
}

func (r *run[V]) stamp(m mark) stamp {
	if int8(m) == 0 {
		return r.wide[m>>8]
	}
	return stamp{m >> 8, int64(int8(m))}
}

var errTooLarge = errors.New("one key group of a collection has too many entries")

func (r *run[V]) mark(s stamp) mark {
	if s.Tick < markTicks && int64(int8(s.Weight)) == s.Weight {
		return s.Tick<<8 | mark(uint8(s.Weight))
	}
	if len(r.wide) == markTicks {
		panic(errTooLarge)
	}
	r.wide = append(r.wide, s)
	return mark(len(r.wide)-1) << 8
}

func (r *run[V]) hasTick(from, to int, t tick) bool {
	if r.marks == nil {
		return from < to && r.shared>>8 == t
	}
	for _, m := range r.marks[from:to] {
		if m>>8 == t {
			return true
		}
	}
	return false
}

// removal returns how many copies a weight takes away, capped so that sums cannot overflow
// and yet pass any run's length.
func removal(weight int64) int64 { return -max(min(weight, 0), -math.MaxInt32) }

// builder is scratch space in which a run is assembled.
type builder[V comparable] struct {
	run[V]
	size    int
	removed int64
	merged  []entry[V]
}

func (w *builder[V]) begin(keys, most int) {
	if uint64(most) > math.MaxInt32 {
		panic(errTooLarge)
	}
	w.starts, w.values, w.marks = sized(w.starts, keys+1), sized(w.values, most), sized(w.marks, most)
	w.starts[0], w.size, w.wide, w.removed = 0, 0, nil, 0
}

func (w *builder[V]) addRun(r *run[V], from, to int) {
	values, marks := w.values[w.size:][:to-from], w.marks[w.size:][:to-from]
	w.size += to - from
	for i, value := range r.values[from:to] {
		m := r.shared
		if r.marks != nil {
			m = r.marks[from+i]
		}
		values[i], marks[i] = value, m
		w.removed -= int64(min(0, int8(m)))
	}
}

func (w *builder[V]) addEntries(entries []entry[V]) {
	values, marks := w.values[w.size:][:len(entries)], w.marks[w.size:][:len(entries)]
	w.size += len(entries)
	for i := range entries {
		e := &entries[i]
		if values[i], marks[i] = e.value, e.tick<<8|1; e.weight != 1 || e.tick >= markTicks {
			marks[i] = w.mark(stamp{e.tick, e.weight})
			w.removed += removal(e.weight)
		}
	}
}

// finish copies the run out.
func (w *builder[V]) finish(m *storage[V]) run[V] {
	if w.size == 0 {
		return run[V]{}
	}
	r := run[V]{starts: m.words.Copy(nil, w.starts), values: m.values.Copy(nil, w.values[:w.size]), shared: w.marks[0], wide: w.wide}
	for _, mark := range w.marks[:w.size] {
		if mark != r.shared {
			r.marks = m.words.Copy(nil, w.marks[:w.size])
			break
		}
	}
	return r
}
