package collection

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// logic appends a key's results, given its values: each once, with no weight 0, and
// at least one.
type logic[K, V, O any] func(results []entry[O], key K, values []entry[V]) []entry[O]

// reduce adds a reduction. With a ranking, only the first values reach the logic.
func reduce[K, V, O comparable](c Collection[K, V], name string, rank *ranking[V], open func() logic[K, V, O]) Collection[K, O] {
	keys, values, results := identityOf[K](c.scope), identityOf[V](c.scope), identityOf[O](c.scope)
	return of(timely.Unary(c.Stream(), name, byKey[K, V](), func(v *timely.Vertex, out *timely.Output[Change[K, O]]) timely.Recv[Change[K, V]] {
		r := &reducer[K, V, O]{
			table: newTable(v, keys, values, results), logic: open(), rank: rank, output: out,
			looping: c.scope.Depth() > 0, spaces: poolOf[reduction[V, O]](),
		}
		if rank != nil && !r.looping {
			r.firsts = any(&r.out).(*storage[V])
		}
		v.Keep("groups", scope.ByGroup, r.table)
		v.ReportSize(r.bytes)
		r.intake = newIntake(v, keys, values, r.process)
		return r.intake.recv
	}), c.traits.settled())
}

// reducer is the vertex of a reduction. Times complete in lexicographic order. At each,
// it makes the results of the changed keys agree with their values, and plans to look
// again at the nearest times at which older changes to those keys begin to count.
type reducer[K, V, O comparable] struct {
	*table[K, V, O]
	logic   logic[K, V, O]
	rank    *ranking[V]
	firsts  *storage[V] // the results, if they are ranked and outside every loop
	hubs    hubs[K, V]
	intake  *intake[K, V]
	output  *timely.Output[Change[K, O]]
	looping bool
	spaces  pool[reduction[V, O]]
	revisit []timely.Time // an antichain in the product order
}

// reduction is scratch space for one workspace.
type reduction[V, O comparable] struct {
	gathered, future []entry[V]
	changed          batch[O]
}

func (r *reducer[K, V, O]) process(t timely.Time, w *workspace[K, V]) {
	x, fresh := r.spaces.get(), r.number(w, t)
	w.settle(&r.in.merger, true)
	changed, now := &x.changed, w.now
	changed.entries, changed.spans = changed.entries[:0], sized(changed.spans, len(w.spans))
	for i, k := range w.keys {
		if i%runKeys == 0 && !fresh && !w.swept {
			run := w.hashes[i:min(i+runKeys, len(w.hashes))]
			r.in.warmCells(run, w.ids[i:])
			r.out.warmCells(run, w.ids[i:])
		}
		from := len(changed.entries)
		if r.firsts != nil && behind(r.rank, r.firsts.of(exchange.Group(w.hashes[i])), w.ids[i], w.of(i)) {
			r.hubs.follow(r.rank, k, w.of(i))
			changed.spans[i] = span{}
			continue
		}
		if values := r.valuesAt(t, w, i, x); len(values) > 0 {
			changed.entries = r.logic(changed.entries, k, values)
		}
		changed.entries = r.subtractResults(t, now, r.out.of(exchange.Group(w.hashes[i])), w.ids[i], changed.entries, from)
		changed.spans[i] = span{int32(from), int32(len(changed.entries))}
		for _, e := range changed.entries[from:] {
			r.output.Send(Change[K, O]{k, e.value, e.weight})
		}
		for _, later := range r.revisit {
			// A change of no weight marks the key, and merges away.
			r.intake.add(later, Change[K, V]{Key: k})
		}
		r.revisit = r.revisit[:0]
	}
	r.note(w, changed)
	r.in.insert(&w.keyList, &w.batch)
	r.out.insert(&w.keyList, changed)
	r.tidy(&w.keyList)
	r.spaces.put(x)
}

