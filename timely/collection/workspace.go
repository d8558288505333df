package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// batch is entries of one tick, grouped by key.
type batch[V any] struct {
	entries []entry[V]
	spans   []span
}

// span is where one key's entries are in a batch.
type span struct{ id, from, to int32 }

func (b *batch[V]) of(i int) []entry[V] { return b.entries[b.spans[i].from:b.spans[i].to] }

// workspace holds the changes to one key group at one time.
type workspace[K, V comparable] struct {
	changes []Change[K, V] // as they arrived
	batch[V]
	keys   []K      // by span
	hashes []uint64 // by span
	spanOf []int32  // by key number: one more than its span; all 0 between uses

	numbers []int32 // by change: its span
	builder builder[V]
}

// sort groups the changes by key, numbering new keys in d. Changes that cancel are
// always merged; repeats are merged if thorough, or if there seem to be many. The
// caller must call release afterwards.
func (w *workspace[K, V]) sort(d *dictionary[K], is identity[K], m *merger[V], now tick, thorough bool) {
	n := len(w.changes)
	w.hashes, w.numbers, w.entries = sized(w.hashes, n), sized(w.numbers, n), sized(w.entries, n)
	exchange.HashLeading(is.Key, w.changes, w.hashes)
	if need := len(d.keys) + n; len(w.spanOf) < need {
		w.spanOf = make([]int32, need+need/4)
	}
	changes, hashes, numbers, spanOf := w.changes, w.hashes, w.numbers, w.spanOf
	spans, keys, signs := w.spans[:0], w.keys[:0], int64(0)
	for i, hash := range hashes {
		c := &changes[i]
		id := -1
		// The first probe usually finds the key, and is worth having inline.
		if slots := d.slots; len(slots) > 0 {
			if first := slots[int(hash)&(len(slots)-1)]&(1<<idBits-1) - 1; uint(first) < uint(len(d.keys)) && d.keys[first] == c.Key {
				id = int(first)
			}
		}
		if id < 0 {
			id = d.intern(is, hash, c.Key)
		}
		if spanOf[id] == 0 {
			hashes[len(spans)] = hash
			spans, keys = append(spans, span{id: int32(id)}), append(keys, c.Key)
			spanOf[id] = int32(len(spans))
		}
		numbers[i] = spanOf[id] - 1
		spans[numbers[i]].to++
		signs |= c.Weight | (c.Weight - 1)
	}
	end := int32(0)
	for i := range spans {
		s := &spans[i]
		s.from, s.to, end = end, end, end+s.to
	}
	entries := w.entries
	for i, number := range numbers {
		s := &spans[number]
		entries[s.to] = entry[V]{changes[i].Value, now, changes[i].Weight}
		s.to++
	}
	w.spans, w.keys = spans, keys
	for i := range spans {
		if entries := w.of(i); thorough || signs < 0 || m.repetitive(entries) {
			spans[i].to = spans[i].from + int32(len(m.merge(entries)))
		}
	}
}

func (w *workspace[K, V]) sendTo(out *timely.Output[Change[K, V]]) {
	for i, k := range w.keys {
		for _, e := range w.of(i) {
			out.Send(Change[K, V]{k, e.value, e.weight})
		}
	}
}

func (w *workspace[K, V]) release() {
	for _, s := range w.spans {
		w.spanOf[s.id] = 0
	}
}

// insert adds a batch that has w's keys to a history of n keys. It reports whether
// most keys were found to have no entry left.
func insert[V comparable](h *history[V], n int, b *batch[V], spanOf []int32, m *merger[V], w *builder[V]) (hollow bool) {
	adding := 0
	for _, s := range b.spans {
		adding += int(s.to - s.from)
	}
	if h.crowded(adding) {
		return 2*h.rebuild(n, b, spanOf, m, w) > n
	}
	for i, s := range b.spans {
		for _, e := range b.of(i) {
			h.add(int(s.id), e)
		}
	}
	// Keys whose changes cancelled on arrival leave nothing but their number.
	return n > 2*(len(h.values)+len(h.overlay))+32
}
