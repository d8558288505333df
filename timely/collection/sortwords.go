package collection

import (
	"math/bits"

	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// tally is a slot of sortWords: a key with its number of records, and later where its next goes.
type tally[K any] struct {
	key K
	n   int32
}

// sortWords is sort for records whose keys fit in a word. Those can be compared without a
// branch, so a key's first record costs no more than its others.
func (w *workspace[K, V]) sortWords(records [][]record[K, V], expected int) {
	size := 1 << bits.Len(uint(expected*5/2))
	keys := w.tallyWords(records, size)
	for ; keys < 0; keys = w.tallyWords(records, size) {
		size *= 4
	}
	// One more than needed, since empty slots write too.
	found, spans, n, end := sized(w.keys, keys+1), sized(w.spans, keys+1), 0, int32(0)
	for i := range w.tallies {
		t := &w.tallies[i]
		found[n], spans[n] = t.key, span{end, end + t.n}
		n += int(uint32(-t.n) >> 31)
		t.n, end = end, end+t.n
	}
	if w.keys, w.spans = found[:keys], spans[:keys]; !w.hasValue {
		return
	}
	tallies, values, slotOf := w.tallies, w.values, w.spanOf
	for _, chunk := range records {
		for i, slot := range slotOf[:len(chunk)] {
			t := &tallies[slot]
			values[t.n] = chunk[i].value
			t.n++
		}
		slotOf = slotOf[len(chunk):]
	}
}

// tallyWords counts each key's records in so many slots. It returns the number of keys, or -1
// if they fill over half.
func (w *workspace[K, V]) tallyWords(records [][]record[K, V], size int) (keys int) {
	w.tallies = sized(w.tallies, size)
	clear(w.tallies)
	slotOf := w.spanOf
	for _, chunk := range records {
		for from, to := range runs(len(chunk)) {
			if 2*keys > size || keys+to-from >= size {
				return -1
			}
			keys += tallyRun(w.tallies, chunk[from:to], slotOf[from:to])
		}
		slotOf = slotOf[len(chunk):]
	}
	return keys
}

// tallyRun returns how many of the keys are new.
func tallyRun[K, V any](tallies []tally[K], run []record[K, V], slotOf []int32) (fresh int) {
	shift, slotOf := bits.LeadingZeros64(uint64(len(tallies)-1))&63, slotOf[:len(run)]
	for i := range run {
		word := arena.Word(&run[i].key)
		at := int((word ^ word>>29) * 0x9e3779b97f4a7c15 >> shift)
		for (arena.Word(&tallies[at].key)^word)&uint64(int64(-tallies[at].n)>>63) != 0 {
			at = (at + 1) & (len(tallies) - 1)
		}
		t := &tallies[at]
		fresh += int(uint32(t.n-1) >> 31)
		t.key, t.n, slotOf[i] = run[i].key, t.n+1, int32(at)
	}
	return fresh
}
