package collection_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

// A hub loses its greatest values until none is left, so what came and went behind them shows.
func TestHubsKeepChangesBehindTheirResults(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 9))
	var present []int
	insert := func() change {
		present = append(present, r.IntN(5000))
		return change{0, present[len(present)-1], 1}
	}
	remove := func(i int) change {
		value := present[i]
		present = slices.Delete(present, i, i+1)
		return change{0, value, -1}
	}
	epochs := [][]change{nil}
	for range 600 {
		epochs[0] = append(epochs[0], insert())
	}
	for len(present) > 3 {
		slices.Sort(present)
		epochs = append(epochs, []change{remove(len(present) - 1), remove(len(present) - 1), remove(len(present) - 1)})
		epochs = append(epochs, []change{insert(), remove(r.IntN(len(present)))})
	}
	top := func(c ints) ints { return collection.TopK(c, 3) }
	for name, engine := range map[string]func(ints) ints{"outside": top, "in a loop": func(c ints) ints {
		l := loop.New(c.Scope(), "late")
		return top(c.EnterAt(l, func(_, v int) int { return v % 3 })).Leave(l)
	}} {
		checkProgram(t, timelytest.Schedule{Workers: 1}, program{{
			name, func(all []ints) ints { return engine(all[0]) }, func(all []bag) bag { return all[0].first(3, true) },
		}}, epochs)
	}
}
