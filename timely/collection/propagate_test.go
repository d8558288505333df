package collection_test

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

// leastReaching is the sequential answer: relax every edge until nothing improves.
func leastReaching(edges bag, seeded func(int) bool, step int) bag {
	best, out := map[int]int{}, map[int][]int{}
	var work []int
	for e, weight := range edges {
		if weight > 0 {
			if out[e[0]] = append(out[e[0]], e[1]); seeded(e[0]) {
				best[e[0]], work = e[0], append(work, e[0])
			}
		}
	}
	for slices.Sort(work); len(work) > 0; work = work[1:] {
		for _, to := range out[work[0]] {
			if had, ok := best[to]; !ok || best[work[0]]+step < had {
				best[to], work = best[work[0]]+step, append(work, to)
			}
		}
	}
	answer := bag{}
	for k, v := range best {
		answer.add(k, v, 1)
	}
	return answer
}

// propagateFrom is the engine's answer to leastReaching.
func propagateFrom(edges ints, seeded func(int) bool, step int) ints {
	seeds := collection.Map(collection.KeySet(edges), func(k int, _ collection.Unit) (int, int) { return k, k })
	return collection.Propagate(collection.Filter(seeds, func(k, _ int) bool { return seeded(k) }), edges, func(v int) int { return v + step })
}

// The graphs are large enough for piles and the bitmap, with ids that it has no bit for, hubs,
// repeated edges, and edges that are removed before they are added.
func TestPropagateAtSizeEqualsSequentialAnswer(t *testing.T) {
	const n = 6000
	for seed := range uint64(4) {
		if testing.Short() && seed != 1 {
			continue
		}
		r, step, every := rand.New(rand.NewPCG(seed, 11)), int(seed%2), []int{1, 1, 500, 2000}[seed]
		node := func() int {
			k := r.IntN(1 + r.IntN(n))
			return []int{k, k, k, -k, k << 33, k % 3}[r.IntN(6)]
		}
		var epochs [][]change
		var all []change
		for _, size := range []int{40_000, 30, 15_000, 1, 500} {
			var epoch []change
			for range size {
				c := change{node(), node(), 1}
				if len(epochs) > 0 && r.IntN(4) > 0 {
					c = all[r.IntN(len(all))]
					c.Weight = int64(min(1, r.IntN(3)))*-2 + 1
				}
				epoch = append(epoch, c)
			}
			epochs, all = append(epochs, epoch), append(all, epoch...)
		}
		seeded := func(k int) bool { return k%every == 0 }
		got := timelytest.Contents(t, timelytest.Schedule{Workers: 1 + int(seed%3), Seed: seed}, func(c ints) ints {
			return propagateFrom(c, seeded, step)
		}, epochs...)
		edges := bag{}
		for e, epoch := range epochs {
			for _, c := range epoch {
				edges.add(c.Key, c.Value, c.Weight)
			}
			if want := leastReaching(edges, seeded, step).changes(); !slices.Equal(got[e], want) {
				t.Fatalf("seed %d, epoch %d: %d values, want %d, or others", seed, e, len(got[e]), len(want))
			}
		}
	}
}

// Dense little graphs lose several edges at once, so keys plead with neighbours that are
// themselves being withdrawn, under many orders of delivery.
func TestMendingEqualsSequentialAnswer(t *testing.T) {
	schedules := 300
	if testing.Short() {
		schedules = 30
	}
	for _, s := range timelytest.Schedules(schedules) {
		r, step := rand.New(rand.NewPCG(s.Seed, 12)), int(s.Seed%2)
		n, edges, symmetric := 8+r.IntN(30), bag{}, r.IntN(2) == 0
		var epochs, wants [][]change
		seeded := func(k int) bool { return k == 0 || k == 5 }
		for e := range 14 {
			var epoch []change
			for _, c := range edges.changes() {
				if r.IntN(5) == 0 {
					epoch = append(epoch, change{c.Key, c.Value, -c.Weight})
				}
			}
			for range []int{3 * n, 2, 0, n / 2}[e%4] {
				from := r.IntN(n)
				epoch = append(epoch, change{from, (from + n + r.IntN(7) - 3) % n, 1})
			}
			for _, c := range epoch {
				edges.add(c.Key, c.Value, c.Weight)
			}
			ways := edges
			if symmetric {
				ways = edges.plus(edges.flatMap(func(from, to int, emit func(k, v int)) { emit(to, from) }), 1)
			}
			epochs, wants = append(epochs, epoch), append(wants, leastReaching(ways, seeded, step).changes())
		}
		engine := func(c ints) ints {
			if symmetric { // so that one index serves both ends
				c = collection.Symmetric(c)
			}
			return propagateFrom(c, seeded, step)
		}
		for e, got := range timelytest.Contents(t, s, engine, epochs...) {
			if !slices.Equal(got, wants[e]) {
				t.Fatalf("%v, epoch %d:\ngot  %v\nwant %v", s, e, got, wants[e])
			}
		}
	}
}

// Whichever of two ways into a long tail goes, no step is taken along the tail again.
func TestRemovalSparesKeysWithAnotherWay(t *testing.T) {
	const tail = 1000
	edges := []change{{0, 1, 1}, {0, 2, 1}, {1, 3, 1}, {2, 3, 1}}
	for k := 3; k < tail; k++ {
		edges = append(edges, change{k, k + 1, 1})
	}
	for step := range 2 {
		var steps atomic.Int64
		timelytest.Contents(t, timelytest.Schedule{Workers: 2}, func(c ints) ints {
			root := collection.Map(collection.KeySet(c), func(k int, _ collection.Unit) (int, int) { return k, 0 })
			return collection.Propagate(collection.Filter(root, func(k, _ int) bool { return k == 0 }), c, func(v int) int {
				steps.Add(1)
				return v + step
			})
		}, edges, []change{{1, 3, -1}}, []change{{1, 3, 1}}, []change{{2, 3, -1}})
		if n := steps.Load(); n < tail-3 || n > tail+20 {
			t.Errorf("with steps of %d, %d were taken along %d edges", step, n, len(edges))
		}
	}
}
