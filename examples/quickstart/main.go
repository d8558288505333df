// Quickstart counts the steps that numbers take to reach 1 under the Collatz rule:
// a loop, over several epochs of input.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

type walk struct{ Start, At, Steps int }

func step(w walk) walk {
	if w.At%2 == 0 {
		return walk{w.Start, w.At / 2, w.Steps + 1}
	}
	return walk{w.Start, 3*w.At + 1, w.Steps + 1}
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	walks := timely.Map(numbers, func(n int) walk { return walk{Start: n, At: n} })
	arrived := loop.Iterate(walks, "collatz", func(_ *loop.Context, walks timely.Stream[walk]) (again, out timely.Stream[walk]) {
		going := timely.Filter(walks, func(w walk) bool { return w.At > 1 })
		return timely.Map(going, step), timely.Filter(walks, func(w walk) bool { return w.At == 1 })
	})
	result := timely.Collect(arrived)

	c, err := timely.Start(ctx, g, timely.Config{}) // a worker on each core
	if err != nil {
		return err
	}
	defer c.Close()

	for _, n := range []int{6, 27, 97} {
		if err := input.Send(ctx, n); err != nil {
			return err
		}
		epoch := c.Advance()
		done, err := result.At(ctx, epoch)
		if err != nil {
			return err
		}
		fmt.Printf("epoch %d: %d reaches 1 in %d steps\n", epoch, done[0].Start, done[0].Steps)
	}
	return c.Finish(ctx)
}
