package collection_test

import (
	"fmt"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// toggler loads n cold keys, or n values of one key, and returns a function that adds or
// removes one record in an epoch of its own.
func toggler(tb testing.TB, n int, oneKey bool) func(i int) {
	g := timely.NewGraph()
	input, c := collection.NewInput[int, int](g, "records")
	keys, watched := collection.NewInput[int, int](g, "watched")
	counts := collection.Map(collection.Count(c), func(k int, n int64) (int, int) { return k, int(n) })
	all := collection.Min(c).Concat(collection.TopK(c, 3), collection.Sum(c), collection.Distinct(c), counts, collection.Semijoin(c, watched))
	probe := timely.NewProbe(all.Changes())
	run, ctx := start(tb, g, 1), tb.Context()
	records := make([]change, n)
	for i := range records {
		if records[i] = (change{i, i, 1}); oneKey {
			records[i].Key = 0
		}
	}
	must(tb, keys.Insert(ctx, 0, 0))
	must(tb, input.Send(ctx, records...))
	toggle := func(i int) {
		must(tb, input.Send(ctx, change{0, -1 - i/2%50, 1 - 2*int64(i%2)}))
		must(tb, probe.Wait(ctx, run.Advance()))
	}
	for i := range 100 {
		toggle(i)
	}
	return toggle
}

// Reading all of a large key, or letting its history grow, would allocate.
func TestUpdatesToHotKeysLeaveNothingBehind(t *testing.T) {
	for _, oneKey := range []bool{false, true} {
		toggle := toggler(t, 50_000, oneKey)
		before := heap()
		for i := range 10_000 {
			toggle(i)
		}
		if grown := heap() - before; grown > 512<<10 {
			t.Fatalf("one key %v: the heap grew by %d bytes", oneKey, grown)
		}
	}
}

// The time of an update must not depend on n.
func BenchmarkUpdate(b *testing.B) {
	for _, oneKey := range []bool{false, true} {
		for _, n := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprintf("oneKey=%v/n=%d", oneKey, n), func(b *testing.B) {
				toggle := toggler(b, n, oneKey)
				for i := 0; b.Loop(); i++ {
					toggle(i)
				}
			})
		}
	}
}
