package collection

import (
	"math"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// A term is the sum of a key's weights up to an iteration in which it changes. The latest lies
// beside the key and leads to the earlier ones, so a first epoch never reads those.
type term struct {
	sum       int64
	iteration uint32
	earlier   uint32
}

// sums is the sum of each key's weights, by iteration of at most one loop.
type sums[K comparable] struct {
	dictionary[K, term]
	groups [exchange.Groups]earlierTerms
	terms  arena.Of[term]
	logs   *[exchange.Groups]changeLog[addend[K]] // nil until a checkpoint has them
}

// earlierTerms is a group's terms that are not their key's latest.
type earlierTerms struct {
	terms []term // the first is the zero term, which ends every list
	free  uint32 // the first of a list

	live    int // counting the latest too
	checked int // live, at the last look for runaway keys
}

// An addend is a change to a sum, as it is saved.
type addend[K any] struct {
	Key       K
	Iteration uint32
	Weight    int64
}

// A rise is what a key's sum does in one iteration.
type rise struct{ from, to int64 }

// never is later than every iteration.
const never = math.MaxUint32

func (s *sums[K]) open(v *timely.Vertex, keys identity[K]) {
	s.dictionary.open(v, keys)
	s.terms = arraysOf[term](v)
}

// add changes a key's sum from an iteration on. It returns what the sum did there before, and the
// next iteration in which it changes.
func (s *sums[K]) add(group int, id number, at uint32, change int64) (old rise, next uint32) {
	g := &s.groups[group]
	if g.free == 0 && len(g.terms) == cap(g.terms) {
		s.grow(group)
	}
	it, next := &s.items[group][id], uint32(never)
	if s.logs != nil && change != 0 {
		s.logs[group].add(g.live, addend[K]{it.Key, at, change})
	}
	var later *term
	t := &it.Payload
	for ; t.iteration > at; later, t = t, &g.terms[t.earlier] {
		next, t.sum = t.iteration, plus(t.sum, change)
	}
	if old = (rise{t.sum, t.sum}); t.iteration == at {
		old.from = g.terms[t.earlier].sum
	}
	switch sum := plus(t.sum, change); {
	case change == 0:
	case old.from == old.to:
		if g.live++; later != nil {
			later.earlier = g.put(term{sum, at, later.earlier})
		} else {
			*t = term{sum, at, g.put(*t)}
		}
	case sum != old.from:
		t.sum = sum
	case later != nil:
		later.earlier = g.remove(later.earlier).earlier
	default:
		*t = g.remove(t.earlier)
	}
	return old, next
}

// put returns where it stores a term, for which there must be room.
func (g *earlierTerms) put(t term) (at uint32) {
	switch at = g.free; {
	case t == term{}:
		return 0
	case at == 0:
		g.terms = append(g.terms, t)
		return uint32(len(g.terms) - 1)
	}
	g.free, g.terms[at] = g.terms[at].earlier, t
	return at
}

// remove returns a term and frees its place, since its key has one fewer.
func (g *earlierTerms) remove(at uint32) term {
	t := g.terms[at]
	if g.live--; at != 0 {
		g.terms[at].earlier, g.free = g.free, at
	}
	return t
}

// grow is as dictionary.grow.
func (s *sums[K]) grow(group int) {
	g, usual := &s.groups[group], len(s.groups[max(group-1, 0)].terms)
	n := len(g.terms)
	if n >= math.MaxInt32/2 {
		scope.Fail(errTooLarge)
	}
	if g.terms = s.terms.Move(g.terms, max(n+n/4+2, usual+usual/16)); n == 0 {
		g.terms = append(g.terms, term{})
	}
}

// addends returns all that a group's sums are made of, each key's from the earliest.
func (s *sums[K]) addends(group int) []addend[K] {
	g := &s.groups[group]
	all := make([]addend[K], 0, g.live)
	for _, it := range s.items[group] {
		for t := it.Payload; t != (term{}); t = g.terms[t.earlier] {
			all = append(all, addend[K]{it.Key, t.iteration, minus(t.sum, g.terms[t.earlier].sum)})
		}
	}
	slices.Reverse(all)
	return all
}

// replay adds changes that need no logging.
func (s *sums[K]) replay(group int, addends []addend[K]) {
	logs := s.logs
	s.logs = nil
	for _, a := range addends {
		s.add(group, s.intern(s.Hash(a.Key), a.Key), a.Iteration, a.Weight)
	}
	s.logs = logs
}

// tidy makes a group afresh once most of its memory is idle. Key numbers do not survive it.
func (s *sums[K]) tidy(group int) {
	if g := &s.groups[group]; len(s.items[group])+len(g.terms) > 4*g.live+32 {
		addends := s.addends(group)
		s.shrink(group, 0)
		s.terms.Free(g.terms)
		*g = earlierTerms{}
		s.replay(group, addends)
	}
}

func (s *sums[K]) bytes() int {
	n := s.dictionary.bytes()
	for group := range s.groups {
		n += held(s.groups[group].terms)
	}
	return n
}

// Save implements scope.State.
func (s *sums[K]) Save(to scope.StateWriter) error {
	for group := range s.groups {
		if s.slots[group] == nil {
			continue
		}
		if err := logOf(&s.logs, group).save(to, group, func() []addend[K] { return s.addends(group) }); err != nil {
			return err
		}
	}
	return nil
}

// Load implements scope.State.
func (s *sums[K]) Load(group int, chunk []byte) error {
	saved, err := logOf(&s.logs, group).load(chunk)
	s.replay(group, saved)
	return err
}
