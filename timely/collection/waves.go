package collection

import (
	"slices"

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
)

// waves is how far a worker has got with planting an epoch's seeds.
type waves[V any] struct {
	wave     int // or -1 before announcing its least seed
	stride   int // one seed in this many was sampled for the last wave
	siftedAt int // wins, when the waiting seeds were last checked
	floor    V   // the least seed that any worker has announced
	floorAt  timely.Time
}

// sift takes each waiting seed in turn, and puts back those for which keep returns true.
// It finds their winners only if asked.
func (s *spreader[K, V, E]) sift(find bool, keep func(hash uint64, seed timely.Pair[K, V], won *winner[K, V]) bool) {
	for left := s.waiting.len; left > 0; {
		run := s.waiting.take(s.trying[:min(left, runKeys)])
		left -= len(run)
		hashes, keys, ids := leading(&s.ahead, s.identity, run)
		if find {
			s.locate(hashes, keys, ids)
		}
		for i, seed := range run {
			var won *winner[K, V]
			if find {
				won = s.at(hashes[i], ids[i])
			}
			if keep(hashes[i], seed, won) {
				s.waiting.push(seed)
			}
		}
	}
}

// plant tries the next wave of seeds.
func (s *spreader[K, V, E]) plant(t timely.Time) {
	// Drop the beaten ones, unless too little has changed for there to be many.
	if s.wins-s.siftedAt >= s.waiting.len/16 {
		s.sift(true, func(_ uint64, seed timely.Pair[K, V], won *winner[K, V]) bool { return s.beats(seed.Value, won) })
		s.siftedAt = s.wins
	}
	if s.waiting.len == 0 {
		return
	}
	// With many seeds, the workers first agree on whose are least, lest each flood the graph.
	if s.wave < 0 {
		s.floors.Send(s.nthLeastSeed(1))
		s.wave++
		return
	}
	// The chance of being sampled grows steadily, so that few seeds compete in any one place.
	quota, stride := 1<<(waveBits*min(s.wave, leastWaves-1)), 0
	if s.wave == leastWaves {
		s.stride = s.waiting.len
	}
	if s.wave >= leastWaves {
		s.stride = max(1, s.stride>>waveBits)
		stride = s.stride
	}
	bound := s.nthLeastSeed(quota)
	if s.wave++; s.wave == 1 && s.floorAt.Depth() > 0 && s.floorAt.Epoch == t.Epoch && s.order(s.floor, bound) < 0 {
		return
	}
	s.sift(false, func(hash uint64, seed timely.Pair[K, V], _ *winner[K, V]) bool {
		if s.order(seed.Value, bound) > 0 && (stride == 0 || (hash>>s.wave)%uint64(stride) != 0) {
			return true
		}
		s.consider(hash, &offer[K, V]{seed.Key, seed.Value, seed.Key, 1}, s.changes)
		return false
	})
}

// lowerFloor takes the workers' announcements of their least seeds.
func (s *spreader[K, V, E]) lowerFloor(t timely.Time, values []V) error {
	if least := slices.MinFunc(values, s.order); s.floorAt != t || s.order(least, s.floor) < 0 {
		s.floor, s.floorAt = least, t
	}
	return nil
}

// nthLeastSeed returns the nth least waiting value, or the greatest if there are fewer.
func (s *spreader[K, V, E]) nthLeastSeed(n int) V {
	n = min(n, s.waiting.len)
	least := make([]V, 0, min(2*n, s.waiting.len))
	trimmed := false
	for i := range s.waiting.len {
		if len(least) == 2*n {
			slices.SortFunc(least, s.order)
			least, trimmed = least[:n], true
		}
		if value := s.waiting.at(i).Value; !trimmed || s.order(value, least[n-1]) < 0 {
			least = append(least, value)
		}
	}
	slices.SortFunc(least, s.order)
	return least[n-1]
}
