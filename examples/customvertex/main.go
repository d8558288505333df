// Customvertex writes an operator by hand. It reports each visitor the moment that
// they are first seen, and each epoch's running totals once that epoch is complete.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// track is a stage with one input and two outputs.
func track(visits timely.Stream[string]) (newcomers, totals timely.Stream[string]) {
	// Serial, since "first seen" must not depend on which epoch's records come first.
	stage := scope.NewStage(visits.Scope(), "track").Serial()
	in := scope.AddInput(stage, visits, exchange.ByValue[string]())
	early, late := scope.AddOutput[string](stage), scope.AddOutput[string](stage)

	stage.Build(func(v *scope.Vertex) { // once on each worker
		newcomers, totals := early.Open(v), late.Open(v)
		counts := scope.NewKeyed[string, int](v, "counts") // kept by the engine, across epochs
		seen := map[string]bool{}                          // in the open epoch

		in.OnRecv(v, func(t scope.Time, names []string) error {
			for _, name := range names {
				count, added := counts.Put(name)
				if *count++; added {
					newcomers.Send(name)
				}
				seen[name] = true
			}
			v.NotifyAt(t)
			return nil
		})
		v.OnNotify(func(scope.Time) error { // no more visits can come for this time
			for name := range seen {
				count, _ := counts.Get(name)
				totals.Send(fmt.Sprint(name, "=", count))
			}
			clear(seen)
			return nil
		})
	})
	return early.Stream(), late.Stream()
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	g := timely.NewGraph()
	input, visits := timely.NewInput[string](g, "visits")
	newcomers, totals := track(visits)
	greetings := timely.Map(newcomers, func(name string) string { return "+" + name })
	timely.Subscribe(greetings.Concat(totals), func(epoch uint64, news []string) error {
		slices.Sort(news)
		fmt.Println("epoch", epoch, news)
		return nil
	})

	c, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		return err
	}
	defer c.Close()
	for _, day := range []string{"ann bob ann", "bob cy", "ann"} {
		if err := input.Send(ctx, strings.Fields(day)...); err != nil {
			return err
		}
		c.Advance()
	}
	return c.Finish(ctx)
}
