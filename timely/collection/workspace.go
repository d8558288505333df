package collection

import (
	"iter"
	"reflect"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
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

// groups yields the keys' groups, perhaps with repeats.
func (l *keyList) groups() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, hash := range l.hashes {
			if !yield(exchange.Group(hash)) || l.bulk {
				return
			}
		}
	}
}

// numberKeys gives a workspace's keys their numbers, after a sweep if they are many. It reports
// whether they are the first of their group, and so are numbered in order.
func numberKeys[K, V comparable, P any](d *dictionary[K, P], w *workspace[K, V], sweep func(group, lookups int) bool) (fresh bool) {
	group := exchange.Group(w.hashes[0])
	if w.ids, w.swept = sized(w.ids, len(w.keys)), false; w.bulk && len(d.items[group]) == 0 {
		d.fill(group, w.hashes, w.keys)
		for i := range w.ids {
			w.ids[i] = number(i)
		}
		return true
	}
	if w.swept = w.bulk && sweep(group, len(w.keys)); w.swept {
		d.slots.likely(w.hashes, w.ids)
	} else {
		for from, to := range runs(len(w.keys)) {
			d.guess(w.hashes[from:to], w.ids[from:to])
		}
	}
	if w.bulk {
		w.newLast()
	}
	d.internAll(w.hashes, w.keys, w.ids)
	return false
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
	tallies  []tally[K]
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
	switch s := w.spans[i]; {
	case w.settled:
		for _, e := range w.of(i) {
			sum = plus(sum, e.weight)
		}
	case len(w.weights) == 0:
		return int64(s.to - s.from)
	default:
		for _, weight := range w.weights[s.from:s.to] {
			sum = plus(sum, weight)
		}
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
