// Package schedule runs actors one at a time, in an order that a seed decides.
package schedule

import (
	"math/rand/v2"
	"slices"
	"sync"
)

// An Actor is something that takes steps.
type Actor struct {
	Ready func() bool // is called with World held
	Act   func()
	Gone  bool // set by either of those, to leave the schedule

	weight int // redrawn now and then, so that some fall far behind
}

// A Schedule is a set of actors, and the seed's choices among them.
type Schedule struct {
	Turn   sync.Mutex // held for a step; guards Random
	Random *rand.Rand
	actors []*Actor
	steps  int

	World sync.Mutex // guards what follows, and whatever an actor's Ready reads
	Model any        // what the actors share, made by the first of their owners
	fresh []*Actor
}

// New returns a schedule with no actors.
func New(seed uint64) *Schedule { return &Schedule{Random: rand.New(rand.NewPCG(seed, 0))} }

// AddLocked adds an actor from the next step on. It needs World.
func (s *Schedule) AddLocked(a *Actor) { a.weight, s.fresh = 1, append(s.fresh, a) }

// Step has one ready actor act, and reports whether there was any.
func (s *Schedule) Step() bool {
	s.Turn.Lock()
	defer s.Turn.Unlock()
	chosen := s.choose()
	if chosen != nil {
		chosen.Act()
	}
	return chosen != nil
}

func (s *Schedule) choose() (chosen *Actor) {
	s.World.Lock()
	defer s.World.Unlock()
	s.actors = append(slices.DeleteFunc(s.actors, func(a *Actor) bool { return a.Gone }), s.fresh...)
	s.fresh = nil
	if s.steps++; s.steps%(50*max(1, len(s.actors))) == 1 {
		for _, a := range s.actors {
			a.weight = 1 << (2 * s.Random.IntN(4))
		}
	}
	total := 0
	for _, a := range s.actors {
		if a.Ready() {
			if total += a.weight; s.Random.IntN(total) < a.weight {
				chosen = a
			}
		}
	}
	return chosen
}
