package collection

import (
	"math/bits"

	"github.com/gyre/gyre/exchange"
)

// sort groups changes by key.
func (w *workspace[K, V]) sort(is identity[K], records [][]record[K, V], weighted [][]Change[K, V]) {
	units := 0
	for _, chunk := range records {
		units += len(chunk)
	}
	n := units
	for _, chunk := range weighted {
		n += len(chunk)
	}
	// The groups of one time are alike, so the last tells how many keys to expect.
	expected := min(n, max(len(w.keys), 1<<10))
	w.spanOf, w.values, w.now, w.settled = sized(w.spanOf, n), sized(w.values, n), 0, false
	w.spans, w.keys, w.hashes, w.weights = w.spans[:0], w.keys[:0], w.hashes[:0], w.weights[:0]
	if is.word && units == n {
		w.sortWords(records, expected)
		w.hashes = sized(w.hashes, len(w.keys))
		exchange.HashLeading(is.Key, w.keys, w.hashes)
		return
	}
	w.rehash(expected)
	spanOf := w.spanOf
	for _, chunk := range records {
		for from, to := range runs(len(chunk)) {
			for i, r := range chunk[from:to] {
				w.run.keys[i] = r.key
			}
			spanOf = w.count(is, to-from, spanOf)
		}
	}
	for _, chunk := range weighted {
		for from, to := range runs(len(chunk)) {
			for i := range chunk[from:to] {
				w.run.keys[i] = chunk[from+i].Key
			}
			spanOf = w.count(is, to-from, spanOf)
		}
	}
	if units < n {
		w.weights = sized(w.weights, n)
	}
	w.scatter(records, weighted)
}

// cachedSlots is the most slots that are kept very sparse, so that keys are seldom displaced.
const cachedSlots = 1 << 16

// rehash makes slots for n keys.
func (w *workspace[K, V]) rehash(n int) {
	size := 2 << bits.Len(uint(n))
	w.slots = sized(w.slots, max(size, min(4*size, cachedSlots)))
	clear(w.slots)
	mask := len(w.slots) - 1
	w.shift = uint(bits.LeadingZeros64(uint64(mask)))
	for n, hash := range w.hashes {
		i := int(hash << 8 >> w.shift)
		for w.slots[i] != 0 {
			i = (i + 1) & mask
		}
		w.slots[i] = int32(n + 1)
	}
}

// count finds the spans of the first n keys of the run, and counts each in its span's to. It
// returns the part of spanOf that is still to be set.
func (w *workspace[K, V]) count(is identity[K], n int, spanOf []int32) []int32 {
	if most := len(w.keys) + n; 2*most > len(w.slots) || 4*most > len(w.slots) && len(w.slots) < cachedSlots {
		w.rehash(most)
	}
	hashes, run := w.run.hashes[:n], w.run.keys[:n]
	exchange.HashLeading(is.Key, run, hashes)
	slots, shift, keys, spans, found := w.slots, w.shift, w.keys, w.spans, spanOf[:len(hashes)]
	for i, hash := range hashes {
		at := int(hash << 8 >> (shift & 63))
		s := uint(slots[at] - 1)
		if s >= uint(len(keys)) || keys[s] != run[i] {
			s = w.place(is, at, hash, run[i])
			keys, spans = w.keys, w.spans
		}
		found[i] = int32(s)
		spans[s].to++
	}
	return spanOf[n:]
}

// place returns a key's span, adding one if it has none.
func (w *workspace[K, V]) place(is identity[K], at int, hash uint64, k K) uint {
	for ; w.slots[at] != 0; at = (at + 1) & (len(w.slots) - 1) {
		if s := w.slots[at] - 1; w.hashes[s] == hash && (w.keys[s] == k || is.irregular && is.Equal(w.keys[s], k)) {
			return uint(s)
		}
	}
	w.spans = append(w.spans, span{})
	w.keys = append(w.keys, k)
	w.hashes = append(w.hashes, hash)
	w.slots[at] = int32(len(w.spans))
	return uint(len(w.spans) - 1)
}

// scatter places the values, given each span's size in its to.
func (w *workspace[K, V]) scatter(records [][]record[K, V], weighted [][]Change[K, V]) {
	spans, spanOf, values, weights, end := w.spans, w.spanOf, w.values, w.weights, int32(0)
	nothing := !w.hasValue && len(weights) == 0
	for i := range spans {
		s := &spans[i]
		if s.from, s.to, end = end, end, end+s.to; nothing {
			s.to = end
		}
	}
	if nothing {
		return
	}
	for i := range weights {
		weights[i] = 1
	}
	for _, chunk := range records {
		for i, number := range spanOf[:len(chunk)] {
			s := &spans[number]
			values[s.to] = chunk[i].value
			s.to++
		}
		spanOf = spanOf[len(chunk):]
	}
	for _, chunk := range weighted {
		for i, number := range spanOf[:len(chunk)] {
			s := &spans[number]
			values[s.to], weights[s.to] = chunk[i].Value, chunk[i].Weight
			s.to++
		}
		spanOf = spanOf[len(chunk):]
	}
}

// newLast puts the keys that have no likely number after the others, so that the branches
// which tell them apart are predicted.
func (w *workspace[K, V]) newLast() {
	ids, keys, hashes, spans, old := w.ids, w.keys, w.hashes, w.spans, 0
	for i, id := range ids {
		ids[i], keys[i], hashes[i], spans[i], ids[old], keys[old], hashes[old], spans[old] =
			ids[old], keys[old], hashes[old], spans[old], id, keys[i], hashes[i], spans[i]
		old += int((uint64(id) - uint64(absent)) >> 63)
	}
}
