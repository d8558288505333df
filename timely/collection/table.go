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

// number is numberKeys, and gives the changes their tick.
func (t *table[K, V, O]) number(w *workspace[K, V], at timely.Time) (fresh bool) {
	w.now = t.clock.tick(at)
	w.novel = w.now != 0 && at == t.clock.born
	return numberKeys(&t.keys, w, func(group, lookups int) bool { return t.sweep(group, lookups, false) })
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
	return t.in.of(exchange.Group(hash)).present(&t.in.merger, id, scratch)
}

// holds is history.holds for a key that may be absent.
func (t *table[K, V, O]) holds(hash uint64, id number, value V) bool {
	return id != absent && t.in.of(exchange.Group(hash)).holds(t.in.is, id, value)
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
	for group := range keys.groups() {
		in, out := t.in.of(group), t.out.groups[group]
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
		if len(t.keys.items[group]) > 2*size+32 {
			t.compact(group)
		}
	}
}

// compact tidies a group's histories, and forgets the keys that have none.
func (t *table[K, V, O]) compact(group int) {
	in, out, items := t.in.of(group), t.out.of(group), t.keys.items[group]
	in.tidy(&t.in)
	out.tidy(&t.out)
	kept := make([]number, 0, min(len(items), in.size()+out.size()))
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
