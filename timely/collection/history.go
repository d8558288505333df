package collection

import (
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// cancelWindow is how many of a key's newest overlay entries a new one may join.
const cancelWindow = 12

// storage is what the histories of one vertex share.
type storage[V comparable] struct {
	merger[V]
	values arena.Of[V]
	words  arena.Of[uint32]
	links  arena.Of[link[V]]
}

func storageOf[V comparable](v *timely.Vertex, is identity[V]) storage[V] {
	return storage[V]{merger[V]{is: is}, arraysOf[V](v), arraysOf[uint32](v), arraysOf[link[V]](v)}
}

// history is the changes to the values of one key group: most in a run, and recent
// ones in an overlay that is folded in once it has grown or slowed readers enough.
type history[V comparable] struct {
	run[V]
	heads   []uint32 // by key number: one more than the index of its newest link
	overlay []link[V]
	removed int64 // at least the sum of the negative weights
	toil    int   // links that readers have followed in long lists
}

type link[V any] struct {
	entry[V]
	next uint32
}

func (h *history[V]) head(id int) uint32 {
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

// occupied reports whether a key has a value of positive weight, outside every loop.
func (h *history[V]) occupied(m *storage[V], id int, scratch *reading[V]) bool {
	from, to := h.span(id)
	if h.removed == 0 {
		return from < to || h.head(id) != 0
	}
	// Each entry of the run adds or removes at least one copy.
	if int64(to-from) > 2*h.removed {
		return true
	}
	scratch.entries = h.gather(scratch.entries[:0], id)
	return len(m.positive(scratch.entries)) > 0
}

// add puts an entry in the overlay.
func (h *history[V]) add(m *storage[V], id int, e entry[V]) {
	if old := len(h.heads); id >= old {
		n := max(id+id/8+4, len(h.starts))
		h.heads = m.words.Move(h.heads, n)[:n]
		clear(h.heads[old:])
	}
	h.removed += removal(e.weight)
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
	if n := len(h.overlay); n == cap(h.overlay) {
		h.overlay = m.links.Move(h.overlay, n+n/2+4)
	}
	h.overlay = append(h.overlay, link[V]{e, h.heads[id]})
	h.heads[id] = uint32(len(h.overlay))
}

// crowded reports whether adding this many entries is better done by rebuilding.
func (h *history[V]) crowded(adding int) bool {
	size := len(h.values) + len(h.starts)
	return len(h.overlay)+adding > size/8+16 || h.toil > 4*size
}

// rebuild folds the overlay and a batch, which is all at one tick, into a new run.
// It returns the number of keys that are left with no entry.
func (h *history[V]) rebuild(keys int, b *batch[V], spanOf []int32, m *storage[V], w *builder[V]) (empty int) {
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
	h.free(m)
	h.run, h.removed = w.finish(m), w.removed
	return empty
}

// insert adds a batch to a history of n keys. It reports whether most keys were found to
// have no entry left.
func (h *history[V]) insert(n int, b *batch[V], spanOf []int32, m *storage[V], w *builder[V]) (hollow bool) {
	if h.crowded(len(b.entries)) {
		return 2*h.rebuild(n, b, spanOf, m, w) > n
	}
	for i, s := range b.spans {
		for _, e := range b.of(i) {
			h.add(m, int(s.id), e)
		}
	}
	// Keys whose changes cancelled on arrival leave nothing but their number.
	return n > 2*(len(h.values)+len(h.overlay))+32
}

// adopt makes values of weight 1 the whole history. Their spans are in order of key number.
func (h *history[V]) adopt(m *storage[V], spans []span, values []V, now tick) {
	h.free(m)
	h.starts, h.values = append(m.words.Make(len(spans)+1), 0), m.values.Copy(nil, values)
	for _, s := range spans {
		h.starts = append(h.starts, uint32(s.to))
	}
	h.shared = h.mark(stamp{now, 1})
}

func (h *history[V]) free(m *storage[V]) {
	m.words.Free(h.starts)
	m.words.Free(h.marks)
	m.words.Free(h.heads)
	m.values.Free(h.values)
	m.links.Free(h.overlay)
	*h = history[V]{}
}

// touch reads what gather will, and returns something that depends on it.
func (h *history[V]) touch(id int, value *V) (sum uint32) {
	if id < len(h.heads) {
		if at := h.heads[id]; at != 0 {
			sum = h.overlay[at-1].next
		}
	}
	if id < len(h.starts) {
		from := int(h.starts[id])
		if from < len(h.marks) {
			sum += h.marks[from]
		}
		if from < len(h.values) {
			*value = h.values[from]
		}
	}
	return sum
}
