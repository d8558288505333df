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
	fresh, saved dense[K, A]
	sealed       bool // it is closed, has no index, and may repeat a key
}

func (p *pane[K, A]) parts() [2]*dense[K, A] { return [...]*dense[K, A]{&p.fresh, &p.saved} }

// panes is the state of tumbling and sliding windows. It is saved as a log of
// partial totals. Panes that closed after they were logged are loaded too, and are
// dropped again by the watermark.
type panes[K comparable, A any] struct {
	key     *exchange.Key[K]
	merge   func(total, part *A)
	byStart map[Instant]*pane[K, A]
	starts  *btree.BTreeG[Instant]
	spare   pane[K, A] // memory for the next
	scratch scratch[K]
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
	v.ReportSize(func() (bytes int) {
		for _, p := range ps.byStart {
			bytes += p.fresh.bytes() + p.saved.bytes()
		}
		return bytes
	})
	return ps
}

// at returns the pane that has this start, adding it if need be.
func (ps *panes[K, A]) at(start Instant) *pane[K, A] {
	p := ps.byStart[start]
	if p == nil {
		p = &pane[K, A]{start: start}
		p.fresh, p.saved, ps.spare = ps.spare.fresh, ps.spare.saved, pane[K, A]{}
		ps.byStart[start] = p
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
		ps.seal(p)
		for i, part := range p.parts() {
			part.clear()
			ps.spare.parts()[i].rows = part.rows
		}
	}
}

// seal frees the index of a pane that is closed, for the next to use.
func (ps *panes[K, A]) seal(p *pane[K, A]) {
	if p.sealed {
		return
	}
	p.sealed = true
	for i, part := range p.parts() {
		if len(part.rows) > 0 {
			part.index = part.index.emptied(len(part.rows))
		}
		ps.spare.parts()[i].index, part.index = part.index, nil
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
	switch {
	case len(p.saved.rows) == 0:
		p.fresh, p.saved = p.saved, p.fresh
		return
	case p.sealed:
		p.saved.rows = append(p.saved.rows, p.fresh.rows...)
	default:
		match(&p.saved, ps.key, p.fresh.rows, func(rows []row[K, A], numbers []int32) {
			for i, number := range numbers {
				ps.merge(&p.saved.rows[number].value, &rows[i].value)
			}
		}, &ps.scratch)
	}
	p.fresh.clear()
}

func (ps *panes[K, A]) Save(w scope.StateWriter) error {
	live := 0
	for _, p := range ps.byStart {
		live += max(len(p.fresh.rows), len(p.saved.rows))
	}
	whole := ps.log.begin(w, live)
	for _, p := range ps.byStart {
		written := &p.fresh
		if whole {
			ps.settle(p)
			written = &p.saved
		}
		for i := range written.rows {
			r := &written.rows[i]
			ps.log.add(ps.key.Hash(r.key), paneRecord[K, A]{r.key, p.start, r.value})
		}
	}
	err := ps.log.commit(w)
	for _, p := range ps.byStart {
		if len(p.fresh.rows) > 0 {
			ps.settle(p)
		}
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
		number := p.saved.put(ps.key, ps.key.Hash(r.Key), r.Key)
		ps.merge(&p.saved.rows[number].value, &r.Total)
	}
	return err
}
