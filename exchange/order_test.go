package exchange_test

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
)

func ExampleNewOrder() {
	type score struct {
		Name   string
		Points int
	}
	order, err := exchange.NewOrder[score]()
	if err != nil {
		panic(err)
	}
	scores := []score{{"bo", 1}, {"al", 10}, {"al", 9}}
	slices.SortFunc(scores, order)
	fmt.Println(scores)
	// Output: [{al 9} {al 10} {bo 1}]
}

func checkPairs[T any](t *testing.T, values []T, want func(i, j int) int) {
	t.Helper()
	order, err := exchange.NewOrder[T]()
	if err != nil {
		t.Fatal(err)
	}
	for i, a := range values {
		for j, b := range values {
			var got int
			if allocs := testing.AllocsPerRun(10, func() { got = order(a, b) }); got != want(i, j) || allocs != 0 {
				t.Errorf("%T: order(%v, %v) = %d with %v allocations, want %d", a, a, b, got, allocs, want(i, j))
			}
		}
	}
}

// checkAscending checks the values alone, and in every pair as the fields of a struct.
func checkAscending[T any](t *testing.T, values ...T) {
	t.Helper()
	checkPairs(t, values, cmp.Compare[int])
	var pairs []struct{ a, b T }
	for _, a := range values {
		for _, b := range values {
			pairs = append(pairs, struct{ a, b T }{a, b})
		}
	}
	checkPairs(t, pairs, cmp.Compare[int])
}

func TestOrder(t *testing.T) {
	now := time.Now()
	checkAscending(t, false, true)
	checkAscending[int8](t, -128, -1, 0, 127)
	checkAscending[int16](t, -300, 1, 256)
	checkAscending[int32](t, math.MinInt32, 1, 256)
	checkAscending[time.Duration](t, math.MinInt64, -1, 1, 1<<40)
	checkAscending[uint32](t, 1, 256, math.MaxUint32)
	checkAscending[uint64](t, 1, 256, math.MaxUint64)
	checkAscending(t, math.NaN(), math.Inf(-1), -2, -1, 0, 1)
	checkAscending(t, float32(math.NaN()), -2, -1, 1)
	checkAscending(t, -1+5i, 1i, 2i)
	checkAscending(t, "", "a", "ab", "b", "\xff")
	checkAscending(t, time.Time{}, now.In(time.FixedZone("", 36000)), now.Add(1), now.Add(time.Second))
	checkAscending(t, netip.Addr{}, netip.MustParseAddr("9.0.0.2"), netip.MustParseAddr("10.0.0.1"), netip.IPv6Loopback())
	checkAscending(t, nil, []int{-1, 5}, []int{0}, []int{0, 0})
	checkAscending(t, nil, new(-1), new(1))

	equal := func(int, int) int { return 0 }
	checkPairs(t, []float64{0, math.Copysign(0, -1)}, equal)
	checkPairs(t, []time.Time{now, now.UTC()}, equal)
	checkPairs(t, [][]int{nil, {}}, equal)
}

func TestOrderRefusals(t *testing.T) {
	type list struct{ Next *list }
	checkRefusals(t, map[string]error{
		"field M (map[int]int) is a map": errorOf(exchange.NewOrder[struct{ M map[int]int }]()),
		"is an interface":                errorOf(exchange.NewOrder[[]any]()),
		"it is recursive":                errorOf(exchange.NewOrder[list]()),
		"do not sort by its value":       errorOf(exchange.NewOrder[*big.Int]()),
	})
}

var orderSink int

func BenchmarkOrder(b *testing.B) {
	type label struct {
		distance int32
		from     uint64
	}
	order, _ := exchange.NewOrder[label]()
	for i := range b.N {
		orderSink += order(label{1, uint64(i)}, label{1, 7})
	}
}
