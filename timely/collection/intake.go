package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// fewChanges is how many changes of one time are kept in a plain list.
const fewChanges = 1 << 13

// record is a change of weight 1. With the value first, a Unit takes no room.
type record[K, V any] struct {
	value V
	key   K
}

// piled is changes by key group.
type piled[K, V any] struct {
	records  piles[record[K, V]]
	weighted piles[Change[K, V]]
}

// arrivals is the changes of one time.
type arrivals[K, V any] struct {
	few  []Change[K, V]
	many *piled[K, V]
}

// intake collects a vertex's changes, and hands them over once their time is complete: a
// key group at a time, if they are many. A group's share of a table fits in the cache.
type intake[K, V comparable] struct {
	keys     identity[K]
	values   identity[V]
	times    *scope.PerTime[arrivals[K, V]]
	records  arena.Of[record[K, V]]
	weighted arena.Of[Change[K, V]]
	spaces   pool[workspace[K, V]]
	groups   []uint8
	one      [1]Change[K, V]
	only     [1][]Change[K, V]
}

// newIntake calls process with the changes of each complete time, grouped by key.
func newIntake[K, V comparable](v *timely.Vertex, keys identity[K], values identity[V], process func(timely.Time, *workspace[K, V])) *intake[K, V] {
	in := &intake[K, V]{
		keys: keys, values: values, spaces: poolOf[workspace[K, V]](),
		records: arraysOf[record[K, V]](v), weighted: arraysOf[Change[K, V]](v),
	}
	in.times = scope.NewPerTime(v, func(t timely.Time, a *arrivals[K, V]) error {
		w := newWorkspace(in.spaces)
		if w.bulk = a.many != nil; w.bulk {
			in.drain(t, a.many, w, process)
		} else if len(a.few) > 0 {
			in.only[0] = a.few
			w.sort(keys, nil, in.only[:])
			process(t, w)
		}
		a.few, a.many, in.only[0] = emptied(a.few), nil, nil
		in.spaces.put(w)
		return nil
	})
	return in
}

// add takes a change that the vertex has made itself.
func (in *intake[K, V]) add(t timely.Time, change Change[K, V]) {
	in.one[0] = change
	in.take(t, in.one[:])
}

// recv is the vertex's OnRecv.
func (in *intake[K, V]) recv(t timely.Time, batch []Change[K, V]) error {
	in.take(t, batch)
	return nil
}

func (in *intake[K, V]) take(t timely.Time, batch []Change[K, V]) {
	if in.keys.irregular || in.values.irregular {
		for i, c := range batch {
			batch[i].Key, batch[i].Value = in.keys.Canonical(c.Key), in.values.Canonical(c.Value)
		}
	}
	a := in.times.At(t)
	if a.many == nil && len(a.few)+len(batch) <= fewChanges {
		a.few = append(a.few, batch...)
		return
	}
	if a.many == nil {
		a.many = new(piled[K, V])
		for earlier := range slices.Chunk(a.few, runKeys) {
			in.pile(a.many, earlier)
		}
		a.few = nil
	}
	in.pile(a.many, batch)
}

func (in *intake[K, V]) pile(many *piled[K, V], changes []Change[K, V]) {
	in.groups = sized(in.groups, len(changes))
	exchange.GroupLeading(in.keys.Key, changes, in.groups)
	for i, group := range in.groups {
		if c := &changes[i]; c.Weight == 1 {
			chunk := &many.records.newest[group]
			if len(*chunk) == cap(*chunk) {
				many.records.grow(in.records, int(group))
			}
			*chunk = append(*chunk, record[K, V]{c.Value, c.Key})
		} else {
			chunk := &many.weighted.newest[group]
			if len(*chunk) == cap(*chunk) {
				many.weighted.grow(in.weighted, int(group))
			}
			*chunk = append(*chunk, *c)
		}
	}
}

func (in *intake[K, V]) drain(t timely.Time, many *piled[K, V], w *workspace[K, V], process func(timely.Time, *workspace[K, V])) {
	for group := range exchange.Groups {
		records, weighted := many.records.chunks(group), many.weighted.chunks(group)
		if len(records)+len(weighted) > 0 {
			w.sort(in.keys, records, weighted)
			process(t, w)
		}
		many.records.free(in.records, group)
		many.weighted.free(in.weighted, group)
	}
}
