package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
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
	// mostSearches bounds how often one key's edges are searched in an epoch.
	mostSearches = 16
)

// spreader is the vertex of a propagation's second phase.
type spreader[K, V, E comparable] struct {
	*propagator[K, V, E]
	vertex   *timely.Vertex
	offers   *timely.Output[offer[K, V]]
	requests *timely.Output[request[K, E]]
	floors   *timely.Output[V]
	changes  *timely.Output[Change[K, V]]

	wave     int
	stride   int // one seed in this many was sampled for the last wave
	siftedAt int // wins, when the waiting seeds were last checked
	floor    V   // the least seed that any worker has announced
	floorAt  timely.Time
	told     told[V, E]
	searches exchange.Table[K, int]

	// Scratch that lives across sends, which may run the propagation's other vertices.
	ahead     lookup[K]
	expanding [runKeys]improvement[V]
	trying    [runKeys]timely.Pair[K, V]
	arrived   [runKeys]timely.Pair[K, E]
}

// round is the vertex's OnNotify.
func (s *spreader[K, V, E]) round(t timely.Time) error {
	s.takePiled(s.changes)
	lost := s.lost.len > 0
	if t.Iteration() == 0 {
		s.askForLost()
		s.askAlongAdded()
		s.wave = 0
		if s.waiting.len > fewImproved && s.vertex.Workers() > 1 {
			s.wave = -1
		}
	}
	if s.told.epoch != t.Epoch {
		s.told = told[V, E]{epoch: t.Epoch}
	}
	if t.Iteration()%waveRounds == 0 && s.waiting.len > 0 {
		// After a loss, the neighbours' answers are likely to beat the seeds.
		if !lost {
			s.plant(t)
		}
		if s.waiting.len > 0 {
			s.vertex.NotifyAt(t.WithIteration(t.Iteration() + waveRounds))
		}
	}
	if s.expand() {
		s.vertex.NotifyAt(t.Next())
	}
	return nil
}

// askForLost asks for new values for the keys that lost theirs.
func (s *spreader[K, V, E]) askForLost() {
	for s.lost.len > 0 {
		hashes, keys, ids := s.ahead.hash(s.identity, len(s.lost.take(s.ahead.keys[:])))
		s.seeds.locate(hashes, keys, ids)
		for i, k := range keys {
			if least, seeded := s.leastSeed(hashes[i], ids[i]); seeded {
				s.waiting.push(timely.Pair[K, V]{Key: k, Value: least})
			}
		}
		s.backward.locate(hashes, keys, ids)
		for i, k := range keys {
			s.ask(k, s.backward.present(hashes[i], ids[i], &s.edgesRead)...)
		}
	}
}

// ask requests offers along some edges, as their far end sees them.
func (s *spreader[K, V, E]) ask(k K, edges ...E) {
	for _, edge := range edges {
		from, edge := s.flip(k, edge)
		s.requests.Send(request[K, E]{from, edge})
	}
}

// askAlongAdded asks for values along new edges, except those whose insertion only made up
// for an earlier removal. Telling which takes a search, so a key that has many asks along
// all its edges instead.
func (s *spreader[K, V, E]) askAlongAdded() {
	for s.added.len > 0 {
		run := s.added.take(s.arrived[:])
		for i := range run {
			s.ahead.keys[i] = run[i].Key
		}
		hashes, keys, ids := s.ahead.hash(s.identity, len(run))
		s.backward.locate(hashes, keys, ids)
		for i, added := range run {
			searches, _ := s.searches.Put(hashes[i], added.Key)
			switch *searches++; {
			case *searches == mostSearches:
				s.ask(added.Key, s.backward.present(hashes[i], ids[i], &s.edgesRead)...)
			case *searches < mostSearches && s.backward.holds(hashes[i], ids[i], added.Value):
				s.ask(added.Key, added.Value)
			}
		}
	}
	if s.searches.Len() > fewChanges {
		s.searches = exchange.Table[K, int]{}
	}
	s.searches.Clear()
}

