package loop_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

// show runs a dataflow on some records and prints its result.
func show[T, U any](records []T, build func(timely.Stream[T]) timely.Stream[U]) {
	ctx, g := context.Background(), timely.NewGraph()
	input, stream := timely.NewInput[T](g, "in")
	timely.Subscribe(build(stream), func(_ uint64, results []U) error {
		fmt.Println(results)
		return nil
	})
	if err := input.Send(ctx, records...); err != nil {
		log.Panic(err)
	}
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		log.Panic(err)
	}
}

// Halve a number until it is odd.
func ExampleIterate() {
	show([]int{96}, func(in timely.Stream[int]) timely.Stream[int] {
		return loop.Iterate(in, "halve", func(_ *loop.Context, s timely.Stream[int]) (again, out timely.Stream[int]) {
			parts := timely.Branch(s, 2, func(n int) int { return n % 2 })
			return timely.Map(parts[0], func(n int) int { return n / 2 }), parts[1]
		})
	})
	// Output: [3]
}

func ExampleVariable() {
	show([]int{1}, func(in timely.Stream[int]) timely.Stream[int] {
		x := loop.NewVariable(loop.New(in.Scope(), "double").Rounds(10), in)
		x.Set(timely.Map(x.Stream(), func(n int) int { return 2 * n }))
		return x.Result()
	})
	// Output: [1024]
}

// Newton's method for the square root of 2, to a tolerance.
func ExampleUntil() {
	show([]float64{1}, func(guesses timely.Stream[float64]) timely.Stream[string] {
		l := loop.New(guesses.Scope(), "newton").Limit(50)
		x := loop.NewVariable(l, guesses)
		better := timely.Map(x.Stream(), func(x float64) float64 { return (x + 2/x) / 2 })
		x.Set(better)
		residuals := timely.Map(better, func(x float64) float64 { return math.Abs(x*x - 2) })
		loop.Until(l, residuals, func(_ int, all []float64) bool { return slices.Max(all) < 1e-9 })
		return timely.Map(x.Result(), func(x float64) string { return fmt.Sprintf("%.6f", x) })
	})
	// Output: [1.414214]
}

// A loop wired by hand, which counts down.
func ExampleFeedback() {
	show([]int{2}, func(in timely.Stream[int]) timely.Stream[int] {
		l := loop.New(in.Scope(), "countdown")
		feedback := loop.NewFeedback[int](l)
		current := timely.Inspect(loop.Enter(l, in).Concat(feedback.Stream()), func(t timely.Time, n int) { fmt.Println(t, "has", n) })
		parts := timely.Branch(current, 2, func(n int) int { return min(n, 1) })
		feedback.Connect(timely.Map(parts[1], func(n int) int { return n - 1 }))
		return loop.Leave(l, parts[0])
	})
	// Output:
	// epoch 0, iteration 0 has 2
	// epoch 0, iteration 1 has 1
	// epoch 0, iteration 2 has 0
	// [0]
}

// Follow links for three rounds. Enter would give the links to the first round alone.
func ExampleConstant() {
	type link = timely.Pair[string, string]
	show([]link{{Key: "a", Value: "b"}, {Key: "b", Value: "c"}, {Key: "c", Value: "d"}}, func(links timely.Stream[link]) timely.Stream[link] {
		l := loop.New(links.Scope(), "walk").Rounds(3)
		walks := loop.NewVariable(l, timely.Map(links, func(l link) link { return link{Key: l.Key, Value: l.Key} }))
		walks.Set(timely.Join(walks.Stream(), loop.Constant(l, links), func(_, path, to string) link {
			return link{Key: to, Value: path + to}
		}))
		return walks.Result()
	})
	// Output: [{d abcd}]
}
