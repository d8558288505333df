package collection

import (
	"reflect"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// table is one worker's share of an operator's state: for each key, the history of
// its values and, for a reduction, of its results.
type table[K, V, O comparable] struct {
	keys    keying[K]
	values  storage[V]
	results storage[O]
	clock   clock
	shards  [exchange.Groups]*shard[K, V, O]
	saved   bool // a checkpoint has it, so changes are journalled

	// What warm reads ends here, so that the compiler keeps the loads.
	touched struct {
		sum    uint32
		key    K
		value  V
		result O
	}
}

// shard is one key group of a table.
type shard[K, V, O comparable] struct {
	dictionary[K]
	in      history[V]
	out     history[O]
	journal journal[K, V, O]
}

func newTable[K, V, O comparable](v *timely.Vertex, keys identity[K], values identity[V], results identity[O]) *table[K, V, O] {
	return &table[K, V, O]{keys: keyingOf(v, keys), values: storageOf(v, values), results: storageOf(v, results), clock: newClock()}
}

// warmRun is how many keys are warmed at a time.
const warmRun = 256

// warm loads the histories of some keys into the cache. Nothing here waits for a miss, so
// they overlap, where the lookups that follow would take them one by one.
func (t *table[K, V, O]) warm(hashes []uint64) {
	for _, hash := range hashes {
		if s := t.shards[hash>>56]; s != nil {
			t.touched.sum += uint32(s.first(hash))
		}
	}
	for _, hash := range hashes {
		if s := t.shards[hash>>56]; s != nil {
			if id := s.first(hash); id < uint(len(s.keys)) {
				t.touched.key = s.keys[id]
				t.touch(s, int(id))
			}
		}
	}
}

func (t *table[K, V, O]) touch(s *shard[K, V, O], id int) {
	t.touched.sum += s.in.touch(id, &t.touched.value) + s.out.touch(id, &t.touched.result)
}

// sort groups a shard's changes by key.
func (t *table[K, V, O]) sort(s *shard[K, V, O], w *workspace[K, V], at timely.Time) {
	before := len(s.keys)
	w.sort(&s.dictionary, &t.keys, t.clock.tick(at))
	if len(s.keys) > before {
		t.keys.usual = len(s.keys)
	}
}

func (t *table[K, V, O]) shard(group int) *shard[K, V, O] {
	if t.shards[group] == nil {
		t.shards[group] = new(shard[K, V, O])
	}
	return t.shards[group]
}

// find returns the history of a key's group and the key's number in it, or nil.
func (t *table[K, V, O]) find(hash uint64, k K) (*history[V], int) {
	if s := t.shards[hash>>56]; s != nil {
		if id := s.find(&t.keys, hash, k); id >= 0 {
			return &s.in, id
		}
	}
	return nil, 0
}

// present returns the values that a key has outside every loop, perhaps with repeats.
// They are valid until the table or scratch next changes.
func (t *table[K, V, O]) present(hash uint64, k K, scratch *reading[V]) []V {
	h, id := t.find(hash, k)
	if h == nil {
		return nil
	}
	if values, ok := h.plain(id); ok {
		return values
	}
	scratch.entries = h.gather(scratch.entries[:0], id)
	entries := scratch.entries
	if slices.ContainsFunc(entries, func(e entry[V]) bool { return e.weight < 0 }) {
		entries = t.values.positive(entries)
	}
	scratch.values = scratch.values[:0]
	for _, e := range entries {
		scratch.values = append(scratch.values, e.value)
	}
	return scratch.values
}

// reading is scratch space for table.present.
type reading[V any] struct {
	entries []entry[V]
	values  []V
}

// scan visits each record that the table has outside every loop, once.
func (t *table[K, V, O]) scan(visit func(K, entry[V])) {
	var entries []entry[V]
	for _, s := range t.shards {
		for id := 0; s != nil && id < len(s.keys); id++ {
			entries = s.in.gather(entries[:0], id)
			for _, e := range t.values.merge(entries) {
				visit(s.keys[id], e)
			}
		}
	}
}

// bytes returns the memory that the table holds, without the text of strings.
func (t *table[K, V, O]) bytes() (n int) {
	for _, s := range t.shards {
		if s != nil {
			n += held(s.slots) + held(s.keys) + s.in.bytes() + s.out.bytes()
		}
	}
	return n
}

func (h *history[V]) bytes() int {
	return held(h.starts) + held(h.values) + held(h.marks) + held(h.wide) + held(h.heads) + held(h.overlay)
}

func held[T any](s []T) int { return cap(s) * int(reflect.TypeFor[T]().Size()) }

// compact folds a shard's overlays in, and forgets the keys that have no history.
func (t *table[K, V, O]) compact(s *shard[K, V, O]) {
	flatten(&s.in, len(s.keys), &t.values)
	flatten(&s.out, len(s.keys), &t.results)
	live := 0
	for id, k := range s.keys {
		inFrom, inTo := s.in.span(id)
		outFrom, outTo := s.out.span(id)
		if inFrom < inTo || outFrom < outTo {
			s.keys[live] = k
			live++
			s.in.renumber(live, inTo)
			s.out.renumber(live, outTo)
		}
	}
	if live < len(s.keys) {
		s.shrink(&t.keys, live)
		s.in.truncate(&t.values, live)
		s.out.truncate(&t.results, live)
	}
}

// flatten leaves a history with no overlay, and with a start for every key or for none.
func flatten[V comparable](h *history[V], keys int, m *storage[V]) {
	if len(h.overlay) > 0 || len(h.starts) > 0 && len(h.starts) <= keys {
		builders := poolOf[builder[V]]()
		w := builders.get()
		h.rebuild(keys, new(batch[V]), nil, m, w)
		builders.put(w)
	}
}

// renumber ends the entries of the nth live key. Keys that are dropped have none, so
// no start that is still to be read changes.
func (r *run[V]) renumber(n, end int) {
	if r.starts != nil {
		r.starts[n] = uint32(end)
	}
}

func (h *history[V]) truncate(m *storage[V], keys int) {
	if h.starts != nil {
		h.starts = m.words.Move(h.starts[:keys+1], keys+1)
	}
}
