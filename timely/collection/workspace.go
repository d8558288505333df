package collection

import (
	"math/bits"
	"reflect"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// batch is entries of one tick, grouped by key.
type batch[V any] struct {
	entries []entry[V]
	spans   []span
}

// span is where one key's entries are in a batch.
type span struct{ from, to int32 }

func (b *batch[V]) of(i int) []entry[V] { return b.entries[b.spans[i].from:b.spans[i].to] }

// keyList is the keys of a batch, by span.
type keyList struct {
	hashes []uint64
	ids    []number // set by the table
	swept  bool     // their group is in the cache
	novel  bool     // nothing has been stored at their tick before
	bulk   bool     // they are many, and all of one group
}

// workspace holds the changes at one time: all of them if they are few, and otherwise those
// to one key group.
type workspace[K, V comparable] struct {
	// The spans index values and weights until settle, and then entries.
	batch[V]
	keyList
	keys    []K
	values  []V
	weights []int64 // empty if all are 1
	now     tick
	settled bool

	slots    []int32 // by hash: one more than a key's span
	shift    uint    // to a slot, from a hash without its group
	spanOf   []int32 // by change
	expanded []entry[V]
	run      lookup[K]
	hasValue bool // V takes room
}

func newWorkspace[K, V comparable](spaces pool[workspace[K, V]]) *workspace[K, V] {
	w := spaces.get()
	if w.slots == nil {
		w.hasValue = reflect.TypeFor[V]().Size() > 0
	}
	return w
}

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
	if is.integer {
		exchange.HashLeading(is.Key, w.keys, w.hashes)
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
	if is.integer {
		// One multiplication is enough to tell keys apart here.
		for i := range run {
			x := arena.Ordinal(&run[i])
			hashes[i] = (x ^ x>>32) * 0x9e3779b97f4a7c15 >> 8
		}
	} else {
		exchange.HashLeading(is.Key, run, hashes)
	}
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

// expand appends the ith key's changes, before settle. Neighbouring repeats become one entry.
func (w *workspace[K, V]) expand(dst []entry[V], i int) []entry[V] {
	s := w.spans[i]
	values := w.values[s.from:s.to]
	if len(w.weights) > 0 {
		for j, weight := range w.weights[s.from:s.to] {
			dst = append(dst, entry[V]{values[j], w.now, weight})
		}
		return dst
	}
	if !w.hasValue {
		return append(dst, entry[V]{tick: w.now, weight: int64(len(values))})
	}
	for j := 0; j < len(values); {
		first := j
		for j++; j < len(values) && values[j] == values[first]; j++ { //nolint:revive // counts the repeats
		}
		dst = append(dst, entry[V]{values[first], w.now, int64(j - first)})
	}
	return dst
}

// changes returns the ith key's changes, valid until the next call.
func (w *workspace[K, V]) changes(i int) []entry[V] {
	if w.settled {
		return w.of(i)
	}
	w.expanded = w.expand(w.expanded[:0], i)
	return w.expanded
}

// total returns the sum of the weights of the ith key's changes.
func (w *workspace[K, V]) total(i int) (sum int64) {
	if !w.settled && len(w.weights) == 0 {
		return int64(w.spans[i].to - w.spans[i].from)
	}
	for _, e := range w.changes(i) {
		sum = plus(sum, e.weight)
	}
	return sum
}

// bare reports whether the changes are best stored just as they are: all have weight 1, and
// no key seems to have many repeats.
func (w *workspace[K, V]) bare(m *merger[V]) bool {
	if len(w.weights) > 0 {
		return false
	}
	for _, s := range w.spans {
		if m.repetitive(w.values[s.from:s.to]) {
			return false
		}
	}
	return true
}

// insertsOnly reports whether every change is known to have weight 1.
func (w *workspace[K, V]) insertsOnly() bool { return len(w.weights) == 0 }

// settle builds the batch. Each key's changes to one value become one entry, unless strict
// is unset and that seems to gain little.
func (w *workspace[K, V]) settle(m *merger[V], strict bool) {
	entries := sized(w.entries, len(w.values))[:0]
	for i, s := range w.spans {
		from := len(entries)
		entries = w.expand(entries, i)
		if (len(entries) > from+1 || entries[from].weight == 0) && (strict || len(w.weights) > 0 || m.repetitive(w.values[s.from:s.to])) {
			entries = entries[:from+len(m.merge(entries[from:]))]
		}
		w.spans[i] = span{int32(from), int32(len(entries))}
	}
	w.entries, w.settled = entries, true
}

func (w *workspace[K, V]) sendTo(out *timely.Output[Change[K, V]]) {
	for i, k := range w.keys {
		for _, e := range w.changes(i) {
			out.Send(Change[K, V]{k, e.value, e.weight})
		}
	}
}
