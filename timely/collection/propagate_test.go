package collection_test

import (
	"math/rand/v2"
	"slices"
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
			seeds := collection.Map(collection.KeySet(c), func(k int, _ collection.Unit) (int, int) { return k, k })
			return collection.Propagate(collection.Filter(seeds, func(k, _ int) bool { return seeded(k) }), c, func(v int) int { return v + step })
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
