package graph_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/graph"
	"github.com/gyre/gyre/timely/timelytest"
)

func TestComponentsSurviveCrashes(t *testing.T) {
	for _, s := range timelytest.Schedules(4) {
		random, epochs := rand.New(rand.NewPCG(s.Seed, 0)), make([][]change, 6)
		for e := range epochs {
			for range 8 {
				epochs[e] = append(epochs[e], change{Key: random.Uint32N(12), Value: random.Uint32N(12), Weight: 1})
			}
			if e >= 2 {
				for _, old := range epochs[e-2][:8] {
					epochs[e] = append(epochs[e], change{Key: old.Key, Value: old.Value, Weight: -1})
				}
			}
		}
		timelytest.CheckRecovery(t, s, func(in timely.Stream[change]) timely.Stream[change] {
			return graph.SCC(graph.Directed(collection.From(in, "edges"))).Changes()
		}, epochs...)
	}
}
