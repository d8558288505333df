package collection

import (
	"cmp"
	"math"

	"github.com/gyre/gyre/exchange"
)

// A key that is cut first pleads with its other neighbours for the same value, which saves
// withdrawing all that depends on it. Links must not form a cycle, so a neighbour may grant
// that only if it comes first by value, then depth, then hash, as every key's parent does.

// plea asks the owner of From whether an edge gives its far end this value.
type plea[K, V, E any] struct {
	From  K
	Edge  E
	Value V
	Depth uint32
}

// Pleading stops for an epoch while it has lost this many keys for each that it has saved,
// beyond a few. So the collapse of a whole component costs little more than without it.
const (
	lossesPerMend = 4
	freeLosses    = 256
)

// mending is an epoch's pleas. A key pleads only once, or a hub could do so for each neighbour.
type mending[K comparable] struct {
	unanswered exchange.Table[K, int] // 0 once a key's pleading is over
	mended     int
	epoch      uint64
}

func (m *mending[K]) begin(epoch uint64) {
	if m.epoch != epoch {
		m.unanswered.Clear()
		m.mended, m.epoch = 0, epoch
	}
}

// plead reports whether a key that has been cut is waiting for answers.
func (w *withdrawer[K, V, E]) plead(hash uint64, k K, won *winner[K, V]) bool {
	if unanswered := w.unanswered.Find(k); unanswered != nil {
		return *unanswered > 0
	}
	if w.lost.len > lossesPerMend*w.mended+freeLosses {
		return false
	}
	id, _ := w.backward.keys.find(hash, k)
	pleas := 0
	for _, edge := range w.backward.present(hash, id, &w.edgesRead) {
		if from, edge := w.flip(k, edge); from != won.From {
			w.pleas.add(plea[K, V, E]{from, edge, won.Value, won.Depth})
			pleas++
		}
	}
	if pleas > 0 {
		unanswered, _ := w.unanswered.Put(k)
		*unanswered = pleas
	}
	return pleas > 0
}

// hear grants or refuses each plea.
func (w *withdrawer[K, V, E]) hear(batch []plea[K, V, E]) {
	for from, to := range runs(len(batch)) {
		hashes, keys, ids := leading(&w.run, w.identity, batch[from:to])
		w.locate(hashes, keys, ids)
		for i, p := range batch[from:to] {
			k, _ := w.flip(p.From, p.Edge)
			answer := note[K]{k, p.From, refusal}
			if won := w.at(hashes[i], ids[i]); won != nil && w.order(w.step(won.Value, p.Edge), p.Value) == 0 {
				order := cmp.Or(w.order(won.Value, p.Value), cmp.Compare(won.Depth, p.Depth))
				if order < 0 || order == 0 && p.Depth < math.MaxUint32 && hashes[i] < w.Hash(k) {
					answer.Kind = grant
				}
			}
			w.notes.add(answer)
		}
	}
}

// answered takes a grant or a refusal, and reports whether the key has no hope left.
func (w *withdrawer[K, V, E]) answered(group int, id number, n note[K]) bool {
	unanswered := w.unanswered.Find(n.To)
	if *unanswered == 0 {
		return false
	}
	if n.Kind == refusal {
		*unanswered--
		return *unanswered == 0
	}
	*unanswered = 0
	w.mended++
	it := &w.items[group][id]
	w.set(group, it, winner[K, V]{it.Payload.Value, n.From, it.Payload.Depth})
	// The neighbour may have been withdrawn since, and its cut have come too early to count.
	w.notes.add(note[K]{n.From, n.To, reliance})
	return false
}
