package window

import (
	"cmp"
	"slices"
)

// A slider totals successive overlapping windows with two stacks. A window is cut
// at split. Each key has a front total, of the panes before the split, and a back
// total of those after it. The front is built from its latest pane to its earliest,
// so undoing the last steps takes out the panes that the window has left. When a
// window starts past the split, the fronts are built again. A pane's total for a key
// is thus merged twice, and a result takes constant time.
//
// All of this is derived from closed panes, so it is not saved.
type slider[K comparable, A any] struct {
	panes          *panes[K, A]
	seals          bool    // closed panes are not searched, and need no index
	split, through Instant // through is the end of the last window
	keys           dense[K, stacks[A]]
	undo           []undo[A]
	listed         []*pane[K, A]
	total          A // here so that it does not escape for each result
}

type stacks[A any] struct {
	front, back       A
	hasFront, hasBack bool
}

// An undo is a key's front as it was without a pane.
type undo[A any] struct {
	front    A
	pane     Instant
	row      int32
	hasFront bool
}

// slide sends the results of a window, which must start after the last one.
func (s *slider[K, A]) slide(w Window, send sender[K, A]) {
	if s.split < w.Start {
		s.keys.clear()
		clear(s.undo)
		s.split, s.undo = w.End, s.undo[:0]
		s.listed = s.panes.within(s.listed[:0], w)
		slices.Reverse(s.listed)
		s.include(s.prepend)
	} else {
		s.listed = s.panes.within(s.listed[:0], Window{s.through, w.End})
		s.include(s.append)
		s.evict(w.Start, 0)
	}
	s.through = w.End
	for i := range s.keys.rows {
		if r := &s.keys.rows[i]; r.value.hasFront || r.value.hasBack {
			send(r.key, w, s.sum(&r.value), false)
		}
	}
}

// include calls add with each total of the listed panes.
func (s *slider[K, A]) include(add func(row int32, pane Instant, total *A)) {
	for _, p := range s.listed {
		for _, part := range p.parts() {
			match(&s.keys, s.panes.key, part.rows, func(rows []row[K, A], numbers []int32) {
				for i, number := range numbers {
					add(number, p.start, &rows[i].value)
				}
			}, &s.panes.scratch)
		}
		if s.seals {
			s.panes.seal(p)
		}
	}
	clear(s.listed)
}

func (s *slider[K, A]) prepend(row int32, pane Instant, total *A) {
	st := &s.keys.rows[row].value
	s.undo = append(s.undo, undo[A]{st.front, pane, row, st.hasFront})
	if st.hasFront { // the old front must keep its memory to itself
		var zero A
		st.front = zero
		s.panes.merge(&st.front, &s.undo[len(s.undo)-1].front)
	}
	s.panes.merge(&st.front, total)
	st.hasFront = true
}

func (s *slider[K, A]) append(row int32, _ Instant, total *A) {
	st := &s.keys.rows[row].value
	s.panes.merge(&st.back, total)
	st.hasBack = true
}

// evict takes the panes before an instant out of the fronts, keeping at least some undos.
func (s *slider[K, A]) evict(before Instant, keep int) {
	n := len(s.undo)
	for ; n > keep && s.undo[n-1].pane < before; n-- {
		u := &s.undo[n-1]
		st := &s.keys.rows[u.row].value
		st.front, st.hasFront = u.front, u.hasFront
	}
	clear(s.undo[n:])
	s.undo = s.undo[:n]
}

func (s *slider[K, A]) sum(st *stacks[A]) *A {
	switch {
	case !st.hasBack:
		return &st.front
	case !st.hasFront:
		return &st.back
	}
	var zero A
	s.total = zero
	s.panes.merge(&s.total, &st.front)
	s.panes.merge(&s.total, &st.back)
	return &s.total
}

// preview sends one key's early results for the windows that start from first to
// last. They all reach past last, so that is where they are cut.
func (s *slider[K, A]) preview(kind Kind, k K, hash uint64, first, last Instant, send sender[K, A]) {
	borrowed, undos := len(s.keys.rows), len(s.undo)
	s.keys.rows = append(s.keys.rows, row[K, stacks[A]]{})
	include := func(p *pane[K, A], add func(int32, Instant, *A)) {
		for _, part := range p.parts() {
			if total := part.find(s.panes.key, hash, k); total != nil {
				add(int32(borrowed), p.start, total)
			}
		}
	}
	s.listed = s.panes.within(s.listed[:0], Window{first, last + kind.size})
	next, _ := slices.BinarySearchFunc(s.listed, last, func(p *pane[K, A], at Instant) int { return cmp.Compare(p.start, at) })
	for _, p := range slices.Backward(s.listed[:next]) {
		include(p, s.prepend)
	}
	for start := first; start <= last; start += kind.step {
		for ; next < len(s.listed) && s.listed[next].start < start+kind.size; next++ {
			include(s.listed[next], s.append)
		}
		s.evict(start, undos)
		send(k, Window{start, start + kind.size}, s.sum(&s.keys.rows[borrowed].value), true)
	}
	clear(s.listed)
	s.keys.rows = slices.Delete(s.keys.rows, borrowed, borrowed+1)
}
