package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

const (
	// Seeds are tried in waves, least first, each waveGrowth times the last. A wave
	// starts waveRounds after the one before, which has long finished by then, so
	// most seeds find that they are already beaten.
	waveRounds = 1 << 26
	waveGrowth = 8
	// fewImproved is how many keys a round expands without choosing among them.
	fewImproved = 64
	prefetchRun = 256
)

// spreader is the vertex of a propagation's second phase.
type spreader[K, V, E comparable] struct {
	*propagator[K, V, E]
	vertex         *timely.Vertex
	offers, doubts *timely.Output[offer[K, V]]
	requests       *timely.Output[request[K, E]]
	changes        *timely.Output[Change[K, V]]

	improved []timely.Pair[K, V] // whose edges have yet to carry their value
	sorted   []timely.Pair[K, V]
	hashes   [prefetchRun]uint64
	quota    int // of the next wave
}

// round is the vertex's OnNotify.
func (s *spreader[K, V, E]) round(t timely.Time) error {
	if t.Iteration() == 0 {
		s.begin()
		s.quota = 1
	}
	if t.Iteration()%waveRounds == 0 && len(s.waiting) > 0 {
		// After a loss, the neighbours' answers are likely to beat the seeds.
		if t.Iteration() > 0 || len(s.lost) == 0 {
			s.plant()
		}
		if len(s.waiting) > 0 {
			s.vertex.NotifyAt(t.WithIteration(t.Iteration() + waveRounds))
		}
	}
	s.lost = emptied(s.lost)
	if s.expand(); len(s.improved) > 0 {
		s.vertex.NotifyAt(t.Next())
	}
	return nil
}

// emptied keeps a slice's memory if it is small.
func emptied[T any](s []T) []T {
	if cap(s) > fewChanges {
		return nil
	}
	clear(s)
	return s[:0]
}

// begin asks for new values for the keys that lost theirs, and tries the new edges.
func (s *spreader[K, V, E]) begin() {
	for _, k := range s.lost {
		hash := s.keys.Hash(k)
		if least, seeded := s.leastSeed(hash, k); seeded {
			s.waiting = append(s.waiting, timely.Pair[K, V]{Key: k, Value: least})
		}
		for _, edge := range s.backward.present(hash, k, &s.edgesRead) {
			from, edge := s.flip(k, edge)
			s.requests.Send(request[K, E]{from, edge})
		}
	}
	s.offerAlong(s.doubts, s.added)
	s.added = emptied(s.added)
}

func (s *spreader[K, V, E]) offerAlong(out *timely.Output[offer[K, V]], requests []request[K, E]) {
	for _, r := range requests {
		if won := s.table.Find(s.keys.Hash(r.From), r.From); won != nil {
			s.edgesRead.values = append(s.edgesRead.values[:0], r.Edge)
			s.offer(out, r.From, won.Value, s.edgesRead.values)
		}
	}
}

func (s *spreader[K, V, E]) answer(_ timely.Time, batch []request[K, E]) error {
	s.offerAlong(s.offers, batch)
	return nil
}

// checkOffers takes offers along edges that were just inserted, but may only have made up
// for an earlier removal. One that would win is asked for again, along the edges that exist.
func (s *spreader[K, V, E]) checkOffers(_ timely.Time, batch []offer[K, V]) error {
	for _, o := range batch {
		hash := s.keys.Hash(o.To)
		if !s.beats(hash, o.To, o.Value) {
			continue
		}
		for _, edge := range s.backward.present(hash, o.To, &s.edgesRead) {
			if from, edge := s.flip(o.To, edge); s.keys.Equal(from, o.From) {
				s.requests.Send(request[K, E]{from, edge})
			}
		}
	}
	return nil
}

func (s *spreader[K, V, E]) beats(hash uint64, k K, value V) bool {
	won := s.table.Find(hash, k)
	return won == nil || s.order(value, won.Value) < 0
}

func (s *spreader[K, V, E]) takeOffers(t timely.Time, batch []offer[K, V]) error {
	before := len(s.improved)
	for run := range slices.Chunk(batch, prefetchRun) {
		hashes := s.hashes[:len(run)]
		exchange.HashLeading(s.keys.Key, run, hashes)
		s.table.Prefetch(hashes)
		for i, hash := range hashes {
			o := &run[i]
			if won, added := s.table.Put(hash, o.To); added || o.Value != won.Value && s.order(o.Value, won.Value) < 0 {
				s.improve(hash, *o, won, added)
			}
		}
	}
	if len(s.improved) > before {
		s.vertex.NotifyAt(t)
	}
	return nil
}

