package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// propagator is what the vertices of one propagation share on a worker.
type propagator[K, V, E comparable] struct {
	ways[K, V, E]
	winners[K, V]
	values            identity[V]
	order             func(a, b V) int
	seeds             *table[K, V, Unit]
	forward, backward *table[K, E, Unit]

	// Scratch for the first phase, which sends nothing while it is in use. The second uses
	// the readings too, but only in one vertex.
	run       lookup[K]
	chosen    [runKeys]int
	seedsRead reading[V]
	edgesRead reading[E]

	mending[K]

	// What the first phase leaves for the second.
	lost    queue[K]
	added   queue[timely.Pair[K, E]] // edges, as their far end sees them, that may improve it
	waiting queue[timely.Pair[K, V]] // seeds that have not been tried

	improved queue[improvement[V]]
	wins     int // ever
	offerPiles[K, V]
}

// notices is where an index's changes are reported.
type notices[K, V, E any] struct {
	cuts   *outbox[note[K]]
	trials *outbox[trial[K, V, E]]
	work   bool // for the second phase
}

// eachWinner calls visit with the index and winner, perhaps nil, of those of a workspace's keys
// that have a change of a wanted sign.
func eachWinner[K, V, E, X comparable](p *propagator[K, V, E], w *workspace[K, X], insertions, removals bool, visit func(i int, won *winner[K, V])) {
	if w.bulk {
		p.sweep(exchange.Group(w.hashes[0]), len(w.keys))
	}
	wanted := func(e entry[X]) bool { return e.weight > 0 && insertions || e.weight < 0 && removals }
	for from, to := range runs(len(w.keys)) {
		n := 0
		for i := from; i < to; i++ {
			if insertions && removals || slices.ContainsFunc(w.changes(i), wanted) {
				p.run.hashes[n], p.run.keys[n], p.chosen[n] = w.hashes[i], w.keys[i], i
				n++
			}
		}
		p.locate(p.run.hashes[:n], p.run.keys[:n], p.run.ids[:])
		for j, i := range p.chosen[:n] {
			visit(i, p.at(w.hashes[i], p.run.ids[j]))
		}
	}
}

// seedsChanged cuts the values whose seed has gone, and notes seeds that would win.
func (p *propagator[K, V, E]) seedsChanged(w *workspace[K, V], n *notices[K, V, E]) {
	eachWinner(p, w, true, true, func(i int, won *winner[K, V]) {
		k := w.keys[i]
		least, seeded := p.leastSeed(w.hashes[i], w.ids[i])
		switch {
		case seeded && (won == nil || p.order(least, won.Value) < 0):
			p.waiting.push(timely.Pair[K, V]{Key: k, Value: least})
			n.work = true
		case won != nil && p.Equal(won.From, k) && (!seeded || p.order(least, won.Value) > 0):
			n.cuts.add(note[K]{k, k, cut})
		}
	})
}

func (p *propagator[K, V, E]) leastSeed(hash uint64, id number) (least V, ok bool) {
	seeds := p.seeds.present(hash, id, &p.seedsRead)
	if len(seeds) == 0 {
		return least, false
	}
	return slices.MinFunc(seeds, p.order), true
}

// edgesChanged follows an index of edges. At an edge's near end, an insertion is tried with
// that end's value. At its far end, a removal cuts the value that came along it.
func (p *propagator[K, V, E]) edgesChanged(w *workspace[K, E], n *notices[K, V, E], near, far bool) {
	if p.live == 0 || !near && w.insertsOnly() {
		return
	}
	eachWinner(p, w, near, far, func(i int, won *winner[K, V]) {
		if won == nil {
			return
		}
		k := w.keys[i]
		for _, e := range w.changes(i) {
			switch other, flipped := p.flip(k, e.value); {
			case p.Equal(other, k):
			case e.weight > 0 && near:
				n.trials.add(trial[K, V, E]{other, p.step(won.Value, e.value), flipped})
			case e.weight < 0 && far && p.Equal(won.From, other) && !p.backward.holds(w.hashes[i], w.ids[i], e.value):
				n.cuts.add(note[K]{k, other, cut})
			}
		}
	})
}

// try notes the new edges whose offer would win now, and reports whether there are any. The
// others can be forgotten: a key that loses its value asks along all its edges, and one that
// gains a value offers it along all of them.
func (p *propagator[K, V, E]) try(batch []trial[K, V, E]) bool {
	before := p.added.len
	for from, to := range runs(len(batch)) {
		run := batch[from:to]
		hashes, keys, ids := leading(&p.run, p.identity, run)
		p.locate(hashes, keys, ids)
		for i, t := range run {
			if p.beats(t.Value, p.at(hashes[i], ids[i])) {
				p.added.push(timely.Pair[K, E]{Key: t.To, Value: t.Edge})
			}
		}
	}
	return p.added.len > before
}

func (p *propagator[K, V, E]) beats(value V, won *winner[K, V]) bool {
	return won == nil || value != won.Value && p.order(value, won.Value) < 0
}
