package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// Along a chain, a round moves one key, and its cost is all in agreeing that it is over. So
// while there are at most thinKeys to expand, of at most thinEdges each, values go on without
// rounds, and without messages while they stay on the worker.
const (
	thinKeys  = 2
	thinEdges = 4
	mostHops  = 1 << 10 // in one call
)

func (p *propagator[K, V, E]) thin() bool { return p.piled == 0 && p.improved.len <= thinKeys }

// heed is the spreader's OnRecv for alerts.
func (s *spreader[K, V, E]) heed(t timely.Time, alerts []alert) error {
	if slices.Contains(alerts, alert{}) || !s.creep() {
		s.vertex.NotifyAt(t)
	}
	return nil
}

// creep expands improved keys while the work stays thin, and reports whether it finished.
func (s *spreader[K, V, E]) creep() bool {
	for hops := 0; s.thin() && hops < mostHops; hops++ {
		if s.improved.len == 0 {
			return true
		}
		next := s.improved.at(0)
		var edges []E
		k, depth := s.current(next)
		if depth > 0 {
			hash := s.Hash(k)
			id, _ := s.forward.keys.find(hash, k)
			if edges = s.forward.present(hash, id, &s.edgesRead); len(edges) > thinEdges {
				break
			}
		}
		s.improved.take(s.expanding[:1])
		for _, edge := range edges {
			to, _ := s.flip(k, edge)
			o, hash := offer[K, V]{to, s.step(next.value, edge), k, depth}, s.Hash(to)
			if s.vertex.Owns(exchange.Group(hash)) {
				s.consider(hash, &o, s.changes)
			} else {
				s.offers.Send(o)
			}
		}
	}
	return false
}
