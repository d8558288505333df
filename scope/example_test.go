package scope_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A stage with two outputs, which remembers every word across epochs.
func ExampleNewStage() {
	ctx, g := context.Background(), scope.NewGraph()
	input, words := timely.NewInput[string](g, "words")

	stage := scope.NewStage(g.Root(), "novelty")
	inlet := scope.AddInput(stage, words, exchange.ByValue[string]())
	fresh, repeated := scope.AddOutput[string](stage), scope.AddOutput[string](stage)
	stage.Build(func(v *scope.Vertex) {
		seen := scope.NewKeyed[string, struct{}](v, "seen")
		first, again := fresh.Open(v), repeated.Open(v)
		inlet.OnRecv(v, func(_ scope.Time, batch []string) error {
			for _, word := range batch {
				if _, added := seen.Put(word); added {
					first.Send(word)
				} else {
					again.Send(word)
				}
			}
			return nil
		})
	})

	timely.Inspect(repeated.Stream(), func(_ scope.Time, word string) { fmt.Println(word, "again") })
	if err := input.Send(ctx, "red", "green", "red"); err != nil {
		log.Panic(err)
	}
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		log.Panic(err)
	}
	// Output: red again
}

func ExamplePerTime() {
	g := scope.NewGraph()
	names := timely.Generate(g, "names", func(v *scope.Vertex, out *scope.Output[string]) error {
		out.Send(fmt.Sprint("worker ", v.Worker()))
		return nil
	})
	timely.Sink(names, "tally", exchange.Gather[string](), func(v *scope.Vertex) timely.Recv[string] {
		tallies := scope.NewPerTime(v, func(t scope.Time, tally *int) error {
			fmt.Println(*tally, "records in", t)
			*tally = 0 // it will be used again
			return nil
		})
		return func(t scope.Time, batch []string) error {
			*tallies.At(t) += len(batch)
			return nil
		}
	})
	if err := timely.Run(context.Background(), g, timely.Config{Workers: 3}); err != nil {
		log.Panic(err)
	}
	// Output: 3 records in epoch 0
}

// A hold keeps an epoch open while another goroutine works.
func ExampleHold() {
	g := scope.NewGraph()
	stage := scope.NewStage(g.Root(), "slow call").On(1)
	outlet := scope.AddOutput[string](stage)
	stage.Build(func(v *scope.Vertex) {
		out, hold, reply := outlet.Open(v), v.Hold(v.Now()), make(chan string, 1)
		v.OnWake(func() error {
			hold.Use()
			out.Send(<-reply)
			hold.Release()
			return nil
		})
		go func() {
			reply <- "worth the wait"
			v.Wake()
		}()
	})
	timely.Inspect(outlet.Stream(), func(t scope.Time, reply string) { fmt.Printf("%v: %s\n", t, reply) })
	if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
		log.Panic(err)
	}
	// Output: epoch 0: worth the wait
}
