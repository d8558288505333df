package collection

import "github.com/gyre/gyre/timely"

// mostSearches bounds how often one key's edges are searched in an epoch.
const mostSearches = 16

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
		hashes, keys, ids := leading(&s.ahead, s.identity, run)
		s.backward.locate(hashes, keys, ids)
		for i, added := range run {
			searches, _ := s.searches.Put(added.Key)
			switch *searches++; {
			case *searches == mostSearches:
				s.ask(added.Key, s.backward.present(hashes[i], ids[i], &s.edgesRead)...)
			case *searches < mostSearches && s.backward.holds(hashes[i], ids[i], added.Value):
				s.ask(added.Key, added.Value)
			}
		}
	}
	empty(&s.searches)
}

// answer offers what each request's edge carries, if its near end has a value.
func (s *spreader[K, V, E]) answer(_ timely.Time, batch []request[K, E]) error {
	for from, to := range runs(len(batch)) {
		run := batch[from:to]
		hashes, keys, ids := leading(&s.ahead, s.identity, run)
		s.locate(hashes, keys, ids)
		for i, r := range run {
			if won := s.at(hashes[i], ids[i]); won != nil {
				to, _ := s.flip(r.From, r.Edge)
				s.offers.Send(offer[K, V]{to, s.step(won.Value, r.Edge), r.From, won.below()})
			}
		}
	}
	return nil
}
