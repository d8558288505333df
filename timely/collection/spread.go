package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

const (
	// Seeds are tried in waves. A wave starts waveRounds after the one before, which has
	// long finished by then, so most seeds find that they are already beaten.
	waveRounds = 1 << 26
	// The first waves take only the least seeds: 1, then 2^waveBits times as many each time.
	// Later ones add a sample that grows likewise. Taking ever more of the least would be
	// quadratic on a chain of ascending values, along which each would crawl behind the next.
	leastWaves = 3
	waveBits   = 2
	// fewImproved is how many keys a round expands without choosing among them.
	fewImproved = 64
)

// spreader is the vertex of a propagation's second phase.
type spreader[K, V, E comparable] struct {
	*propagator[K, V, E]
	vertex   *timely.Vertex
	offers   *timely.Output[offer[K, V]]
	doubts   *timely.Output[doubt[K, V, E]]
	requests *timely.Output[request[K, E]]
	changes  *timely.Output[Change[K, V]]

	expanding []timely.Pair[K, V]
	ahead     [warmRun]uint64
	wave      int
}

// round is the vertex's OnNotify.
func (s *spreader[K, V, E]) round(t timely.Time) error {
	s.takePiled(s.changes)
	if t.Iteration() == 0 {
		s.begin()
		s.wave = 0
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
	if s.expand() {
		s.vertex.NotifyAt(t.Next())
	}
	return nil
}

// begin asks for new values for the keys that lost theirs, and tries the new edges.
func (s *spreader[K, V, E]) begin() {
	for i, k := range s.lost {
		if i%warmRun == 0 {
			run := s.lost[i:min(i+warmRun, len(s.lost))]
			exchange.HashLeading(s.keys.Key, run, s.ahead[:])
			s.seeds.warm(s.ahead[:len(run)])
			s.backward.warm(s.ahead[:len(run)])
		}
		hash := s.ahead[i%warmRun]
		if least, seeded := s.leastSeed(hash, k); seeded {
			s.waiting = append(s.waiting, timely.Pair[K, V]{Key: k, Value: least})
		}
		for _, edge := range s.backward.present(hash, k, &s.edgesRead) {
			from, edge := s.flip(k, edge)
			s.requests.Send(request[K, E]{from, edge})
		}
	}
	s.along(s.added, func(from K, value V, edge E) {
		to, back := s.flip(from, edge)
		s.doubts.Send(doubt[K, V, E]{to, value, back})
	})
	s.added = emptied(s.added)
}

// along calls send with what each request's edge carries, if its source has a value.
func (s *spreader[K, V, E]) along(requests []request[K, E], send func(from K, value V, edge E)) {
	for run := range slices.Chunk(requests, warmRun) {
		hashes := s.ahead[:len(run)]
		exchange.HashLeading(s.keys.Key, run, hashes)
		s.warm(hashes)
		for i, r := range run {
			if won := s.find(hashes[i], r.From); won != nil {
				send(r.From, s.step(won.Value, r.Edge), r.Edge)
			}
		}
	}
}

func (s *spreader[K, V, E]) answer(_ timely.Time, batch []request[K, E]) error {
	s.along(batch, func(from K, value V, edge E) {
		to, _ := s.flip(from, edge)
		s.offers.Send(offer[K, V]{to, value, from})
	})
	return nil
}

// settleDoubts looks for the edge only of an offer that would win.
func (s *spreader[K, V, E]) settleDoubts(t timely.Time, batch []doubt[K, V, E]) error {
	for _, d := range batch {
		hash, is := s.keys.Hash(d.To), s.backward.values.is
		if s.beats(hash, d.To, d.Value) && slices.ContainsFunc(s.backward.present(hash, d.To, &s.edgesRead), func(e E) bool { return is.Equal(e, d.Edge) }) {
			from, _ := s.flip(d.To, d.Edge)
			s.consider(hash, &offer[K, V]{d.To, d.Value, from}, s.changes)
			s.vertex.NotifyAt(t)
		}
	}
	return nil
}

func (s *spreader[K, V, E]) beats(hash uint64, k K, value V) bool {
	won := s.find(hash, k)
	return won == nil || s.order(value, won.Value) < 0
}

// plant tries the next wave of seeds.
func (s *spreader[K, V, E]) plant() {
	if s.live > 0 {
		s.waiting = slices.DeleteFunc(s.waiting, func(seed timely.Pair[K, V]) bool {
			return !s.beats(s.keys.Hash(seed.Key), seed.Key, seed.Value)
		})
	}
	if len(s.waiting) > 0 {
		quota, stride, seen := 1<<(waveBits*min(s.wave, leastWaves-1)), 0, 0
		if s.wave >= leastWaves {
			stride = max(1, len(s.waiting)>>(waveBits*(s.wave-leastWaves+1)))
		}
		s.wave++
		bound := s.nthLeast(s.waiting, quota)
		s.waiting = slices.DeleteFunc(s.waiting, func(seed timely.Pair[K, V]) bool {
			if seen++; s.order(seed.Value, bound) > 0 && (stride == 0 || seen%stride != 0) {
				return false
			}
			s.consider(s.keys.Hash(seed.Key), &offer[K, V]{seed.Key, seed.Value, seed.Key}, s.changes)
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
// It reports whether it left any.
func (s *spreader[K, V, E]) expand() (more bool) {
	if len(s.improved) > fewImproved {
		s.chooseAndSort()
	} else {
		s.expanding, s.improved = s.improved, s.expanding
	}
	more = len(s.improved) > 0
	for run := range slices.Chunk(s.expanding, warmRun) {
		hashes := s.ahead[:len(run)]
		exchange.HashLeading(s.keys.Key, run, hashes)
		s.warm(hashes)
		s.forward.warm(hashes)
		for i, p := range run {
			if edges := s.edgesOf(hashes[i], p); len(edges) > 0 {
				s.offer(s.offers, p.Key, p.Value, edges)
			}
		}
	}
	if s.expanding = s.expanding[:0]; len(s.improved)+s.piled == 0 {
		s.improved, s.expanding = emptied(s.improved), emptied(s.expanding)
	}
	return more
}

// edgesOf returns an improved key's edges, or none if it has improved again since.
func (s *spreader[K, V, E]) edgesOf(hash uint64, p timely.Pair[K, V]) []E {
	if won := s.find(hash, p.Key); won.Value != p.Value && s.order(won.Value, p.Value) != 0 {
		return nil
	}
	return s.forward.present(hash, p.Key, &s.edgesRead)
}

// chooseAndSort moves the lesser half of improved to expanding, in order of key
// group, so that each shard of the edges is read while it is in the cache.
func (s *spreader[K, V, E]) chooseAndSort() {
	pairs := s.improved
	s.improved = pairs[:0]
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
	s.expanding = sized(s.expanding, next[exchange.Groups])
	for _, p := range pairs {
		if !chosen(p) {
			s.improved = append(s.improved, p)
			continue
		}
		group := s.keys.Hash(p.Key) >> 56
		s.expanding[next[group]] = p
		next[group]++
	}
}
