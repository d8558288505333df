package collection

import (
	"slices"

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
	// As they arrived.
	records  [][]record[K, V]
	weighted [][]Change[K, V]

	// After sort. The spans index values and weights until settle, and then entries.
	batch[V]
	keys    []K      // by span
	hashes  []uint64 // by span
	spanOf  []int32  // by key number: one more than its span; all 0 between uses
	values  []V
	weights []int64 // empty if all are 1
	now     tick
	settled bool

	numbers  []int32 // by change: its span
	expanded []entry[V]
	builder  builder[V]

	runKeys   [warmRun]K
	runHashes [warmRun]uint64
	runLikely [warmRun]uint
	touched   K

	only      [1][]Change[K, V]
	scattered []uint64
	grouped   []Change[K, V]
	inGroups  []uint64
}

// byGroup returns changes in order of key group, with their hashes.
func (w *workspace[K, V]) byGroup(is identity[K], changes []Change[K, V]) ([]Change[K, V], []uint64) {
	const handful = 16
	w.scattered = sized(w.scattered, len(changes))
	hashes := w.scattered
	if exchange.HashLeading(is.Key, changes, hashes); len(changes) <= handful {
		for i := range changes {
			for j := i; j > 0 && hashes[j] < hashes[j-1]; j-- {
				hashes[j], hashes[j-1], changes[j], changes[j-1] = hashes[j-1], hashes[j], changes[j-1], changes[j]
			}
		}
		return changes, hashes
	}
	var next [exchange.Groups + 1]int32
	for _, hash := range hashes {
		next[hash>>56+1]++
	}
	for group := range exchange.Groups {
		next[group+1] += next[group]
	}
	w.grouped, w.inGroups = sized(w.grouped, len(changes)), sized(w.inGroups, len(changes))
	for i, hash := range hashes {
		at := next[hash>>56]
		w.grouped[at], w.inGroups[at], next[hash>>56] = changes[i], hash, at+1
	}
	return w.grouped, w.inGroups
}

// sort groups the changes by key, numbering new keys in d. The caller must call release afterwards.
func (w *workspace[K, V]) sort(d *dictionary[K], is *keying[K], now tick) {
	n := 0
	for _, chunk := range w.records {
		n += len(chunk)
	}
	units := n
	for _, chunk := range w.weighted {
		n += len(chunk)
	}
	w.numbers, w.values, w.now, w.settled = sized(w.numbers, n), sized(w.values, n), now, false
	w.spans, w.keys, w.hashes, w.weights = w.spans[:0], w.keys[:0], w.hashes[:0], w.weights[:0]
	if need := len(d.keys) + n; len(w.spanOf) < need {
		w.spanOf = make([]int32, need+need/2)
	}
	numbers := w.numbers
	for _, chunk := range w.records {
		for run := range slices.Chunk(chunk, warmRun) {
			keys := w.runKeys[:len(run)]
			for i := range keys {
				keys[i] = run[i].key
			}
			numbers = w.number(d, is, keys, numbers)
		}
	}
	for _, chunk := range w.weighted {
		for run := range slices.Chunk(chunk, warmRun) {
			keys := w.runKeys[:len(run)]
			for i := range keys {
				keys[i] = run[i].Key
			}
			numbers = w.number(d, is, keys, numbers)
		}
	}
	if units < n {
		w.weights = sized(w.weights, n)
	}
	w.scatter()
}

// number sets the spans of some keys, and returns the numbers that are still to be set.
func (w *workspace[K, V]) number(d *dictionary[K], is *keying[K], keys []K, numbers []int32) []int32 {
	hashes, likely := w.runHashes[:len(keys)], w.runLikely[:len(keys)]
	exchange.HashLeading(is.Key, keys, hashes)
	// These loops have no branch that waits for memory, so their cache misses overlap.
	for i, hash := range hashes {
		likely[i] = d.first(hash)
	}
	known, spanOf := d.keys, w.spanOf
	for _, id := range likely {
		if len(known) > 0 {
			w.touched = known[min(id, uint(len(known)-1))]
		}
	}
	for i, id := range likely {
		if id < uint(len(d.keys)) && d.keys[id] == keys[i] && spanOf[id] != 0 {
			numbers[i] = spanOf[id] - 1
		} else {
			numbers[i] = w.span(d, is, hashes[i], keys[i])
		}
		w.spans[numbers[i]].to++
	}
	return numbers[len(keys):]
}

// bulk reports that the changes came from piles, and so their keys have not been warmed.
func (w *workspace[K, V]) bulk() bool { return w.only[0] == nil }

// span returns a key's span, adding one if it has none.
func (w *workspace[K, V]) span(d *dictionary[K], is *keying[K], hash uint64, k K) int32 {
	id := d.intern(is, hash, k)
	if w.spanOf[id] == 0 {
		w.spans, w.keys, w.hashes = append(w.spans, span{id: int32(id)}), append(w.keys, k), append(w.hashes, hash)
		w.spanOf[id] = int32(len(w.spans))
	}
	return w.spanOf[id] - 1
}

// scatter places the values, given each span's size in its to.
func (w *workspace[K, V]) scatter() {
	spans, numbers, values, weights, end := w.spans, w.numbers, w.values, w.weights, int32(0)
	for i := range spans {
		s := &spans[i]
		s.from, s.to, end = end, end, end+s.to
	}
	for i := range weights {
		weights[i] = 1
	}
	for _, chunk := range w.records {
		for i, number := range numbers[:len(chunk)] {
			s := &spans[number]
			values[s.to] = chunk[i].value
			s.to++
		}
		numbers = numbers[len(chunk):]
	}
	for _, chunk := range w.weighted {
		for i, number := range numbers[:len(chunk)] {
			s := &spans[number]
			values[s.to], weights[s.to] = chunk[i].Value, chunk[i].Weight
			s.to++
		}
		numbers = numbers[len(chunk):]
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

// bare reports whether the changes can be stored just as they are: all have weight 1, and
// no key seems to have many repeats.
func (w *workspace[K, V]) bare(m *merger[V]) bool {
	for _, s := range w.spans {
		if len(w.weights) > 0 || m.repetitive(w.values[s.from:s.to]) {
			return false
		}
	}
	return true
}

// settle builds the batch. With merge, each key's changes to one value become one entry.
func (w *workspace[K, V]) settle(m *merger[V], merge bool) {
	entries := sized(w.entries, len(w.values))[:0]
	for i := range w.spans {
		from := len(entries)
		if entries = w.expand(entries, i); merge && (len(entries) > from+1 || entries[from].weight == 0) {
			entries = entries[:from+len(m.merge(entries[from:]))]
		}
		w.spans[i].from, w.spans[i].to = int32(from), int32(len(entries))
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

func (w *workspace[K, V]) release() {
	for _, s := range w.spans {
		w.spanOf[s.id] = 0
	}
}
