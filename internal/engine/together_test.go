package engine_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// A worker that has withheld progress must share it before a notification, or the others
// cannot begin theirs until that returns.
func TestWorkersAreNotifiedTogether(t *testing.T) {
	const workers = 2
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	var received, begun sync.WaitGroup
	received.Add(workers)
	begun.Add(workers)
	together := make(chan struct{})

	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	probe := timely.Sink(numbers, "meet", exchange.Broadcast[int](), func(v *timely.Vertex) timely.Recv[int] {
		v.OnNotify(func(timely.Time) error {
			if begun.Done(); v.Worker() == 0 {
				begun.Wait()
				close(together)
			}
			select {
			case <-together:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		return func(at timely.Time, _ []int) error {
			v.NotifyAt(at)
			received.Done()
			return nil
		}
	})
	c, err := timely.Start(ctx, g, timely.Config{Workers: workers})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := input.Send(ctx, 1); err != nil {
		t.Fatal(err)
	}
	received.Wait()
	if err := probe.Wait(ctx, c.Advance()); err != nil {
		t.Fatal(err)
	}
}