func (s *spreader[K, V, E]) improve(hash uint64, o offer[K, V], won *winner[K, V], added bool) {
	if s.values.irregular {
		o.Value = s.values.Canonical(o.Value)
	}
	old := won.Value
	*won = winner[K, V]{o.Value, o.From}
	s.log(hash, savedWinner[K, V]{Key: o.To, Winner: *won})
	s.improved = append(s.improved, timely.Pair[K, V]{Key: o.To, Value: o.Value})
	if !added {
		s.changes.Send(Change[K, V]{o.To, old, -1})
	}
	s.changes.Send(Change[K, V]{o.To, o.Value, 1})
}

// plant tries the next wave of seeds.
func (s *spreader[K, V, E]) plant() {
	if s.table.Len() > 0 {
		s.waiting = slices.DeleteFunc(s.waiting, func(seed timely.Pair[K, V]) bool {
			return !s.beats(s.keys.Hash(seed.Key), seed.Key, seed.Value)
		})
	}
	if len(s.waiting) > 0 {
		bound := s.nthLeast(s.waiting, s.quota)
		s.quota *= waveGrowth
		s.waiting = slices.DeleteFunc(s.waiting, func(seed timely.Pair[K, V]) bool {
			if s.order(seed.Value, bound) > 0 {
				return false
			}
			hash := s.keys.Hash(seed.Key)
			if won, added := s.table.Put(hash, seed.Key); added || s.order(seed.Value, won.Value) < 0 {
				s.improve(hash, offer[K, V]{seed.Key, seed.Value, seed.Key}, won, added)
			}
			return true
		})
	}
	if len(s.waiting) == 0 {
		s.waiting = emptied(s.waiting)
	}
}

// nthLeast returns the nth least value, or the greatest if there are fewer.
func (s *spreader[K, V, E]) nthLeast(pairs []timely.Pair[K, V], n int) V {
	n = min(n, len(pairs))
	least := make([]V, 0, min(2*n, len(pairs)))
	trimmed := false
	for _, p := range pairs {
		if len(least) == 2*n {
			slices.SortFunc(least, s.order)
			least, trimmed = least[:n], true
		}
		if !trimmed || s.order(p.Value, least[n-1]) < 0 {
			least = append(least, p.Value)
		}
	}
	slices.SortFunc(least, s.order)
	return least[n-1]
}

// expand sends improved values along their keys' edges. Of many it sends about the
// lesser half, since the others may well improve again.
func (s *spreader[K, V, E]) expand() {
	now := s.improved
	s.improved = now[:0]
	if len(now) > fewImproved {
		now = s.chooseAndSort(now)
	}
	for _, p := range now {
		hash := s.keys.Hash(p.Key)
		if won := s.table.Find(hash, p.Key); s.order(won.Value, p.Value) == 0 {
			if edges := s.forward.present(hash, p.Key, &s.edgesRead); len(edges) > 0 {
				s.offer(s.offers, p.Key, p.Value, edges)
			}
		}
	}
	if len(s.improved) == 0 {
		s.improved, s.sorted = emptied(s.improved), emptied(s.sorted)
	}
}

// chooseAndSort puts the greater half back in improved, and returns the rest by key
// group, so that each shard of the edges is read while it is in the cache.
func (s *spreader[K, V, E]) chooseAndSort(pairs []timely.Pair[K, V]) []timely.Pair[K, V] {
	var sample [9]V
	for i := range sample {
		sample[i] = pairs[i*len(pairs)/len(sample)].Value
	}
	slices.SortFunc(sample[:], s.order)
	median := sample[len(sample)/2]
	chosen := func(p timely.Pair[K, V]) bool { return p.Value == median || s.order(p.Value, median) <= 0 }
	var next [exchange.Groups + 1]int
	for _, p := range pairs {
		if chosen(p) {
			next[s.keys.Hash(p.Key)>>56+1]++
		}
	}
	for group := range exchange.Groups {
		next[group+1] += next[group]
	}
	s.sorted = sized(s.sorted, next[exchange.Groups])
	for _, p := range pairs {
		if !chosen(p) {
			s.improved = append(s.improved, p)
			continue
		}
		group := s.keys.Hash(p.Key) >> 56
		s.sorted[next[group]] = p
		next[group]++
	}
	return s.sorted
}
