package collection

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

func checkSort[K comparable](t *testing.T, key func(int) K) {
	t.Helper()
	hashing, err := exchange.NewKey[K]()
	if err != nil {
		t.Fatal(err)
	}
	is := identity[K]{Key: hashing, word: arena.IsWord[K]()}
	r, w := rand.New(rand.NewPCG(1, 2)), newWorkspace(poolOf[workspace[K, int]]())
	// Each sort is sized by the one before, so few keys are followed by many.
	for _, keys := range []int{1, 20_000, 3, 700} {
		all, want := make([]record[K, int], 1+r.IntN(3*keys)+keys), map[K][]int{}
		for i := range all {
			all[i] = record[K, int]{i, key(r.IntN(keys))}
			want[all[i].key] = append(want[all[i].key], i)
		}
		w.sort(is, slices.Collect(slices.Chunk(all, 300)), nil)
		got := map[K][]int{}
		for i, k := range w.keys {
			if got[k] = w.values[w.spans[i].from:w.spans[i].to]; w.hashes[i] != is.Hash(k) {
				t.Fatalf("%v has the wrong hash", k)
			}
		}
		if len(w.keys) != len(want) || !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%d keys of %T: got %d groups, want %d, or others", keys, key(0), len(w.keys), len(want))
		}
	}
}

func TestSortGroupsByKey(t *testing.T) {
	checkSort(t, func(n int) int8 { return int8(n) })
	checkSort(t, func(n int) int64 { return int64(-n) << 40 })
	checkSort(t, func(n int) [2]uint32 { return [2]uint32{uint32(n % 100), uint32(n / 100)} })
	checkSort(t, func(n int) [3]int { return [3]int{1, n} })
}
