package window_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/window"
)

type call struct {
	from, to string
	minute   int64
}

// calls returns a stream with these epochs, which expects calls in order.
func calls(g *timely.Graph, epochs ...[]call) window.Keyed[string, string] {
	events, _ := window.Assign(replay(g, epochs), func(c call) time.Time { return time.Unix(60*c.minute, 0) }, 0)
	return window.KeyBy(events, func(c call) (string, string) { return c.from, c.to })
}

// show runs a graph and prints each epoch's lines.
func show(g *timely.Graph, lines timely.Stream[string]) {
	timely.Subscribe(lines, func(epoch uint64, lines []string) error {
		for _, line := range slices.Sorted(slices.Values(lines)) {
			fmt.Printf("epoch %d: %s\n", epoch, line)
		}
		return nil
	})
	if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
		log.Fatal(err)
	}
}

func ExampleAggregate() {
	g := timely.NewGraph()
	in := calls(g, []call{{"ann", "bob", 5}, {"ann", "cy", 50}}, []call{{"ann", "bob", 70}})
	counts := window.Aggregate(in, window.Tumbling(time.Hour), window.Count[string]())
	show(g, timely.Map(counts.Values(), func(r window.Result[string, int64]) string {
		return fmt.Sprint(r.Window.Start, " ", r.Key, " ", r.Value)
	}))
	// Output:
	// epoch 1: 1970-01-01T00:00:00Z ann 2
	// epoch 2: 1970-01-01T01:00:00Z ann 1
}

func ExampleProcess() {
	type context = window.Context[string, window.Instant, string]
	g := timely.NewGraph()
	in := calls(g, []call{{"ann", "bob", 0}, {"bob", "cy", 1}, {"ann", "cy", 8}}, []call{{"ann", "bob", 15}})
	show(g, window.Process(in, window.Handler[string, string, window.Instant, string]{
		OnEvent: func(c *context, _ string) {
			deadline := c.State()
			c.CancelTimer(*deadline)
			*deadline = c.Time.Add(10 * time.Minute)
			c.SetTimer(*deadline)
		},
		OnTimer: func(c *context) {
			c.Emit(fmt.Sprint(c.Key, " went quiet at minute ", c.Time.Time().Minute()))
			c.Clear()
		},
	}).Values())
	// Output:
	// epoch 1: bob went quiet at minute 11
	// epoch 2: ann went quiet at minute 25
}

func ExampleIntervalJoin() {
	g := timely.NewGraph()
	made := calls(g, []call{{"ann", "bob", 0}, {"bob", "cy", 3}, {"bob", "dee", 30}})
	taken := window.KeyBy(made, func(c timely.Pair[string, string]) (string, string) { return c.Value, c.Key })
	show(g, window.IntervalJoin(taken, made, 0, 5*time.Minute, func(via string, from, to window.Event[string]) string {
		return from.Value + " to " + to.Value + " by way of " + via
	}).Values())
	// Output: epoch 0: ann to cy by way of bob
}

// The last hour's calls, as a graph that package graph's algorithms can follow.
func ExampleRecent() {
	g := timely.NewGraph()
	in := calls(g, []call{{"ann", "bob", 0}, {"bob", "cy", 30}}, []call{{"bob", "dee", 65}})
	show(g, timely.Map(window.Recent(in, time.Hour).Changes(), func(c collection.Change[string, string]) string {
		return fmt.Sprintf("%s to %s %+d", c.Key, c.Value, c.Weight)
	}))
	// Output:
	// epoch 0: ann to bob +1
	// epoch 0: bob to cy +1
	// epoch 1: ann to bob -1
	// epoch 1: bob to dee +1
}
