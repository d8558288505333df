package window_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/window"
)

// checkTable compares a collection, after each epoch and at the end, with what want
// makes of the epochs so far.
func checkTable(t *testing.T, r *rand.Rand, build func(stream) collection.Collection[string, int], want func(epochs [][]event, watermark window.Instant) []pair) {
	s := randomScript(r)
	changes := run(t, r, func(g *timely.Graph) timely.Stream[collection.Change[string, int]] {
		return build(s.stream(g)).Changes()
	})
	punctual, watermarks, _ := s.judge()
	weights := map[pair]int{}
	for epoch, watermark := range watermarks {
		for _, c := range changes[uint64(epoch)] {
			weights[pair{Key: c.Key, Value: c.Value}] += int(c.Weight)
		}
		delete(changes, uint64(epoch))
		var got []pair
		for record, weight := range weights {
			got = append(got, slices.Repeat([]pair{record}, weight)...)
		}
		sameRecords(t, fmt.Sprint("epoch ", epoch), got, want(punctual[:epoch+1], watermark))
	}
	sameRecords(t, "the end", flatten(changes), nil)
}

func pairsWhere(epochs [][]event, keep func(window.Instant) bool) (pairs []pair) {
	for _, e := range slices.Concat(epochs...) {
		if keep(e.Time) {
			pairs = append(pairs, e.Value)
		}
	}
	return pairs
}

func TestRecent(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		span := window.Instant(1 + r.IntN(40))
		checkTable(t, r, func(in stream) collection.Collection[string, int] { return window.Recent(in, time.Duration(span)) },
			func(epochs [][]event, watermark window.Instant) []pair {
				return pairsWhere(epochs, func(at window.Instant) bool { return at+span > watermark })
			})
	})
}

func TestContents(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, r *rand.Rand) {
		size := window.Instant(1 + r.IntN(30))
		step := 1 + window.Instant(r.IntN(int(size)))
		checkTable(t, r, func(in stream) collection.Collection[string, int] {
			return window.Contents(in, sliding(size, step).kind)
		},
			func(epochs [][]event, watermark window.Instant) []pair {
				start := -1000 * step
				for start+step+size <= watermark {
					start += step
				}
				return pairsWhere(epochs, func(at window.Instant) bool { return start <= at && at < start+size })
			})
	})
}

func TestTable(t *testing.T) {
	deletes := func(value int) bool { return value%3 == 0 }
	forSeeds(t, 40, func(t *testing.T, r *rand.Rand) {
		checkTable(t, r, func(in stream) collection.Collection[string, int] { return window.Table(in, deletes) },
			func(epochs [][]event, _ window.Instant) (pairs []pair) {
				latest := map[string]event{}
				for _, epoch := range epochs {
					for _, e := range sorted(epoch) {
						if old, known := latest[e.Value.Key]; !known || e.Time >= old.Time {
							latest[e.Value.Key] = e
						}
					}
				}
				for _, e := range latest {
					if !deletes(e.Value.Value) {
						pairs = append(pairs, e.Value)
					}
				}
				return pairs
			})
	})
}
