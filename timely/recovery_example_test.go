package timely_test

import (
	"cmp"
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// runningCounts gives each word with the number of times that it has ever come.
func runningCounts() (*timely.Graph, *timely.Input[string], *timely.Result[string]) {
	g := timely.NewGraph()
	input, words := timely.NewInput[string](g, "words")
	counts := timely.Unary(words, "count", exchange.ByValue[string](), func(v *timely.Vertex, out *timely.Output[string]) timely.Recv[string] {
		seen := scope.NewKeyed[string, int](v, "seen")
		return func(_ timely.Time, batch []string) error {
			for _, word := range batch {
				count, _ := seen.Put(word)
				*count++
				out.Send(fmt.Sprint(word, " ", *count))
			}
			return nil
		}
	})
	return g, input, timely.Collect(counts)
}

// A second run resumes from the first one's checkpoint, on more workers.
func ExampleCheckpoints() {
	ctx, store := context.Background(), checkpoint.Memory()
	run := func(workers int) error {
		g, input, result := runningCounts()
		c, err := timely.Start(ctx, g, timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: store}})
		if err != nil {
			return err
		}
		defer c.Close()
		fmt.Println("starting at epoch", c.Epoch())
		if err := input.Send(ctx, "tide"); err != nil {
			return err
		}
		counts, err := result.At(ctx, c.Advance())
		if err != nil {
			return err
		}
		fmt.Println(counts)
		return c.Suspend(ctx)
	}
	for _, workers := range []int{1, 3} {
		if err := run(workers); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// starting at epoch 0
	// [tide 1]
	// starting at epoch 1
	// [tide 2]
}

func ExampleComputation_Rescale() {
	ctx := context.Background()
	g, input, result := runningCounts()
	c, err := timely.Start(ctx, g, timely.Config{Workers: 1})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for _, workers := range []int{4, 2} {
		if err := cmp.Or(c.Rescale(ctx, timely.Shape{Workers: workers}), input.Send(ctx, "tide")); err != nil {
			fmt.Println(err)
		}
		counts, err := result.At(ctx, c.Advance())
		fmt.Println(c.Shape().Workers, "workers:", counts, err)
	}
	// Output:
	// 4 workers: [tide 1] <nil>
	// 2 workers: [tide 2] <nil>
}
