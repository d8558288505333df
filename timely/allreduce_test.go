package timely_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

func ExampleAllReduce() {
	g := timely.NewGraph()
	vectors := timely.Generate(g, "vectors", func(v *timely.Vertex, out *timely.Output[[]int]) error {
		out.Send([]int{1, v.Worker()})
		return nil
	})
	timely.Subscribe(timely.AllReduce(vectors, func(a, b int) int { return a + b }), func(_ uint64, copies [][]int) error {
		fmt.Println(copies)
		return nil
	})
	if err := timely.Run(context.Background(), g, timely.Config{Workers: 3}); err != nil {
		log.Fatal(err)
	}
	// Output: [[3 3] [3 3] [3 3]]
}

// sumEverywhere has random workers send the vectors, in a random order.
func sumEverywhere(ctx context.Context, vectors [][]float64, workers int, seed uint64) (copies [][]float64, err error) {
	g := timely.NewGraph()
	in := timely.Generate(g, "vectors", func(v *timely.Vertex, out *timely.Output[[]float64]) error {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, i := range random.Perm(len(vectors)) {
			if random.IntN(workers) == v.Worker() {
				out.Send(slices.Clone(vectors[i]))
			}
		}
		return nil
	})
	timely.Subscribe(timely.AllReduce(in, func(a, b float64) float64 { return a + b }), func(_ uint64, records [][]float64) error {
		copies = records
		return nil
	})
	err = timely.Run(ctx, g, timely.Config{Workers: workers})
	return copies, err
}

func TestAllReduceIgnoresOrderAndPlacement(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{0, 1, 1023, 1024, 1025, 5000} {
		vectors, want := make([][]float64, 7), make([]float64, length)
		for i := range vectors {
			for j := range length {
				vectors[i] = append(vectors[i], random.NormFloat64())
				want[j] += vectors[i][j]
			}
		}
		var first []float64
		for workers := 1; workers <= 5; workers++ {
			copies, err := sumEverywhere(t.Context(), vectors, workers, random.Uint64())
			if err != nil || len(copies) != workers {
				t.Fatalf("%d copies on %d workers: %v", len(copies), workers, err)
			}
			if workers == 1 {
				first = copies[0]
			}
			for _, got := range copies {
				if !slices.Equal(got, first) || !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
					t.Fatalf("a sum of %d elements on %d workers is wrong, or differs from one worker's", length, workers)
				}
			}
		}
	}
}

func TestAllReduceRefusesUnequalLengths(t *testing.T) {
	_, err := sumEverywhere(t.Context(), [][]float64{make([]float64, 3000), {}}, 3, 1)
	if err == nil || !strings.Contains(err.Error(), "vectors of 0 and 3000 elements") {
		t.Errorf("got %v", err)
	}
}

func TestAllReduceInALoopKeepsEpochsApart(t *testing.T) {
	g := timely.NewGraph()
	input, start := timely.NewInput[[]int](g, "start")
	x := loop.NewVariable(loop.New(g.Root(), "rounds").Rounds(4), start)
	x.Set(timely.AllReduce(x.Stream(), func(a, b int) int { return a + b }))
	result := timely.Collect(x.Result())
	c, err := timely.Start(t.Context(), g, timely.Config{Workers: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for epoch := range 10 {
		if err := input.Send(t.Context(), slices.Repeat([]int{epoch}, 2500)); err != nil {
			t.Fatal(err)
		}
		c.Advance()
	}
	for epoch := range 10 {
		// The first round makes three copies, and each later one triples them.
		want := slices.Repeat([]int{27 * epoch}, 2500)
		if got, err := result.At(t.Context(), uint64(epoch)); err != nil || !slices.EqualFunc(got, [][]int{want, want, want}, slices.Equal) {
			t.Errorf("epoch %d is wrong: %v", epoch, err)
		}
	}
}
