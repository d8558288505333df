// Nestedloops finds digital roots: add up a number's digits, and repeat until one
// digit is left. The inner loop takes one digit an iteration, and the outer one sum.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

type number struct{ Start, Rest, Sum, Passes int }

type numbers = timely.Stream[number]

// split returns the numbers that pass a test, and the others.
func split(in numbers, test func(number) bool) (yes, no numbers) {
	return timely.Filter(in, test), timely.Filter(in, func(n number) bool { return !test(n) })
}

func addDigits(in numbers) numbers {
	added := loop.Iterate(in, "digits", func(_ *loop.Context, in numbers) (again, out numbers) {
		moved := timely.Map(in, func(n number) number { return number{n.Start, n.Rest / 10, n.Sum + n.Rest%10, n.Passes} })
		return split(moved, func(n number) bool { return n.Rest > 0 })
	})
	return timely.Map(added, func(n number) number { return number{n.Start, n.Sum, 0, n.Passes + 1} })
}

func digitalRoots(in numbers) numbers {
	return loop.Iterate(in, "passes", func(_ *loop.Context, in numbers) (again, out numbers) {
		long, short := split(in, func(n number) bool { return n.Rest > 9 })
		return addDigits(long), short // a loop over a stream that is in a loop
	})
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	g := timely.NewGraph()
	input, starts := timely.NewInput[number](g, "numbers")
	timely.Subscribe(digitalRoots(starts), func(_ uint64, roots []number) error {
		fmt.Printf("%d has root %d after %d passes\n", roots[0].Start, roots[0].Rest, roots[0].Passes)
		return nil
	})

	c, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		return err
	}
	defer c.Close()
	// The epochs go round together, and their results still come in order.
	for _, n := range []int{987654321, 199, 7} {
		if err := input.Send(ctx, number{Start: n, Rest: n}); err != nil {
			return err
		}
		c.Advance()
	}
	return c.Finish(ctx)
}
