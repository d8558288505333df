package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// Offers in bulk are piled by key group, so that each group's winners are read while they
// are in the cache. A batch this large starts the piles, and this many offers end them.
const (
	bulkOffers = 256
	mostPiled  = 1 << 21
)

// takeOffers reports whether the next round has work: improved keys, or piled offers.
func (p *propagator[K, V, E]) takeOffers(batch []offer[K, V], changes *timely.Output[Change[K, V]]) bool {
	p.hashes = sized(p.hashes, len(batch))
	exchange.HashLeading(p.keys.Key, batch, p.hashes)
	if p.taken += len(batch); p.piles == nil && (len(batch) < bulkOffers || p.taken < fewChanges) {
		p.warm(p.hashes)
		for i, hash := range p.hashes {
			p.consider(hash, &batch[i], changes)
		}
		return len(p.improved) > 0
	}
	if p.piles == nil {
		p.piles = new([exchange.Groups]pile[offer[K, V]])
	}
	for i, hash := range p.hashes {
		pile := &p.piles[hash>>56]
		if len(pile.newest) == cap(pile.newest) {
			pile.grow(p.offered)
		}
		pile.newest = append(pile.newest, batch[i])
	}
	if p.piled += len(batch); p.piled > max(mostPiled, p.live) {
		p.takePiled(changes)
		p.taken = fewChanges
	}
	return true
}

func (p *propagator[K, V, E]) takePiled(changes *timely.Output[Change[K, V]]) {
	piles := p.piles
	if p.piles, p.piled, p.taken = nil, 0, 0; piles == nil {
		return
	}
	for group := range piles {
		for _, chunk := range piles[group].chunks() {
			for run := range slices.Chunk(chunk, warmRun) {
				p.takeRun(p.group(group), run, changes)
			}
		}
		if piles[group].free(p.offered); p.groups[group] != nil {
			p.keys.usual = len(p.groups[group].keys)
		}
	}
}

// takeRun considers some offers of one group. Most lose to a key that is found at once.
func (p *propagator[K, V, E]) takeRun(g *winnerGroup[K, V], offers []offer[K, V], changes *timely.Output[Change[K, V]]) {
	var hashes [warmRun]uint64 // not p.hashes: a send below may run takeOffers
	exchange.HashLeading(p.keys.Key, offers, hashes[:])
	var likely [warmRun]uint
	for i, hash := range hashes[:len(offers)] {
		likely[i] = g.first(hash)
	}
	for i, id := range likely[:len(offers)] {
		o := &offers[i]
		if id < uint(len(g.keys)) && g.keys[id] == o.To {
			if won := &g.won[id]; won.Live && (o.Value == won.Value || p.order(o.Value, won.Value) >= 0) {
				continue
			}
		}
		p.consider(hashes[i], o, changes)
	}
}

// consider makes an offer its key's winner, if it is less than the one that the key has.
func (p *propagator[K, V, E]) consider(hash uint64, o *offer[K, V], changes *timely.Output[Change[K, V]]) {
	g, k, value := p.group(int(hash>>56)), o.To, o.Value
	place := p.place(g, hash, k)
	old := *place
	if old.Live && (value == old.Value || p.order(value, old.Value) >= 0) {
		return
	}
	if p.values.irregular {
		value = p.values.Canonical(value)
	}
	p.set(g, k, place, winner[K, V]{value, o.From, true})
	if len(p.improved) == cap(p.improved) {
		p.improved = append(make([]timely.Pair[K, V], 0, 2*len(p.improved)+16), p.improved...)
	}
	if p.improved = append(p.improved, timely.Pair[K, V]{Key: k, Value: value}); old.Live {
		changes.Send(Change[K, V]{k, old.Value, -1})
	}
	changes.Send(Change[K, V]{k, value, 1})
}
