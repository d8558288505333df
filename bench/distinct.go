package main

import (
	"context"

	"github.com/gyre/gyre/timely"
)

// To add a case, copy this file and change its names and dataflow.
func init() {
	register(Case{Name: "distinct", Peer: "-", About: "drop the repeats from 50M numbers", Run: distinct})
}

func distinct(ctx context.Context, t *Trial) error {
	n := t.Size("records", 50_000_000, 1000)
	t.Expect(func() Answer { return Answer{"rows": int64(min(n, 100_000))} })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		numbers := generate(g, n, func(i int) int { return i % 100_000 })
		tallyRecords(t, "rows", timely.Distinct(numbers))
	})
	t.Report("records_per_s", float64(n)/elapsed.Seconds())
	return err
}
