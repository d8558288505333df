package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// A note tells To something about its link with From.
type note[K any] struct {
	To, From K
	Kind     noteKind
}

type noteKind uint8

const (
	cut      noteKind = iota // To can no longer rely on From, which is To itself for a seed
	grant                    // of To's plea
	refusal                  // likewise
	reliance                 // From now relies on To
)

// withdrawer is the vertex of a propagation's first phase.
type withdrawer[K, V, E comparable] struct {
	*propagator[K, V, E]
	notes   *outbox[note[K]]
	pleas   *outbox[plea[K, V, E]]
	changes *outbox[Change[K, V]]
	alerts  *timely.Output[alert]
}

func (w *withdrawer[K, V, E]) takePleas(_ timely.Time, batch []plea[K, V, E]) error {
	w.hear(batch)
	w.notes.flush()
	return nil
}

func (w *withdrawer[K, V, E]) takeNotes(t timely.Time, batch []note[K]) error {
	w.begin(t.Epoch)
	before := w.lost.len
	for from, to := range runs(len(batch)) {
		w.withdraw(batch[from:to])
	}
	if w.lost.len > before || w.unanswered.Len() > fewChanges { // which the second phase frees
		w.alerts.Send(alert{})
	}
	w.notes.flush()
	w.pleas.flush()
	w.changes.flush()
	return nil
}

// withdraw takes away the values that a run of notes leave without support.
func (w *withdrawer[K, V, E]) withdraw(run []note[K]) {
	hashes, keys, ids := leading(&w.run, w.identity, run)
	w.locate(hashes, keys, ids)
	lost := 0
	for i, n := range run {
		group, won, loses := exchange.Group(hashes[i]), w.at(hashes[i], ids[i]), false
		switch {
		case won == nil && n.Kind == reliance:
			w.notes.add(note[K]{n.From, n.To, cut})
		case won == nil || n.Kind == reliance:
		case n.Kind == cut:
			loses = w.Equal(won.From, n.From) && !w.plead(hashes[i], n.To, won)
		default:
			loses = w.answered(group, ids[i], n)
		}
		if loses {
			w.changes.add(Change[K, V]{n.To, won.Value, -1})
			w.set(group, &w.items[group][ids[i]], winner[K, V]{})
			hashes[lost], keys[lost] = hashes[i], n.To
			lost++
		}
	}
	if lost > 0 {
		w.cutOnward(hashes[:lost], keys[:lost])
	}
}

// cutOnward notes that some keys have lost their values, and cuts along their edges.
func (w *withdrawer[K, V, E]) cutOnward(hashes []uint64, keys []K) {
	w.forward.locate(hashes, keys, w.run.ids[:])
	for i, k := range keys {
		w.tidy(exchange.Group(hashes[i]))
		w.lost.push(k)
		notes := w.notes.open()
		for _, edge := range w.forward.present(hashes[i], w.run.ids[i], &w.edgesRead) {
			to, _ := w.flip(k, edge)
			*notes = append(*notes, note[K]{to, k, cut})
		}
	}
}
