package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Keys gives each key of c, with as many copies as the key has records. It reads c's
// index, so it is the cheap way to count or list keys when c is joined as well.
func Keys[K, V comparable](c Collection[K, V]) Collection[K, Unit] {
	x := c.indexed()
	outlet := scope.AddOutput[Change[K, Unit]](x.stage)
	x.listeners = append(x.listeners, func(v *timely.Vertex) listener[K, V] {
		box := newOutbox(outlet.Open(v))
		return listener[K, V]{flush: box.flush, after: func(_ timely.Time, w *workspace[K, V]) {
			for i, k := range w.keys {
				if total := w.total(i); total != 0 {
					box.add(Change[K, Unit]{Key: k, Weight: total})
				}
			}
		}}
	})
	return of(fromIndex(c.node, outlet.Stream()), c.traits.settled())
}

// KeySet gives, once each, the keys that have a record of positive weight. Like [Keys] it
// reads c's index, and it keeps nothing of its own. It cannot be used inside a loop.
func KeySet[K, V comparable](c Collection[K, V]) Collection[K, Unit] {
	needTopLevel(c.scope, "KeySet")
	x := c.indexed()
	outlet := scope.AddOutput[Change[K, Unit]](x.stage)
	x.listeners = append(x.listeners, func(v *timely.Vertex) listener[K, V] {
		table, box, readings := x.tables.Get(v), newOutbox(outlet.Open(v)), poolOf[reading[V]]()
		var had []bool
		look := func(w *workspace[K, V], see func(i int, occupied bool)) {
			scratch := readings.get()
			for i, hash := range w.hashes {
				if i%runKeys == 0 && !w.bulk {
					table.in.warmStarts(w.hashes[i:min(i+runKeys, len(w.hashes))], w.ids[i:])
				}
				see(i, table.in.of(exchange.Group(hash)).occupied(&table.in.merger, w.ids[i], scratch))
			}
			readings.put(scratch)
		}
		return listener[K, V]{flush: box.flush, before: func(_ timely.Time, w *workspace[K, V]) {
			had = sized(had, len(w.keys))
			look(w, func(i int, occupied bool) { had[i] = occupied })
		}, after: func(_ timely.Time, w *workspace[K, V]) {
			look(w, func(i int, occupied bool) {
				if occupied && !had[i] {
					box.add(Change[K, Unit]{Key: w.keys[i], Weight: 1})
				} else if had[i] && !occupied {
					box.add(Change[K, Unit]{Key: w.keys[i], Weight: -1})
				}
			})
		}}
	})
	return of(outlet.Stream(), c.traits.settled())
}
