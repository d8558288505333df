package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// Offers in bulk are piled by key group, so that each group's winners are read while they
// are in the cache. A round with this many offers starts the piles, and this many end them.
const (
	bulkOffers = 1 << 16
	mostPiled  = 1 << 20
)

// offerPiles is the offers of a round that have yet to be considered.
type offerPiles[K, V any] struct {
	offered arena.Of[offer[K, V]]
	piles   *piles[offer[K, V]]
	piled   int
	taken   int // in this round
	groups  [runKeys]uint8
}

// improvement is a value that its key's edges have yet to carry.
type improvement[V any] struct {
	value V
	where uint32 // the key's group over its number, which no tidying changes in this phase
}

// takeOffers reports whether the next round has work: improved keys, or piled offers.
func (p *propagator[K, V, E]) takeOffers(batch []offer[K, V], changes *timely.Output[Change[K, V]]) bool {
	if p.taken += len(batch); p.piles == nil && (len(batch) < runKeys || p.taken < bulkOffers) {
		p.considerAll(batch, changes)
		return p.improved.len > 0
	}
	if p.piles == nil {
		p.piles = new(piles[offer[K, V]])
	}
	for from, to := range runs(len(batch)) {
		run, piles := batch[from:to], p.piles
		exchange.GroupLeading(p.Key, run, p.groups[:])
		for i, group := range p.groups[:len(run)] {
			chunk := &piles.newest[group]
			if len(*chunk) == cap(*chunk) {
				piles.grow(p.offered, int(group))
			}
			*chunk = append(*chunk, run[i])
		}
	}
	if p.piled += len(batch); p.piled > max(mostPiled, 2*p.live) {
		p.takePiled(changes)
		p.taken = bulkOffers
	}
	return true
}

func (p *propagator[K, V, E]) takePiled(changes *timely.Output[Change[K, V]]) {
	piles := p.piles
	if p.piles, p.piled, p.taken = nil, 0, 0; piles == nil {
		return
	}
	for group := range exchange.Groups {
		p.sweep(group, piles.len(group))
		for _, chunk := range piles.chunks(group) {
			p.considerAll(chunk, changes)
		}
		piles.free(p.offered, group)
	}
}

// considerAll considers some offers. Most lose to a key that is found at once.
func (p *propagator[K, V, E]) considerAll(offers []offer[K, V], changes *timely.Output[Change[K, V]]) {
	var hashes [runKeys]uint64 // not p.run: a send below may run other vertices
	var ids [runKeys]number
	for from, to := range runs(len(offers)) {
		run := offers[from:to]
		exchange.HashLeading(p.Key, run, hashes[:])
		p.guess(hashes[:len(run)], ids[:])
		for i := range run {
			o := &run[i]
			if items, id := p.items[exchange.Group(hashes[i])], int(ids[i]); id < len(items) && items[id].Key == o.To {
				if won := &items[id].Payload; won.live() && (o.Value == won.Value || p.order(o.Value, won.Value) >= 0) {
					continue
				}
			}
			p.consider(hashes[i], o, changes)
		}
	}
}

// consider makes an offer its key's winner, if it is less than the one that the key has.
func (p *propagator[K, V, E]) consider(hash uint64, o *offer[K, V], changes *timely.Output[Change[K, V]]) {
	group, id, k, value := exchange.Group(hash), p.intern(hash, o.To), o.To, o.Value
	it := &p.items[group][id]
	old := it.Payload
	if old.live() && (value == old.Value || p.order(value, old.Value) >= 0) {
		return
	}
	if p.values.irregular {
		value = p.values.Canonical(value)
	}
	p.set(group, it, winner[K, V]{value, o.From, o.Depth})
	p.wins++
	if p.improved.push(improvement[V]{value, uint32(group)<<numberBits | id}); old.live() {
		changes.Send(Change[K, V]{k, old.Value, -1})
	}
	changes.Send(Change[K, V]{k, value, 1})
}

// current returns an improvement's key and the depth to offer, or 0 if the key no longer has
// that value.
func (p *propagator[K, V, E]) current(i improvement[V]) (k K, depth uint32) {
	it := &p.items[i.where>>numberBits][i.where%absent]
	if it.Payload.Value == i.value || p.order(it.Payload.Value, i.value) == 0 {
		depth = it.Payload.below()
	}
	return it.Key, depth
}
