package window

import (
	"cmp"
	"slices"

	"github.com/gyre/gyre/exchange"
)

// A slider totals successive overlapping windows with two stacks. A window is cut
// at split. For the panes before it, each key has a chain of totals from one pane
// up to the split, and for those after it one running total. When a window starts
// past the split, the chains are built again. So each pane's total for a key is
// merged at most twice, and a result takes two merges more.
//
// All of this is derived from closed panes, so it is not saved.
type slider[K comparable, A any] struct {
	panes          *panes[K, A]
	split, through Instant // through is the end of the last window
	keys           exchange.Table[K, stacks[A]]
	suffixes       []suffix[A]
	scratch        []*pane[K, A]
	total          A // here so that it does not escape for each result
}

type stacks[A any] struct {
	back    A
	front   int32 // one more than an index of suffixes, or 0
	hasBack bool
}

type suffix[A any] struct {
	total A
	start Instant
	next  int32 // as stacks.front
}

// slide sends the results of a window, which must start after the last one.
func (s *slider[K, A]) slide(w Window, send sender[K, A]) {
	if s.split < w.Start {
		s.flip(w)
	} else {
		s.push(Window{s.through, w.End})
	}
	s.through = w.End
	merge := s.panes.merge
	for k, st := range s.keys.All() {
		for st.front != 0 && s.suffixes[st.front-1].start < w.Start {
			st.front = s.suffixes[st.front-1].next
		}
		switch {
		case st.front == 0 && !st.hasBack:
			s.keys.Delete(s.panes.key.Hash(k), k)
		case st.front == 0:
			send(k, w, &st.back, false)
		case !st.hasBack:
			send(k, w, &s.suffixes[st.front-1].total, false)
		default:
			var zero A
			s.total = zero
			merge(&s.total, &s.suffixes[st.front-1].total)
			merge(&s.total, &st.back)
			send(k, w, &s.total, false)
		}
	}
}

func (s *slider[K, A]) push(span Window) {
	key, merge := s.panes.key, s.panes.merge
	s.scratch = s.panes.within(s.scratch[:0], span)
	for _, p := range s.scratch {
		for _, totals := range p.parts() {
			for k, total := range totals.All() {
				st, _ := s.keys.Put(key.Hash(k), k)
				merge(&st.back, total)
				st.hasBack = true
			}
		}
	}
	clear(s.scratch)
}

func (s *slider[K, A]) flip(w Window) {
	key, merge := s.panes.key, s.panes.merge
	s.keys.Clear()
	clear(s.suffixes)
	s.split, s.suffixes = w.End, s.suffixes[:0]
	s.scratch = s.panes.within(s.scratch[:0], w)
	for _, p := range slices.Backward(s.scratch) {
		for _, totals := range p.parts() {
			for k, total := range totals.All() {
				st, _ := s.keys.Put(key.Hash(k), k)
				st.front = s.extend(st.front, p.start, total, merge)
			}
		}
	}
	clear(s.scratch)
}

// extend puts a pane's total before a chain, and returns the longer chain.
func (s *slider[K, A]) extend(chain int32, start Instant, total *A, merge func(*A, *A)) int32 {
	s.suffixes = append(s.suffixes, suffix[A]{start: start, next: chain})
	added := &s.suffixes[len(s.suffixes)-1].total
	if merge(added, total); chain != 0 {
		merge(added, &s.suffixes[chain-1].total)
	}
	return int32(len(s.suffixes))
}

// preview sends one key's early results for the windows that start from first to
// last. They all reach past last, so that is where they are cut.
func (s *slider[K, A]) preview(kind Kind, k K, hash uint64, first, last Instant, send sender[K, A]) {
	merge, kept := s.panes.merge, len(s.suffixes)
	s.scratch = s.panes.within(s.scratch[:0], Window{first, last + kind.size})
	after, _ := slices.BinarySearchFunc(s.scratch, last, func(p *pane[K, A], at Instant) int { return cmp.Compare(p.start, at) })
	var front int32
	for _, p := range slices.Backward(s.scratch[:after]) {
		for _, totals := range p.parts() {
			if total := totals.Find(hash, k); total != nil {
				front = s.extend(front, p.start, total, merge)
			}
		}
	}
	var back, zero A
	for w := (Window{first, first + kind.size}); w.Start <= last; w = (Window{w.Start + kind.step, w.End + kind.step}) {
		for ; after < len(s.scratch) && s.scratch[after].start < w.End; after++ {
			for _, totals := range s.scratch[after].parts() {
				if total := totals.Find(hash, k); total != nil {
					merge(&back, total)
				}
			}
		}
		for front != 0 && s.suffixes[front-1].start < w.Start {
			front = s.suffixes[front-1].next
		}
		s.total = zero
		if merge(&s.total, &back); front != 0 {
			merge(&s.total, &s.suffixes[front-1].total)
		}
		send(k, w, &s.total, true)
	}
	clear(s.scratch)
	clear(s.suffixes[kept:])
	s.suffixes = s.suffixes[:kept]
}
