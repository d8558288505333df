package crashtest

import (
	"fmt"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// counter keeps a count for each of the numbers below keys, and for what is sent.
func counter(t testing.TB, config timely.Config, keys int) (*timely.Computation, *timely.Input[int]) {
	g := timely.NewGraph()
	input, sent := timely.NewInput[int](g, "sent")
	first := timely.Generate(g, "first", func(v *timely.Vertex, out *timely.Output[int]) error {
		for key := v.Worker(); key < keys; key += v.Workers() {
			out.Send(key)
		}
		return nil
	})
	probe := timely.Sink(first.Concat(sent), "count", exchange.ByValue[int](), func(v *timely.Vertex) timely.Recv[int] {
		counts := scope.NewKeyed[int, int](v, "counts")
		return func(_ timely.Time, batch []int) error {
			for _, key := range batch {
				count, _ := counts.Put(key)
				*count++
			}
			return nil
		}
	})
	c := start(t, g, config)
	check(t, probe.Wait(bounded(t), c.Advance()))
	return c, input
}

func TestUnchangedStateIsNotWrittenAgain(t *testing.T) {
	c, input := counter(t, onRequest(checkpoint.Memory(), 2), 50_000)
	check(t, c.Checkpoint(bounded(t)))
	all := c.Recovery().Bytes
	check(t, input.Send(bounded(t), 7))
	c.Advance()
	check(t, c.Checkpoint(bounded(t)))
	if one := c.Recovery().Bytes; one == 0 || one > all/100 {
		t.Errorf("one change wrote %d bytes of %d", one, all)
	}
}

// BenchmarkRescale goes between one worker and two, with 200 MB of keys and values.
func BenchmarkRescale(b *testing.B) {
	for _, stored := range []bool{false, true} {
		b.Run(fmt.Sprint("store=", stored), func(b *testing.B) {
			config := timely.Config{Workers: 1}
			if stored {
				config = onRequest(checkpoint.Dir(b.TempDir()), 1)
			}
			c, _ := counter(b, config, 200e6/16)
			if stored {
				check(b, c.Checkpoint(bounded(b)))
			}
			for b.Loop() {
				check(b, c.Rescale(bounded(b), timely.Shape{Workers: 3 - c.Shape().Workers}))
			}
		})
	}
}
