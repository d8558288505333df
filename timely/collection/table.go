package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// table is one worker's share of an operator's state: for each key, the history of
// its values and, for a reduction, of its results.
type table[K, V, O comparable] struct {
	keys     dictionary[K, Unit]
	in       storage[V]
	out      storage[O]
	clock    clock
	journals *[exchange.Groups]journal[K, V, O] // nil until a checkpoint has the table
}

func newTable[K, V, O comparable](v *timely.Vertex, keys identity[K], values identity[V], results identity[O]) *table[K, V, O] {
	t := &table[K, V, O]{clock: newClock()}
	t.keys.open(v, keys)
	t.in.open(v, values)
	t.out.open(v, results)
	return t
}

// number gives the workspace's keys their numbers and its changes their tick. It reports
// whether the keys are the first of their group, and so are numbered in order.
func (t *table[K, V, O]) number(w *workspace[K, V], at timely.Time) (fresh bool) {
	w.now, w.ids = t.clock.tick(at), sized(w.ids, len(w.keys))
	w.novel = w.now != 0 && at == t.clock.born
	w.swept = false
	if group := int(w.hashes[0] >> 56); w.bulk && len(t.keys.items[group]) == 0 {
		t.keys.fill(group, w.hashes, w.keys)
		for i := range w.ids {
			w.ids[i] = number(i)
		}
		return true
	}
	w.swept = w.bulk && t.sweep(int(w.hashes[0]>>56), len(w.keys), false)
	if w.swept {
		t.keys.slots.likely(w.hashes, w.ids)
	} else {
		for from, to := range runs(len(w.keys)) {
			t.keys.guess(w.hashes[from:to], w.ids[from:to])
		}
	}
	if w.bulk {
		w.newLast()
	}
	t.keys.internAll(w.hashes, w.keys, w.ids)
	return false
}

// sweep loads a group into the cache, as far as so many lookups make that worthwhile, and
// reports whether it loaded all. Storing changes does not read the run.
func (t *table[K, V, O]) sweep(group, lookups int, run bool) bool {
	keys, in, out := t.keys.sweep(group, lookups), t.in.groups[group].sweep(lookups, run), t.out.groups[group].sweep(lookups, run)
	return keys && in && out
}

// locate sets the numbers of a run of keys, and loads their values into the cache.
func (t *table[K, V, O]) locate(hashes []uint64, keys []K, ids []number) {
	t.keys.locate(hashes, keys, ids)
	t.in.warm(hashes, ids)
}

// present is history.present for a key that may be absent.
func (t *table[K, V, O]) present(hash uint64, id number, scratch *reading[V]) []V {
	if id == absent {
		return nil
	}
	return t.in.of(hash).present(&t.in.merger, id, scratch)
}

// holds is history.holds for a key that may be absent.
func (t *table[K, V, O]) holds(hash uint64, id number, value V) bool {
	return id != absent && t.in.of(hash).holds(t.in.is, id, value)
}

// scan visits each record that the table has outside every loop, once.
func (t *table[K, V, O]) scan(visit func(K, entry[V])) {
	var entries []entry[V]
	for group, h := range t.in.groups {
		for id := 0; h != nil && id < len(t.keys.items[group]); id++ {
			entries = h.gather(entries[:0], number(id))
			for _, e := range t.in.merge(entries) {
				visit(t.keys.items[group][id].Key, e)
			}
		}
	}
}

// bytes returns the memory that the table holds, without the text of strings.
func (t *table[K, V, O]) bytes() int { return t.keys.bytes() + t.in.bytes() + t.out.bytes() }

// tidy reclaims memory in the groups that have changed. Key numbers do not survive it.
func (t *table[K, V, O]) tidy(keys *keyList) {
	changed := keys.hashes
	if keys.bulk {
		changed = changed[:1]
	}
	for _, hash := range changed {
		in, out := t.in.of(hash), t.out.groups[hash>>56]
		if in.untidy() {
			in.tidy(&t.in)
		}
		size := in.size()
		if out != nil {
			if size += out.size(); out.untidy() {
				out.tidy(&t.out)
			}
		}
		// Keys whose changes have cancelled leave nothing but their number.
		if len(t.keys.items[hash>>56]) > 2*size+32 {
			t.compact(int(hash >> 56))
		}
	}
}

// compact tidies a group's histories, and forgets the keys that have none.
func (t *table[K, V, O]) compact(group int) {
	in, out, items := t.in.of(uint64(group)<<56), t.out.of(uint64(group)<<56), t.keys.items[group]
	in.tidy(&t.in)
	out.tidy(&t.out)
	kept := t.in.gaps(len(items))[:0]
	for id := range number(len(items)) {
		if len(in.runOf(id))+len(in.cellsOf(id))+len(out.cellsOf(id)) > 0 {
			items[len(kept)], kept = items[id], append(kept, id)
		}
	}
	if len(kept) < len(items) {
		t.keys.shrink(group, len(kept))
		in.renumber(&t.in, kept)
		out.renumber(&t.out, kept)
	}
}
