package collection_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

// countsByRound gives what Count and Distinct make of each key in each round, where a record
// enters in the round that is its value. The result's key holds the round.
func countsByRound(rounds int) func(ints) ints {
	return func(c ints) ints {
		var all []ints
		for round := range rounds {
			last := collection.Repeat(c, round+1, func(l *loop.Context, _ ints) ints {
				keys := collection.Map(c.EnterAt(l, func(_, v int) int { return v }), func(k, _ int) (int, collection.Unit) { return k, collection.Unit{} })
				counts := collection.Map(collection.Count(keys), func(k int, n int64) (int, int) { return k, int(n) })
				return counts.Concat(collection.Map(collection.Distinct(keys), func(k int, _ collection.Unit) (int, int) { return k, 0 }))
			})
			all = append(all, collection.Map(last, func(k, v int) (int, int) { return k*rounds + round, v }))
		}
		return all[0].Concat(all[1:]...)
	}
}

// Later epochs change early rounds and cancel whole ones, singly and in bulk.
func TestCountAndDistinctInALoopEqualSequentialAnswers(t *testing.T) {
	const rounds = 5
	for seed, keys := range []int{2, 30, 8000} {
		if testing.Short() && keys > 100 {
			continue
		}
		r := rand.New(rand.NewPCG(uint64(seed), 5))
		var epochs [][]change
		var wants [][]change
		input := bag{}
		for e := range 12 {
			var epoch []change
			for range []int{6 * keys, 1, 3, 0}[e%4] {
				epoch = append(epoch, change{r.IntN(keys), r.IntN(rounds), []int64{1, 1, -1, -2, 1 << 40}[r.IntN(5)]})
			}
			for _, c := range input.changes() {
				if e%4 == 3 && r.IntN(10) > 0 {
					epoch = append(epoch, change{c.Key, c.Value, -c.Weight})
				}
			}
			for _, c := range epoch {
				input.add(c.Key, c.Value, c.Weight)
			}
			want := bag{}
			for k := range keys {
				var sum int64
				for round := range rounds {
					if sum += input[[2]int{k, round}]; sum != 0 {
						want.add(k*rounds+round, int(sum), 1)
					}
					if sum > 0 {
						want.add(k*rounds+round, 0, 1)
					}
				}
			}
			epochs, wants = append(epochs, epoch), append(wants, want.changes())
		}
		for e, got := range timelytest.Contents(t, timelytest.Schedule{Workers: 1 + seed%2}, countsByRound(rounds), epochs...) {
			if !slices.Equal(got, wants[e]) {
				t.Fatalf("%d keys, epoch %d: got %d records, want %d, or others", keys, e, len(got), len(wants[e]))
			}
		}
	}
}

// In each round one more copy of a record enters.
func TestOnlyAChangingResultCountsAsRunaway(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds with the race detector")
	}
	const rounds = 20_000
	records := make([]change, rounds)
	for v := range records {
		records[v] = change{7, v, 1}
	}
	repeat := func(body func(ints) ints) func(ints) ints {
		return func(c ints) ints {
			return collection.Repeat(c, rounds, func(l *loop.Context, _ ints) ints {
				return body(collection.Map(c.EnterAt(l, func(_, v int) int { return v }), func(k, _ int) (int, int) { return k, 0 }))
			})
		}
	}
	got := timelytest.Contents(t, timelytest.Schedule{Workers: 1}, repeat(collection.Distinct), records)
	expect(t, got[0], []change{{7, 0, 1}})
	expectFailure(t, "does not settle", repeat(func(c ints) ints {
		return collection.Map(collection.Count(c), func(k int, n int64) (int, int) { return k, int(n) })
	}), records...)
}