// answer offers what each request's edge carries, if its near end has a value.
func (s *spreader[K, V, E]) answer(_ timely.Time, batch []request[K, E]) error {
	for from, to := range runs(len(batch)) {
		run := batch[from:to]
		for i := range run {
			s.ahead.keys[i] = run[i].From
		}
		hashes, keys, ids := s.ahead.hash(s.identity, len(run))
		s.locate(hashes, keys, ids)
		for i, r := range run {
			if won := s.at(hashes[i], ids[i]); won != nil {
				to, _ := s.flip(r.From, r.Edge)
				s.offers.Send(offer[K, V]{to, s.step(won.Value, r.Edge), r.From})
			}
		}
	}
	return nil
}

// sift takes each waiting seed in turn, and puts back those for which keep returns true.
// It finds their winners only if asked.
func (s *spreader[K, V, E]) sift(find bool, keep func(hash uint64, seed timely.Pair[K, V], won *winner[K, V]) bool) {
	for left := s.waiting.len; left > 0; {
		run := s.waiting.take(s.trying[:min(left, runKeys)])
		left -= len(run)
		for i := range run {
			s.ahead.keys[i] = run[i].Key
		}
		hashes, keys, ids := s.ahead.hash(s.identity, len(run))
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
		s.consider(hash, &offer[K, V]{seed.Key, seed.Value, seed.Key}, s.changes)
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

// expand sends improved values along their keys' edges. Of many, or of sampled seeds, it sends about the
// lesser half, since the others may well improve again. It reports whether it left any.
func (s *spreader[K, V, E]) expand() (more bool) {
	left := s.improved.len
	choosy := left > fewImproved || left > thinKeys && s.wave > leastWaves
	var median V
	if choosy {
		if median = s.medianImproved(); s.uniform && s.integer {
			s.told.prepare(median, s.order, left, s.forward.keys.len()*s.vertex.Workers())
		}
	}
	// Improvements from piles come a group at a time.
	perGroup, swept := left*s.vertex.Workers()/exchange.Groups, -1
	for left > 0 {
		run, n := s.improved.take(s.expanding[:min(left, runKeys)]), 0
		if group, ok := endsInOneGroup(run); ok && group != swept {
			s.forward.sweep(group, perGroup, true)
			arena.Sweep(s.items[group], perGroup)
			swept = group
		}
		left -= len(run)
		for _, next := range run {
			if choosy && next.value != median && s.order(next.value, median) > 0 {
				s.improved.push(next)
				more = true
			} else if k, current := s.current(next); current {
				run[n], s.ahead.keys[n] = next, k
				n++
			}
		}
		hashes, keys, ids := s.ahead.hash(s.identity, n)
		s.forward.locate(hashes, keys, ids)
		for i, k := range keys {
			edges := s.forward.present(hashes[i], ids[i], &s.edgesRead)
			if s.told.bits != nil && run[i].value == s.told.bound {
				edges = s.told.sift(edges)
			}
			if len(edges) > 0 {
				s.offer(s.offers, k, run[i].value, edges)
			}
		}
	}
	return more
}

// endsInOneGroup guesses whether a full run's last quarter is all of one group.
func endsInOneGroup[V any](run []improvement[V]) (group int, ok bool) {
	if len(run) < runKeys {
		return 0, false
	}
	last := run[runKeys-1].where >> numberBits
	return int(last), run[runKeys*3/4].where>>numberBits == last && run[runKeys*7/8].where>>numberBits == last
}

func (s *spreader[K, V, E]) medianImproved() V {
	var sample [9]V
	for i := range sample {
		sample[i] = s.improved.at(i * s.improved.len / len(sample)).value
	}
	slices.SortFunc(sample[:], s.order)
	return sample[len(sample)/2]
}
