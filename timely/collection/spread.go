package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// fewImproved is how many keys a round expands without choosing among them.
const fewImproved = 64

// spreader is the vertex of a propagation's second phase.
type spreader[K, V, E comparable] struct {
	*propagator[K, V, E]
	vertex   *timely.Vertex
	offers   *timely.Output[offer[K, V]]
	requests *timely.Output[request[K, E]]
	floors   *timely.Output[V]
	changes  *timely.Output[Change[K, V]]

	waves[V]
	told     told[V, E]
	searches exchange.Table[K, int]

	// Scratch that lives across sends, which may run the propagation's other vertices.
	ahead     lookup[K]
	expanding [runKeys]improvement[V]
	depths    [runKeys]uint32
	trying    [runKeys]timely.Pair[K, V]
	arrived   [runKeys]timely.Pair[K, E]
}

// round is the vertex's OnNotify.
func (s *spreader[K, V, E]) round(t timely.Time) error {
	s.takePiled(s.changes)
	lost := s.lost.len > 0
	if t.Iteration() == 0 {
		empty(&s.unanswered)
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

// expand sends improved values along their keys' edges. Of many, or of sampled seeds, it sends
// about the lesser half, since the others may well improve again. It reports whether it left any.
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
			} else if k, depth := s.current(next); depth > 0 {
				run[n], s.ahead.keys[n], s.depths[n] = next, k, depth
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
				s.offer(s.offers, k, run[i].value, s.depths[i], edges)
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
