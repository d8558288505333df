package exact_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely/exact"
)

func ExampleSum() {
	var sum exact.Sum
	sum.Add(1e100)
	sum.Add(0.1)
	sum.Add(math.Inf(1))
	fmt.Println(sum.Float64())
	sum.AddTimes(math.Inf(1), -1)
	sum.AddTimes(1e100, -1)
	fmt.Println(sum.Float64())
	// Output:
	// +Inf
	// 0.1
}

// spread draws numbers whose biased exponents lie in [low, low+width).
func spread(r *rand.Rand, low, width int) float64 {
	exponent := min(low+r.IntN(width), 0x7fe)
	mantissa := r.Uint64() >> 12
	switch r.IntN(4) {
	case 0:
		mantissa &= math.MaxUint64 << r.IntN(53) // few bits make ties
	case 1:
		mantissa = 1<<52 - 1
	}
	return math.Float64frombits(r.Uint64()&(1<<63) | uint64(exponent)<<52 | mantissa)
}

func check(t *testing.T, sum *exact.Sum, want *big.Rat) {
	t.Helper()
	x, _ := want.Float64()
	if got := sum.Float64(); math.Float64bits(got) != math.Float64bits(x) || sum.IsZero() != (want.Sign() == 0) {
		t.Fatalf("sum is %x (zero: %v), want %x", got, sum.IsZero(), x)
	}
}

func TestAgreesWithRationals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		low := []int{0, 990, 1990, r.IntN(2047)}[r.IntN(4)]
		width := []int{1, 3, 60, 150, 300, 2047}[r.IntN(6)]
		type term struct {
			x float64
			n int64
		}
		var (
			terms []term
			parts [2]exact.Sum
			wants [2]big.Rat
		)
		apply := func(i int, x float64, n int64) {
			if n == 1 {
				parts[i].Add(x)
			} else {
				parts[i].AddTimes(x, n)
			}
			product := new(big.Rat).SetFloat64(x)
			wants[i].Add(&wants[i], product.Mul(product, big.NewRat(n, 1)))
			check(t, &parts[i], &wants[i])
		}
		for range 1 + r.IntN(16) {
			x, n := spread(r, low, width), []int64{1, 1, 1, 1, -1, 0, 3, int64(r.Uint64()) | 1}[r.IntN(8)]
			terms = append(terms, term{x, n})
			apply(r.IntN(2), x, n)
		}
		parts[0].Merge(&parts[1])
		check(t, &parts[0], wants[0].Add(&wants[0], &wants[1]))
		kept := parts[0]
		keptWant := new(big.Rat).Set(&wants[0])
		for _, i := range r.Perm(len(terms)) {
			apply(0, terms[i].x, -terms[i].n)
		}
		check(t, &parts[0], new(big.Rat))
		check(t, &parts[1], &wants[1])
		check(t, &kept, keptWant)
	}
}

func TestGrowsPastItsWindow(t *testing.T) {
	for _, x := range []float64{1, -1, math.Pi, -5e-324, math.MaxFloat64} {
		var sum exact.Sum
		sum.Add(x)
		want := new(big.Rat).SetFloat64(x)
		for range 300 {
			sum.Merge(&sum)
			sum.Add(x)
			want.Add(want, want).Add(want, new(big.Rat).SetFloat64(x))
			check(t, &sum, want)
		}
	}
	// These terms lie at the top of the window that 1 has placed.
	var sum exact.Sum
	sum.Add(1)
	sum.Add(0x1p-90)
	for range 5000 {
		sum.Add(0x1.fp95)
	}
	sum.AddTimes(0x1.fp95, -5000)
	sum.Add(-1)
	check(t, &sum, new(big.Rat).SetFloat64(0x1p-90))
}

func TestEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, c := range []struct {
		add, remove []float64
		want        float64
	}{
		{nil, nil, 0},
		{[]float64{math.Copysign(0, -1)}, nil, 0},
		{[]float64{1, 0x1p-53}, nil, 1},
		{[]float64{1, 0x1p-53, 0x1p-90}, nil, 1 + 0x1p-52},
		{[]float64{1, 0x1p-53, 5e-324}, nil, 1 + 0x1p-52},
		{[]float64{1 + 0x1p-52, 0x1p-53}, nil, 1 + 0x1p-51},
		{[]float64{math.MaxFloat64, 0x1p970}, nil, inf},
		{[]float64{math.MaxFloat64, 0x1p969}, nil, math.MaxFloat64},
		{[]float64{math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64}, nil, math.MaxFloat64},
		{[]float64{math.MaxFloat64, inf, inf}, []float64{inf}, inf},
		{[]float64{inf, -inf}, nil, nan},
		{[]float64{inf, -inf}, []float64{inf}, -inf},
		{nil, []float64{inf}, -inf},
		{[]float64{2, nan}, nil, nan},
		{[]float64{2, nan, -inf, 3}, []float64{-inf, nan}, 5},
	} {
		var added, sum exact.Sum
		for _, x := range c.add {
			added.Add(x)
		}
		for _, x := range c.remove {
			sum.AddTimes(x, -1)
		}
		sum.Merge(&added)
		if got := sum.Float64(); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%v less %v is %v, want %v", c.add, c.remove, got, c.want)
		}
	}
	var sum exact.Sum
	sum.AddTimes(-3, math.MinInt64)
	check(t, &sum, new(big.Rat).SetFloat64(0x3p63))
}

func TestNearTermsDoNotAllocate(t *testing.T) {
	if size := unsafe.Sizeof(exact.Sum{}); size > 48 {
		t.Errorf("a Sum takes %d bytes", size)
	}
	source := new(rand.PCG)
	r := rand.New(source)
	for low := 1; low < 1900; low += 7 {
		// The runs are alike, so that their mean hides only what the runtime allocates meanwhile.
		if allocs := testing.AllocsPerRun(10, func() {
			source.Seed(3, uint64(low))
			var sum exact.Sum
			sum.Add(spread(r, low+64, 1))
			for range 500 {
				sum.Add(spread(r, low, 129))
				sum.AddTimes(spread(r, low, 129), -1)
			}
		}); allocs != 0 {
			t.Fatalf("%v allocations for exponents from %d", allocs, low)
		}
	}
}

func TestTravels(t *testing.T) {
	codec := exchange.CodecFor[exact.Sum]()
	sums := make([]exact.Sum, 1)
	for _, x := range []float64{1e300, math.NaN(), 1e-300} {
		sums[0].Add(x)
	}
	wire, err := codec.Append(nil, sums)
	if err != nil {
		t.Fatal(err)
	}
	if sums, _, err = codec.Decode(nil, wire); err != nil {
		t.Fatal(err)
	}
	sums[0].Add(-1e300)
	sums[0].AddTimes(math.NaN(), -1)
	check(t, &sums[0], new(big.Rat).SetFloat64(1e-300))
}

func BenchmarkSum(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	var near, wide [4096]float64
	var sums [4096]exact.Sum
	for i := range near {
		near[i], wide[i] = r.NormFloat64()*1000, spread(r, 0, 2047)
		sums[i].Add(near[i])
	}
	run := func(name string, step func(sum *exact.Sum, i int)) {
		b.Run(name, func(b *testing.B) {
			var sum exact.Sum
			for i := range b.N {
				step(&sum, i&4095)
			}
		})
	}
	run("Add", func(sum *exact.Sum, i int) { sum.Add(near[i]) })
	run("AddWide", func(sum *exact.Sum, i int) { sum.Add(wide[i]) })
	run("AddTimes", func(sum *exact.Sum, i int) { sum.AddTimes(near[i], -3) })
	run("Merge", func(sum *exact.Sum, i int) { sum.Merge(&sums[i]) })
	run("Float64", func(_ *exact.Sum, i int) { near[i] = sums[i].Float64() })
}
