package main

import (
	"context"

	"github.com/gyre/gyre/timely"
)

func init() {
	register(
		manyKeys("keys-distinct", "Distinct", func(t *Trial, keys timely.Stream[uint64]) {
			tallyRecords(t, "rows", timely.Distinct(keys))
		}),
		manyKeys("keys-count", "Count", func(t *Trial, keys timely.Stream[uint64]) {
			tallyRecords(t, "rows", timely.Count(keys))
		}),
		manyKeys("keys-sum", "Sum", func(t *Trial, keys timely.Stream[uint64]) {
			tallyRecords(t, "rows", timely.Sum(timely.Map(keys, func(k uint64) timely.Pair[uint64, float64] {
				return timely.Pair[uint64, float64]{Key: k, Value: float64(k) / 7}
			})))
		}),
	)
}

// manyKeys is a case whose keys come at random, and are too many for the cache.
func manyKeys(name, operator string, build func(t *Trial, keys timely.Stream[uint64])) Case {
	return Case{Name: name, Peer: "-", About: operator + " of 10M records with 1M keys", Run: func(ctx context.Context, t *Trial) error {
		n, keys := t.Size("records", 10_000_000, 1000), t.Size("keys", 1_000_000, 300)
		key := func(i int) uint64 { return draw(i) >> 32 * uint64(keys) >> 32 }
		t.Expect(func() Answer {
			seen, rows := make([]bool, keys), int64(0)
			for i := range n {
				if !seen[key(i)] {
					seen[key(i)] = true
					rows++
				}
			}
			return Answer{"rows": rows}
		})
		elapsed, err := t.Time(ctx, func(g *timely.Graph) { build(t, generate(g, n, key)) })
		t.Report("records_per_s", float64(n)/elapsed.Seconds())
		return err
	}}
}
