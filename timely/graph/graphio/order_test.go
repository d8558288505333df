package graphio_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/timely/graph/graphio"
)

func checkOrder[N graphio.ID](t *testing.T, draw func() N) {
	t.Helper()
	for _, n := range []int{0, 1, 15, 200, 5000} {
		ids, want := make([]N, n), make([]uint32, n)
		for i := range ids {
			ids[i], want[i] = draw(), uint32(i)
		}
		slices.SortStableFunc(want, func(a, b uint32) int { return cmp.Compare(ids[a], ids[b]) })
		if !slices.Equal(graphio.Order(ids), want) {
			t.Errorf("%d ids of %T are out of order", n, ids)
		}
	}
}

func TestOrderIsAStableSort(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	checkOrder(t, func() uint32 { return r.Uint32N(300) })
	checkOrder(t, func() uint64 { return r.Uint64() >> r.IntN(64) })
	checkOrder(t, func() uint64 { return r.Uint64() & 0x8000_0100_0000_0001 })
	checkOrder(t, func() graphio.Name {
		return graphio.Name(strings.Repeat("x", 150*r.IntN(3)) + strings.Repeat("\x00", r.IntN(10)) + "ab\xff"[r.IntN(4):])
	})
}
