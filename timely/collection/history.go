package collection

import (
	"errors"
	"math"
	"slices"
)

// stamp is an entry's tick and weight.
type stamp struct {
	Tick   tick
	Weight int64
}

// mark is a stamp in 32 bits: the tick over a signed byte of weight or, where they
// do not fit, an index into the run's wide stamps over a zero byte.
type mark = uint32

const (
	markTicks = 1 << 24
	// cancelWindow is how many of a key's newest overlay entries a new one may join.
	cancelWindow = 12
)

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

// history is the changes to the values of one key group: most in a run, and recent
// ones in an overlay that is folded in once it has grown or slowed readers enough.
type history[V comparable] struct {
	run[V]
	heads   []int32 // by key number: one more than the index of its newest link
	overlay []link[V]
	toil    int // links that readers have followed in long lists
}

type link[V any] struct {
	entry[V]
	next int32
}

func (h *history[V]) head(id int) int32 {
	if id < len(h.heads) {
		return h.heads[id]
	}
	return 0
}

// gather appends a key's entries, some of which may cancel.
func (h *history[V]) gather(dst []entry[V], id int) []entry[V] {
	from, to := h.span(id)
	n := len(dst)
	dst = slices.Grow(dst, to-from)[:n+to-from]
	if values, added := h.values[from:to], dst[n:]; h.marks != nil {
		for i, m := range h.marks[from:to] {
			s := h.stamp(m)
			added[i] = entry[V]{values[i], s.Tick, s.Weight}
		}
	} else if from < to {
		s := h.stamp(h.shared)
		for i, value := range values {
			added[i] = entry[V]{value, s.Tick, s.Weight}
		}
	}
	n = len(dst)
	for at := h.head(id); at != 0; at = h.overlay[at-1].next {
		dst = append(dst, h.overlay[at-1].entry)
	}
	h.toil += max(0, len(dst)-n-cancelWindow)
	return dst
}

// plain returns a key's values without copying, if they all have weight 1 outside
// every loop.
func (h *history[V]) plain(id int) (values []V, ok bool) {
	from, to := h.span(id)
	return h.values[from:to], h.head(id) == 0 && (from == to || h.marks == nil && h.shared == 1)
}

// add puts an entry in the overlay.
func (h *history[V]) add(id int, e entry[V]) {
	if id >= len(h.heads) {
		h.heads = append(h.heads, make([]int32, max(id+1, len(h.starts))-len(h.heads))...)
	}
	at := &h.heads[id]
	for range cancelWindow {
		if *at == 0 {
			break
		}
		l := &h.overlay[*at-1]
		if l.value == e.value && l.tick == e.tick {
			if l.weight = plus(l.weight, e.weight); l.weight == 0 {
				*at, *l = l.next, link[V]{}
			}
			return
		}
		at = &l.next
	}
	h.overlay = append(h.overlay, link[V]{e, h.heads[id]})
	h.heads[id] = int32(len(h.overlay))
}

// crowded reports whether adding this many entries is better done by rebuilding.
func (h *history[V]) crowded(adding int) bool {
	size := len(h.values) + len(h.starts)
	return len(h.overlay)+adding > size/8+16 || h.toil > 4*size
}

// rebuild folds the overlay and a batch, which is all at one tick, into a new run.
// It returns the number of keys that are left with no entry.
func (h *history[V]) rebuild(keys int, b *batch[V], spanOf []int32, m *merger[V], w *builder[V]) (empty int) {
	w.begin(keys, len(h.values)+len(h.overlay)+len(b.entries))
	for id := range keys {
		var added []entry[V]
		if id < len(spanOf) && spanOf[id] != 0 {
			added = b.of(int(spanOf[id] - 1))
		}
		from, to := h.span(id)
		if h.head(id) != 0 || h.wide != nil && from < to || len(added) > 0 && h.hasTick(from, to, added[0].tick) {
			w.merged = append(h.gather(w.merged[:0], id), added...)
			w.addEntries(m.merge(w.merged))
		} else {
			w.addRun(&h.run, from, to)
			w.addEntries(added)
		}
		if w.starts[id+1] = uint32(w.size); w.starts[id] == uint32(w.size) {
			empty++
		}
	}
	*h = history[V]{run: w.finish(h.run)}
	return empty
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

// builder is scratch space in which a run is assembled.
type builder[V any] struct {
	run[V]
	size   int
	merged []entry[V]
}

func (w *builder[V]) begin(keys, most int) {
	if uint64(most) > math.MaxInt32 {
		panic(errTooLarge)
	}
	w.starts, w.values, w.marks = sized(w.starts, keys+1), sized(w.values, most), sized(w.marks, most)
	w.starts[0], w.size, w.wide = 0, 0, nil
}

func (w *builder[V]) addRun(r *run[V], from, to int) {
	values, marks := w.values[w.size:][:to-from], w.marks[w.size:][:to-from]
	w.size += to - from
	for i, value := range r.values[from:to] {
		values[i], marks[i] = value, r.shared
		if r.marks != nil {
			marks[i] = r.marks[from+i]
		}
	}
}

func (w *builder[V]) addEntries(entries []entry[V]) {
	values, marks := w.values[w.size:][:len(entries)], w.marks[w.size:][:len(entries)]
	w.size += len(entries)
	for i := range entries {
		e := &entries[i]
		if values[i], marks[i] = e.value, e.tick<<8|1; e.weight != 1 || e.tick >= markTicks {
			marks[i] = w.mark(stamp{e.tick, e.weight})
		}
	}
}

// finish copies the run out, into the memory of the one that it replaces if that fits.
func (w *builder[V]) finish(old run[V]) run[V] {
	if w.size == 0 {
		return run[V]{}
	}
	r := run[V]{starts: refit(old.starts, w.starts), values: refit(old.values, w.values[:w.size]), shared: w.marks[0], wide: w.wide}
	for _, m := range w.marks[:w.size] {
		if m != r.shared {
			r.marks = refit(old.marks, w.marks[:w.size])
			break
		}
	}
	return r
}

// refit copies src into old if that wastes little. What has outgrown its memory once
// is given room to grow again.
func refit[T any](old, src []T) []T {
	switch n := len(src); {
	case n <= cap(old) && cap(old) <= n+n/2:
		clear(old[min(n, len(old)):])
		return append(old[:0], src...)
	case n > cap(old) && cap(old) > n/2:
		return append(make([]T, 0, n+n/4), src...)
	}
	return slices.Clone(src)
}
