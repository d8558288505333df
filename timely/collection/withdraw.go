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
	seedsRead         reading[V]
	edgesRead         reading[E]

	// What the first phase leaves for the second.
	lost    []K
	added   []request[K, E]
	waiting []timely.Pair[K, V] // seeds that have not been tried

	improved []timely.Pair[K, V] // whose edges have yet to carry their value
	piles    *[exchange.Groups]pile[offer[K, V]]
	piled    int
	taken    int // offers in this round
	hashes   []uint64
}

// seedsChanged and edgesChanged cut what a deletion supported, and report whether an
// insertion has left work.
func (p *propagator[K, V, E]) seedsChanged(w *workspace[K, V], cuts *outbox[cut[K]]) (work bool) {
	for i, k := range w.keys {
		won := p.find(w.hashes[i], k)
		least, seeded := p.leastSeed(w.hashes[i], k)
		switch {
		case seeded && (won == nil || p.order(least, won.Value) < 0):
			p.waiting, work = append(p.waiting, timely.Pair[K, V]{Key: k, Value: least}), true
		case won != nil && p.keys.Equal(won.From, k) && (!seeded || p.order(least, won.Value) > 0):
			cuts.add(cut[K]{k, k})
		}
	}
	return work
}

func (p *propagator[K, V, E]) leastSeed(hash uint64, k K) (least V, ok bool) {
	seeds := p.seeds.present(hash, k, &p.seedsRead)
	if len(seeds) == 0 {
		return least, false
	}
	return slices.MinFunc(seeds, p.order), true
}

func (p *propagator[K, V, E]) edgesChanged(w *workspace[K, E], cuts *outbox[cut[K]]) (work bool) {
	if p.live == 0 {
		return false
	}
	for i, k := range w.keys {
		// A key with no value supports nothing, unless it has just lost it: by then
		// it has cut along all its edges as they were.
		if p.find(w.hashes[i], k) == nil {
			continue
		}
		for _, e := range w.changes(i) {
			if e.weight > 0 {
				p.added, work = append(p.added, request[K, E]{k, e.value}), true
			} else {
				p.cutAlong(cuts, k, e.value)
			}
		}
	}
	return work
}

func (p *propagator[K, V, E]) cutAlong(cuts *outbox[cut[K]], from K, edge E) {
	if to, _ := p.flip(from, edge); !p.keys.Equal(to, from) {
		cuts.add(cut[K]{to, from})
	}
}

// withdraw takes away the values that relied on what was cut, cuts onward from their keys,
// and reports whether there were any.
func (p *propagator[K, V, E]) withdraw(batch []cut[K], onward *outbox[cut[K]], changes *outbox[Change[K, V]]) bool {
	before := len(p.lost)
	p.hashes = sized(p.hashes, len(batch))
	exchange.HashLeading(p.keys.Key, batch, p.hashes)
	p.warm(p.hashes)
	for i, c := range batch {
		hash := p.hashes[i]
		won := p.find(hash, c.To)
		if won == nil || !p.keys.Equal(won.From, c.From) {
			continue
		}
		changes.add(Change[K, V]{c.To, won.Value, -1})
		p.set(p.groups[hash>>56], c.To, won, winner[K, V]{})
		p.lost = append(p.lost, c.To)
		for _, edge := range p.forward.present(hash, c.To, &p.edgesRead) {
			p.cutAlong(onward, c.To, edge)
		}
	}
	return len(p.lost) > before
}
