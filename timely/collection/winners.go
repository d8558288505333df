package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// winner is a key's least value and the key that it came from: itself, for a seed. A
// winner gives way only to a lesser value, so these links never form a cycle.
type winner[K, V any] struct {
	Value V
	From  K
	Live  bool
}

// winners is the state of a propagation on one worker.
type winners[K, V comparable] struct {
	keys    keying[K]
	arrays  arena.Of[winner[K, V]]
	offered arena.Of[offer[K, V]]
	groups  [exchange.Groups]*winnerGroup[K, V]
	live    int
	touched timely.Pair[K, bool]
}

type winnerGroup[K, V comparable] struct {
	dictionary[K]
	won  []winner[K, V] // by key number
	live int
	log  changeLog[timely.Pair[K, winner[K, V]]]
}

func (w *winners[K, V]) open(v *timely.Vertex, keys identity[K]) {
	w.keys, w.arrays, w.offered = keyingOf(v, keys), arraysOf[winner[K, V]](v), arraysOf[offer[K, V]](v)
}

func (w *winners[K, V]) group(group int) *winnerGroup[K, V] {
	if w.groups[group] == nil {
		w.groups[group] = new(winnerGroup[K, V])
	}
	return w.groups[group]
}

// find returns a key's winner, valid until the next change, or nil.
func (w *winners[K, V]) find(hash uint64, k K) *winner[K, V] {
	if g := w.groups[hash>>56]; g != nil {
		if id := g.find(&w.keys, hash, k); id >= 0 && g.won[id].Live {
			return &g.won[id]
		}
	}
	return nil
}

// place returns where a key's winner goes, for set.
func (w *winners[K, V]) place(g *winnerGroup[K, V], hash uint64, k K) *winner[K, V] {
	id := g.intern(&w.keys, hash, k)
	if id == len(g.won) {
		if id == cap(g.won) {
			g.won = w.arrays.Move(g.won, cap(g.keys))
		}
		g.won = append(g.won, winner[K, V]{})
	}
	return &g.won[id]
}

func (w *winners[K, V]) set(g *winnerGroup[K, V], k K, place *winner[K, V], won winner[K, V]) {
	switch {
	case won.Live && !place.Live:
		g.live, w.live = g.live+1, w.live+1
	case !won.Live && place.Live:
		g.live, w.live = g.live-1, w.live-1
	}
	if *place = won; g.log.current {
		g.log.add(g.live, timely.Pair[K, winner[K, V]]{Key: k, Value: won})
	}
	if !won.Live && len(g.keys) > 4*g.live+16 {
		w.compact(g)
	}
}

// compact forgets the keys that have no winner.
func (w *winners[K, V]) compact(g *winnerGroup[K, V]) {
	n := 0
	for id, won := range g.won {
		if won.Live {
			g.keys[n], g.won[n] = g.keys[id], won
			n++
		}
	}
	g.won = w.arrays.Move(g.won[:n], n)
	g.shrink(&w.keys, n)
}

// warm is as table.warm.
func (w *winners[K, V]) warm(hashes []uint64) {
	for _, hash := range hashes {
		if g := w.groups[hash>>56]; g != nil {
			if id := g.first(hash); id < uint(len(g.keys)) {
				w.touched.Key, w.touched.Value = g.keys[id], g.won[id].Live
			}
		}
	}
}

func (w *winners[K, V]) bytes() (n int) {
	for _, g := range w.groups {
		if g != nil {
			n += held(g.slots) + held(g.keys) + held(g.won)
		}
	}
	return n
}

// Save implements scope.State.
func (w *winners[K, V]) Save(to scope.StateWriter) error {
	for group, g := range w.groups {
		if g == nil {
			continue
		}
		err := g.log.save(to, group, func() []timely.Pair[K, winner[K, V]] {
			all := make([]timely.Pair[K, winner[K, V]], 0, g.live)
			for id, won := range g.won {
				if won.Live {
					all = append(all, timely.Pair[K, winner[K, V]]{Key: g.keys[id], Value: won})
				}
			}
			return all
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Load implements scope.State.
func (w *winners[K, V]) Load(group int, chunk []byte) error {
	g := w.group(group)
	log := g.log
	saved, err := log.load(chunk)
	g.log, w.keys.usual = changeLog[timely.Pair[K, winner[K, V]]]{}, len(saved)
	for _, s := range saved {
		w.set(g, s.Key, w.place(g, w.keys.Hash(s.Key), s.Key), s.Value)
	}
	g.log = log
	return err
}
