package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

const (
	// fewChanges is how many changes of one time are kept in a plain list.
	fewChanges = 1 << 11
	chunkSize  = 512
)

// chunk is a piece of a pile. Chunks are recycled, so bulk data is never copied to grow.
type chunk[T any] struct {
	items [chunkSize]T
	older *chunk[T]
}

// pile is a growing heap of items, in no order.
type pile[T any] struct {
	newest *chunk[T]
	room   int32 // in newest
	chunks int32
}

func (p *pile[T]) grow(chunks pool[chunk[T]]) {
	fresh := chunks.get()
	fresh.older, p.newest, p.room = p.newest, fresh, chunkSize
	p.chunks++
}

func (p *pile[T]) size() int { return int(p.chunks)*chunkSize - int(p.room) }

// drain passes all the items to each, a chunk at a time, and empties the pile.
func (p *pile[T]) drain(chunks pool[chunk[T]], each func([]T)) {
	for c, room := p.newest, p.room; c != nil; room = 0 {
		each(c.items[room:])
		older := c.older
		c.older = nil
		chunks.put(c)
		c = older
	}
	*p = pile[T]{}
}

// piles is changes by key group. Those of weight 1, usually all, do not store it.
type piles[K, V any] struct {
	units    [exchange.Groups]pile[timely.Pair[K, V]]
	weighted [exchange.Groups]pile[Change[K, V]]
}

// arrivals is the changes of one time.
type arrivals[K, V any] struct {
	few  []Change[K, V]
	many *piles[K, V]
}

// intake collects a vertex's changes, and hands them over a key group at a time once
// their time is complete. A group's share of a table fits in the cache.
type intake[K, V comparable] struct {
	keys     identity[K]
	values   identity[V]
	times    *scope.PerTime[arrivals[K, V]]
	units    pool[chunk[timely.Pair[K, V]]]
	weighted pool[chunk[Change[K, V]]]
	spaces   pool[workspace[K, V]]
	hashes   []uint64
	order    []uint32
	one      [1]Change[K, V]
}

// newIntake calls process for each key group that changed at a complete time.
func newIntake[K, V comparable](v *timely.Vertex, keys identity[K], values identity[V],
	process func(t timely.Time, group int, w *workspace[K, V]),
) *intake[K, V] {
	in := &intake[K, V]{
		keys: keys, values: values, spaces: poolOf[workspace[K, V]](),
		units: poolOf[chunk[timely.Pair[K, V]]](), weighted: poolOf[chunk[Change[K, V]]](),
	}
	in.times = scope.NewPerTime(v, func(t timely.Time, a *arrivals[K, V]) error {
		w := in.spaces.get()
		if each := func(group int) { process(t, group, w) }; a.many != nil {
			in.drainMany(a, w, each)
		} else {
			in.drainFew(a, w, each)
		}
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
		a.many = new(piles[K, V])
		in.pile(a.many, a.few)
		a.few = nil
	}
	in.pile(a.many, batch)
}

func (in *intake[K, V]) hash(changes []Change[K, V]) []uint64 {
	in.hashes = sized(in.hashes, len(changes))
	exchange.HashLeading(in.keys.Key, changes, in.hashes)
	return in.hashes
}

func (in *intake[K, V]) pile(piles *piles[K, V], changes []Change[K, V]) {
	for i, hash := range in.hash(changes) {
		if c := &changes[i]; c.Weight == 1 {
			p := &piles.units[hash>>56]
			if p.room == 0 {
				p.grow(in.units)
			}
			p.room--
			p.newest.items[p.room&(chunkSize-1)] = timely.Pair[K, V]{Key: c.Key, Value: c.Value}
		} else {
			p := &piles.weighted[hash>>56]
			if p.room == 0 {
				p.grow(in.weighted)
			}
			p.room--
			p.newest.items[p.room&(chunkSize-1)] = *c
		}
	}
}

func (in *intake[K, V]) drainFew(a *arrivals[K, V], w *workspace[K, V], each func(group int)) {
	order := in.order[:0]
	for i, hash := range in.hash(a.few) {
		order = append(order, uint32(hash>>56)<<16|uint32(i))
	}
	slices.Sort(order)
	in.order, w.changes = order, w.changes[:0]
	for i, next := range order {
		w.changes = append(w.changes, a.few[uint16(next)])
		if i+1 == len(order) || order[i+1]>>16 != next>>16 {
			each(int(next >> 16))
			w.changes = w.changes[:0]
		}
	}
	clear(a.few)
	a.few = a.few[:0]
}

func (in *intake[K, V]) drainMany(a *arrivals[K, V], w *workspace[K, V], each func(group int)) {
	for group := range exchange.Groups {
		units, weighted := &a.many.units[group], &a.many.weighted[group]
		w.changes = sized(w.changes, units.size()+weighted.size())
		rest := w.changes
		units.drain(in.units, func(pairs []timely.Pair[K, V]) {
			changes := rest[:len(pairs)]
			for i, p := range pairs {
				changes[i] = Change[K, V]{p.Key, p.Value, 1}
			}
			rest = rest[len(pairs):]
		})
		weighted.drain(in.weighted, func(changes []Change[K, V]) { rest = rest[copy(rest, changes):] })
		if len(w.changes) > 0 {
			each(group)
		}
	}
	a.many = nil
}
