package window

import (
	"github.com/google/btree"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A pane is each key's total over a span in which no window starts or ends. The
// total is in two parts, so that a checkpoint writes only what is new and events
// pay nothing to keep track of that.
type pane[K comparable, A any] struct {
	start        Instant
	fresh, saved exchange.Table[K, A]
}

func (p *pane[K, A]) parts() [2]*exchange.Table[K, A] {
	return [...]*exchange.Table[K, A]{&p.fresh, &p.saved}
}

// panes is the state of tumbling and sliding windows. It is saved as a log of
// partial totals. Panes that closed after they were logged are loaded too, and are
// dropped again by the watermark.
type panes[K comparable, A any] struct {
	key     *exchange.Key[K]
	merge   func(total, part *A)
	byStart map[Instant]*pane[K, A]
	starts  *btree.BTreeG[Instant]
	spare   *pane[K, A]
	log     journal[paneRecord[K, A]]
}

type paneRecord[K, A any] struct {
	Key   K
	Start Instant
	Total A
}

func newPanes[K comparable, A any](v *timely.Vertex, key *exchange.Key[K], merge func(total, part *A)) *panes[K, A] {
	ps := &panes[K, A]{key: key, merge: merge, byStart: map[Instant]*pane[K, A]{}, starts: btree.NewOrderedG[Instant](32)}
	v.Keep("panes", scope.ByGroup, ps)
	return ps
}

// at returns the pane that has this start, adding it if need be.
func (ps *panes[K, A]) at(start Instant) *pane[K, A] {
	p := ps.byStart[start]
	if p == nil {
		if p, ps.spare = ps.spare, nil; p == nil {
			p = new(pane[K, A])
		}
		p.start, ps.byStart[start] = start, p
		ps.starts.ReplaceOrInsert(start)
	}
	return p
}

// from drops the panes before an instant, and returns the first that is left, or nil.
func (ps *panes[K, A]) from(at Instant) *pane[K, A] {
	for {
		start, found := ps.starts.Min()
		if !found {
			return nil
		}
		p := ps.byStart[start]
		if start >= at {
			return p
		}
		ps.starts.DeleteMin()
		delete(ps.byStart, start)
		p.fresh.Clear()
		p.saved.Clear()
		ps.spare = p
	}
}

// within appends the panes that start in a window, in order.
func (ps *panes[K, A]) within(dst []*pane[K, A], w Window) []*pane[K, A] {
	ps.starts.AscendRange(w.Start, w.End, func(start Instant) bool {
		dst = append(dst, ps.byStart[start])
		return true
	})
	return dst
}

// settle moves a pane's fresh totals into its saved ones.
func (ps *panes[K, A]) settle(p *pane[K, A]) {
	p.saved.Reserve(p.fresh.Len())
	for k, part := range p.fresh.All() {
		ps.include(&p.saved, ps.key.Hash(k), k, part)
	}
	p.fresh.Clear()
}

// include adds part to a key's total, and may keep its memory.
func (ps *panes[K, A]) include(totals *exchange.Table[K, A], hash uint64, k K, part *A) {
	if total, added := totals.Put(hash, k); added {
		*total = *part
	} else {
		ps.merge(total, part)
	}
}

func (ps *panes[K, A]) Save(w scope.StateWriter) error {
	live := 0
	for _, p := range ps.byStart {
		live += max(p.fresh.Len(), p.saved.Len())
	}
	whole := ps.log.begin(w, live)
	for _, p := range ps.byStart {
		written := &p.fresh
		if whole {
			ps.settle(p)
			written = &p.saved
		}
		for k, total := range written.All() {
			ps.log.add(ps.key.Hash(k), paneRecord[K, A]{k, p.start, *total})
		}
	}
	// Records share memory with the totals, which must not change before this.
	err := ps.log.commit(w)
	for _, p := range ps.byStart {
		ps.settle(p)
	}
	return err
}

func (ps *panes[K, A]) Load(group int, chunk []byte) error {
	records, err := ps.log.load(group, chunk)
	var p *pane[K, A]
	for i := range records {
		r := &records[i]
		if p == nil || p.start != r.Start {
			p = ps.at(r.Start)
		}
		ps.include(&p.saved, ps.key.Hash(r.Key), r.Key, &r.Total)
	}
	return err
}
