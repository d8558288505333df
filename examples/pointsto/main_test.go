package main

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/timely/timelytest"
)

func Example() {
	main()
	// Output:
	// a = &x; b = &y; p = &a; c = *p: a->x b->y c->x p->a
	// add *p = b: a->x a->y b->y c->x c->y p->a
	// remove a = &x: a->y b->y c->y p->a
}

// interpret runs the statements on sets of pointers until no set grows.
func interpret(statements []edit) map[[2]string]int64 {
	facts := map[[2]string]int64{}
	targets := func(p string) (all []string) {
		for fact := range facts {
			if fact[0] == p {
				all = append(all, fact[1])
			}
		}
		return all
	}
	assign := func(p, q string) {
		for _, x := range targets(q) {
			facts[[2]string{p, x}] = 1
		}
	}
	for known := -1; known < len(facts); {
		known = len(facts)
		for _, s := range statements {
			switch p, q := s.Key.P, s.Key.Q; s.Value {
			case Address:
				facts[[2]string{p, q}] = 1
			case Assign:
				assign(p, q)
			case Load:
				for _, x := range targets(q) {
					assign(p, x)
				}
			case Store:
				for _, x := range targets(p) {
					assign(x, q)
				}
			}
		}
	}
	return facts
}

func TestEditedProgramsEqualAnInterpreter(t *testing.T) {
	for _, s := range timelytest.Schedules(12) {
		r := rand.New(rand.NewPCG(s.Seed, 1))
		variable := func() string { return string('a' + r.Int32N(10)) }
		var statements []edit
		var epochs [][]edit
		var want []map[[2]string]int64
		for range 40 { // the program grows to 16 statements, and then each replaces the oldest
			statements = append(statements, edit{Key: Statement{variable(), variable()}, Value: Kind(r.IntN(4)), Weight: 1})
			edits := slices.Clone(statements[len(statements)-1:])
			if oldest := statements[0]; len(statements) > 16 {
				oldest.Weight = -1
				edits, statements = append(edits, oldest), statements[1:]
			}
			epochs, want = append(epochs, edits), append(want, interpret(statements))
		}
		for e, facts := range timelytest.Contents(t, s, pointsTo, epochs...) {
			got := map[[2]string]int64{}
			for _, fact := range facts {
				got[[2]string{fact.Key, fact.Value}] = fact.Weight
			}
			if !maps.Equal(got, want[e]) {
				t.Fatalf("%v, epoch %d:\ngot  %v\nwant %v", s, e, got, want[e])
			}
		}
	}
}
