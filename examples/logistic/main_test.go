package main

import (
	"math"
	"slices"
	"testing"

	"github.com/gyre/gyre/timely"
)

func within(a, b []float64, tolerance float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) < tolerance })
}

func TestLearnsWhatSequentialDescentDoes(t *testing.T) {
	var data []example
	for i := range examples {
		data = append(data, sample(i))
	}
	want := make([]float64, len(truth))
	for range rounds {
		before := slices.Clone(want)
		for _, e := range data {
			miss := predict(before, e.Features) - e.Label
			for i, x := range e.Features {
				want[i] -= rate * miss * x / examples
			}
		}
	}
	for _, workers := range []int{1, 3} {
		got, err := train(t.Context(), timely.Config{Workers: workers})
		if err != nil || !within(got, want, 1e-9) || !within(got, truth, 0.1) {
			t.Errorf("%d workers learnt %v, want %v, near %v: %v", workers, got, want, truth, err)
		}
	}
}
