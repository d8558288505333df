package collection

import (
	"slices"

	"github.com/google/btree"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

const (
	// A key of hubSize entries gets a tree once it has been read hubReads times, which
	// cost about as much as building the tree does.
	hubSize  = 256
	hubReads = 32
)

// ranking asks for each key's first values in an order.
type ranking[V any] struct {
	order func(a, b V) int
	limit int64
}

// firstOf returns the first values, in order, and whether they reach the limit. It
// overwrites entries, which are all at one tick.
func firstOf[V comparable](rank *ranking[V], m *merger[V], entries []entry[V]) (first []entry[V], full bool) {
	if rank.limit == 1 && len(entries) > 0 {
		least := entries[0]
		for _, e := range entries[1:] {
			if e.value == least.value {
				least.weight = plus(least.weight, e.weight)
			} else if rank.order(e.value, least.value) < 0 {
				least = e
			}
		}
		if least.weight > 0 && !m.is.irregular {
			return append(entries[:0], entry[V]{value: least.value, weight: 1}), true
		}
	}
	entries = m.positive(rank.shortlist(entries))
	slices.SortFunc(entries, func(a, b entry[V]) int { return rank.order(a.value, b.value) })
	left := rank.limit
	for i := range entries {
		entries[i].weight = min(entries[i].weight, left)
		if left -= entries[i].weight; left == 0 {
			return entries[:i+1], true
		}
	}
	return entries, false
}

// shortlist drops, in linear time, entries that cannot be among the first. Each negative one
// can take at most one value out of the running.
func (rank *ranking[V]) shortlist(entries []entry[V]) []entry[V] {
	need := int(min(rank.limit, int64(len(entries))))
	for i := range entries {
		if entries[i].weight < 0 {
			need++
		}
	}
	if 4*need > len(entries) {
		return entries
	}
	// The list grows over the entries that have been read, and is cut back whenever it doubles.
	list, most, bounded := entries[:0], 2*need+8, false
	var bound V
	for _, e := range entries {
		if bounded && rank.order(e.value, bound) > 0 {
			continue
		}
		if list = append(list, e); len(list) < most {
			continue
		}
		slices.SortFunc(list, func(a, b entry[V]) int { return rank.order(a.value, b.value) })
		for i, distinct := 1, 1; i < len(list); i++ {
			if rank.order(list[i-1].value, list[i].value) != 0 {
				if distinct++; distinct > need {
					list, bound, bounded = list[:i], list[i-1].value, true
				}
			}
		}
		most = max(most, 2*len(list))
	}
	return list
}

// behind reports whether a key's results reach the limit and come before all of some changes,
// which then cannot alter them.
func behind[V comparable](rank *ranking[V], results *history[V], id number, changes []entry[V]) bool {
	cells, left := results.cellsOf(id), rank.limit
	if len(cells) == 0 {
		return false
	}
	last := cells[0].Value // or a later one that has been taken back
	for _, c := range cells {
		if left -= results.stamp(c.Mark).Weight; c.Value != last && rank.order(c.Value, last) > 0 {
			last = c.Value
		}
	}
	return left == 0 && !slices.ContainsFunc(changes, func(e entry[V]) bool { return rank.order(e.value, last) <= 0 })
}

// hubs keeps the entries of large, busy keys in order as well, so that an update to one
// does not read them all. It is a cache, and is not saved.
type hubs[K, V comparable] struct{ byKey exchange.Table[K, hub] }

type hub struct {
	reads int
	tree  *btree.BTree
}

// follow notes changes that are about to be stored without the key being read.
func (hs *hubs[K, V]) follow(rank *ranking[V], k K, changes []entry[V]) {
	if hs.byKey.Len() == 0 {
		return
	}
	if hub := hs.byKey.Find(k); hub != nil && hub.tree != nil {
		hs.grow(rank, k, hub.tree, changes)
	}
}

// grow adds changes to a key's tree, and forgets it if it has become small.
func (hs *hubs[K, V]) grow(rank *ranking[V], k K, tree *btree.BTree, changes []entry[V]) *btree.BTree {
	if rank.add(tree, changes); tree.Len() < hubSize/2 {
		hs.byKey.Delete(k)
	}
	return tree
}

// track is follow for a key that is about to be read. It returns the key's tree if it has one.
func (hs *hubs[K, V]) track(rank *ranking[V], h *history[V], id number, k K, changes []entry[V]) *btree.BTree {
	size := len(h.cellsOf(id))
	if size < hubSize && (hs.byKey.Len() == 0 || hs.byKey.Find(k) == nil) {
		return nil
	}
	hub, _ := hs.byKey.Put(k)
	if hub.tree == nil {
		if hub.reads++; hub.reads < hubReads {
			if len(changes) > size/hubReads+hubReads {
				hs.byKey.Delete(k) // a bulk change pays for its own reading
			}
			return nil
		}
		hub.tree = btree.New(32)
		rank.add(hub.tree, h.gather(nil, id))
	}
	return hs.grow(rank, k, hub.tree, changes)
}

// ranked is an entry in a tree. The untyped tree is compiled once for all programs.
type ranked[V any] struct {
	entry[V]
	rank *ranking[V]
}

func (a *ranked[V]) Less(item btree.Item) bool {
	b := item.(*ranked[V])
	order := a.rank.order(a.value, b.value)
	return order < 0 || order == 0 && a.tick < b.tick
}

func (rank *ranking[V]) add(tree *btree.BTree, entries []entry[V]) {
	for _, e := range entries {
		item := &ranked[V]{e, rank}
		if old, had := tree.ReplaceOrInsert(item).(*ranked[V]); had {
			if item.weight = plus(e.weight, old.weight); item.weight == 0 {
				tree.Delete(item)
			}
		}
	}
}

// firstOfHub reads a tree only as far as the first values at t.
func (r *reducer[K, V, O]) firstOfHub(t timely.Time, tree *btree.BTree, first []entry[V]) []entry[V] {
	var current entry[V]
	left := r.rank.limit
	take := func() {
		if current.weight = min(current.weight, left); current.weight > 0 {
			first, left = append(first, current), left-current.weight
		}
		current.weight = 0
	}
	tree.Ascend(func(item btree.Item) bool {
		e := item.(*ranked[V]).entry
		if r.rank.order(e.value, current.value) != 0 {
			if take(); left == 0 {
				return false
			}
		}
		if current.value = e.value; r.clock.reached(e.tick, t) {
			current.weight = plus(current.weight, e.weight)
		} else {
			r.revisitAt(t, e.tick)
		}
		return true
	})
	take()
	return first
}