// valuesAt returns the values that the logic is to see for the ith changed key.
func (r *reducer[K, V, O]) valuesAt(t timely.Time, w *workspace[K, V], i int, x *reduction[V, O]) []entry[V] {
	h, id, changes := r.in.of(exchange.Group(w.hashes[i])), w.ids[i], w.of(i)
	if r.rank != nil {
		if tree := r.hubs.track(r.rank, h, id, w.keys[i], changes); tree != nil {
			x.gathered = r.firstOfHub(t, tree, x.gathered[:0])
			return x.gathered
		}
	}
	// A reduction's histories have no run.
	cells := h.cellsOf(id)
	x.gathered, x.future = sized(x.gathered, len(cells)+len(changes)), x.future[:0]
	present := x.gathered[:0]
	for _, c := range cells {
		if s := h.stamp(c.Mark); !r.looping || r.clock.reached(s.Tick, t) {
			present = append(present, entry[V]{value: c.Value, weight: s.Weight})
		} else {
			x.future = append(x.future, entry[V]{c.Value, s.Tick, s.Weight})
		}
	}
	for _, e := range changes {
		present = append(present, entry[V]{value: e.value, weight: e.weight})
	}
	full := false
	if r.rank != nil {
		present, full = firstOf(r.rank, &r.in.merger, present)
	} else if len(cells) > 0 {
		present = r.in.merge(present)
	}
	for _, e := range x.future {
		// A value behind the last that counts cannot matter until one of those changes.
		if !full || r.rank.order(e.value, present[len(present)-1].value) <= 0 {
			r.revisitAt(t, e.tick)
		}
	}
	return present
}

// subtractResults turns the results that a key should have at t, which are
// entries[from:], into the changes that bring that about.
func (r *reducer[K, V, O]) subtractResults(t timely.Time, now tick, h *history[O], id number, entries []entry[O], from int) []entry[O] {
	for i := from; i < len(entries); i++ {
		if entries[i].tick = now; r.out.is.irregular {
			entries[i].value = r.out.is.Canonical(entries[i].value)
		}
	}
	cells := h.cellsOf(id)
	if r.looping && len(cells) > maxRevisions {
		checkRevisions(h, cells)
	}
	for _, c := range cells {
		s := h.stamp(c.Mark)
		switch last := len(entries) - 1; {
		case r.looping && !r.clock.reached(s.Tick, t):
			r.revisitAt(t, s.Tick)
		case last >= from && entries[last].value == c.Value && entries[last].weight == s.Weight:
			entries = entries[:last]
		default:
			entries = append(entries, entry[O]{c.Value, now, times(s.Weight, -1)})
		}
	}
	if len(entries) <= from+1 {
		return entries
	}
	return entries[:from+len(r.out.merge(entries[from:]))]
}

// maxRevisions is the most iterations in which one key's result may change. Each adds to the
// key's history, so a loop that never settles would crawl or fill memory long before its own limit.
const maxRevisions = 1 << 13

var errUnsettled = fmt.Errorf("a loop does not settle: one key's result has changed in over %d iterations", maxRevisions)

func checkRevisions[O comparable](h *history[O], cells []cell[O]) {
	const every = 1 << 10 // entries, to keep the count cheap
	if len(cells)%every > 3 {
		return
	}
	ticks := map[tick]bool{}
	for _, c := range cells {
		ticks[h.stamp(c.Mark).Tick] = true
	}
	if len(ticks) > maxRevisions {
		scope.Fail(errUnsettled)
	}
}

// revisitAt plans another look at the current key, where a change at a tick first counts
// together with those at t. Only the nearest are needed, since each look plans the next.
func (r *reducer[K, V, O]) revisitAt(t timely.Time, id tick) {
	later := t.Join(r.clock.times[id])
	for _, planned := range r.revisit {
		if planned.ProductLessEqual(later) {
			return
		}
	}
	r.revisit = append(slices.DeleteFunc(r.revisit, later.ProductLessEqual), later)
}
