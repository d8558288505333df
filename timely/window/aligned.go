package window

import (
	"cmp"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// aligned is the operator for tumbling and sliding windows.
type aligned[K comparable, V, A any] struct {
	Kind
	panes  *panes[K, A]
	fold   func(*A, V)
	send   sender[K, A]
	slider slider[K, A]
	hashes [run]uint64
	// touched is what the epoch has changed, if there are early results.
	touched exchange.Table[touch[K], uint64]
}

type touch[K comparable] struct {
	key  K
	pane Instant
}

func newAligned[K comparable, V, A any](v *timely.Vertex, key *exchange.Key[K], kind Kind, fold func(*A, V), merge func(*A, *A), send sender[K, A]) operator[K, V] {
	ps := newPanes(v, key, merge)
	o := &aligned[K, V, A]{Kind: kind, panes: ps, fold: fold, send: send, slider: slider[K, A]{panes: ps, split: Beginning, seals: !kind.early}}
	v.ReportSize(func() int { return o.slider.keys.bytes() + bytesOf(o.slider.undo) })
	return o
}

// paneOf returns the span around an instant in which no window starts or ends. Each
// step has one, or two if it does not divide the size.
func (k Kind) paneOf(at Instant) Window {
	start := at.floor(k.step)
	cut := start + k.size%k.step
	if at < cut {
		return Window{start, cut}
	}
	return Window{cut, start + k.step}
}

// firstAfter returns the start of the first window that ends after an instant.
func (k Kind) firstAfter(at Instant) Instant {
	at = min(max(at, firstInstant), lastInstant+k.size)
	return (at - k.size + k.step).floor(k.step)
}

func (o *aligned[K, V, A]) add(batch []keyed[K, V]) {
	hashes := o.hashes[:len(batch)]
	exchange.HashLeading(o.panes.key, batch, hashes)
	for len(batch) > 0 {
		span, n := o.paneOf(batch[0].Time), 1
		for n < len(batch) && batch[n].Time >= span.Start && batch[n].Time < span.End {
			n++
		}
		o.addTo(o.panes.at(span.Start), batch[:n], hashes[:n])
		batch, hashes = batch[n:], hashes[n:]
	}
}

func (o *aligned[K, V, A]) addTo(p *pane[K, A], batch []keyed[K, V], hashes []uint64) {
	s, fold := &o.panes.scratch, o.fold
	for i := range batch {
		s.keys[i] = batch[i].Value.Key
	}
	numbers := p.fresh.putRun(o.panes.key, hashes, s)
	rows := p.fresh.rows
	for i, number := range numbers {
		fold(&rows[number].value, batch[i].Value.Value)
	}
	if o.early {
		for i, hash := range hashes {
			kept, _ := o.touched.Put(touch[K]{batch[i].Value.Key, p.start})
			*kept = hash
		}
	}
}

func (o *aligned[K, V, A]) complete(previous, watermark Instant) {
	for start := o.firstAfter(previous); ; start += o.step {
		first := o.panes.from(start)
		if first == nil {
			break
		}
		start = max(start, o.firstAfter(first.start))
		w := Window{start, start + o.size}
		if w.End > watermark {
			break
		}
		if o.size > o.step {
			o.slider.slide(w, o.send)
			continue
		}
		totals := &first.fresh
		if len(first.saved.rows) > 0 {
			o.panes.settle(first)
			totals = &first.saved
		}
		for i := range totals.rows {
			o.send(totals.rows[i].key, w, &totals.rows[i].value, false)
		}
	}
	if o.touched.Len() > 0 {
		o.sendEarly(o.firstAfter(watermark))
	}
}

// sendEarly sends the windows that were touched, of those that start at or after open.
func (o *aligned[K, V, A]) sendEarly(open Instant) {
	type change struct {
		touch[K]
		hash uint64
	}
	changes := make([]change, 0, o.touched.Len())
	for n, t := range o.touched.Keys() {
		changes = append(changes, change{t, o.touched.Values()[n]})
	}
	o.touched.Clear()
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.pane, b.pane) })
	var unsent exchange.Table[K, Instant] // the start of each key's next window
	for _, c := range changes {
		next, added := unsent.Put(c.key)
		if added {
			*next = open
		}
		first, last := max(*next, o.firstAfter(c.pane)), c.pane.floor(o.step)
		if first <= last {
			o.slider.preview(o.Kind, c.key, c.hash, first, last, o.send)
			*next = last + o.step
		}
	}
}
