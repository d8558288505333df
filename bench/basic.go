package main

import (
	"context"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

func init() {
	register(
		Case{Name: "barrier", About: "an empty loop, with a vertex on each worker notified each iteration", Run: barrier},
		Case{Name: "pingpong", About: "one record goes round a loop, changing worker each time", Run: pingpong},
		Case{Name: "epoch", About: "the host sends one record through an exchange, advances and waits", Run: epochTrip},
		Case{Name: "exchange", About: "each worker sends a million numbers an epoch, by key", Run: bulkExchange},
	)
}

// latencyRounds returns the size "rounds": alone for one worker, together for
// several, and fewer when each round crosses the network.
func latencyRounds(t *Trial, alone, together int) int {
	switch {
	case t.Config.Cluster.Processes() > 1:
		alone = 30_000
	case t.Workers() > 1:
		alone = together
	}
	return t.Size("rounds", alone, 50)
}

func reportLatency(t *Trial, elapsed time.Duration, rounds int) {
	t.Report("us_per_round", elapsed.Seconds()*1e6/float64(rounds))
}

// sumBelow returns 0 + 1 + ... + (n-1).
func sumBelow(n int) int64 { return int64(n) * int64(n-1) / 2 }

// inTurn sends number n to worker n modulo the number of workers.
var inTurn = exchange.Custom(func(n uint64, workers int) int { return int(n % uint64(workers)) })

func barrier(ctx context.Context, t *Trial) error {
	rounds := latencyRounds(t, 1_500_000, 800_000)
	t.Expect(func() Answer { return Answer{"notified": int64(rounds * t.Workers())} })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		cycle := loop.NewFeedback[int](loop.New(g.Root(), "rounds"))
		cycle.Connect(timely.Unary(cycle.Stream(), "barrier", exchange.Pipeline[int](), func(v *timely.Vertex, _ *timely.Output[int]) timely.Recv[int] {
			notified := t.Tally("notified")
			v.OnNotify(func(at timely.Time) error {
				if *notified++; at.Iteration()+1 < rounds {
					v.NotifyAt(at.Next())
				}
				return nil
			})
			v.NotifyAt(v.Now())
			return func(timely.Time, []int) error { return nil }
		}))
	})
	reportLatency(t, elapsed, rounds)
	return err
}

func pingpong(ctx context.Context, t *Trial) error {
	rounds := latencyRounds(t, 500_000, 350_000)
	t.Expect(func() Answer { return Answer{"hops": int64(rounds), "sum": sumBelow(rounds + 1)} })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		serve := timely.Generate(g, "serve", func(v *timely.Vertex, out *timely.Output[uint64]) error {
			if v.Worker() == 0 {
				out.Send(0)
			}
			return nil
		})
		l := loop.New(g.Root(), "rally")
		cycle := loop.NewFeedback[uint64](l)
		ball := timely.Exchange(loop.Enter(l, serve).Concat(cycle.Stream()), inTurn)
		ball = timely.Map(ball, func(n uint64) uint64 { return n + 1 })
		cycle.Connect(timely.Unary(ball, "test", exchange.Pipeline[uint64](), func(_ *timely.Vertex, out *timely.Output[uint64]) timely.Recv[uint64] {
			hops, sum := t.Tally("hops"), t.Tally("sum")
			return func(at timely.Time, batch []uint64) error {
				*hops += int64(len(batch))
				if *sum += int64(batch[0]); at.Iteration()+1 < rounds {
					out.Forward(batch)
				}
				return nil
			}
		}))
	})
	reportLatency(t, elapsed, rounds)
	return err
}

// countReceived routes records to a sink that counts and drops them.
func countReceived(t *Trial, in timely.Stream[uint64], by exchange.Partition[uint64]) *timely.Probe {
	return timely.Sink(in, "count", by, func(*timely.Vertex) timely.Recv[uint64] {
		received := t.Tally("received")
		return func(_ timely.Time, batch []uint64) error {
			*received += int64(len(batch))
			return nil
		}
	})
}

func epochTrip(ctx context.Context, t *Trial) error {
	rounds := latencyRounds(t, 800_000, 500_000)
	t.Expect(func() Answer { return Answer{"received": int64(rounds)} })
	g := timely.NewGraph()
	input, numbers := timely.NewInput[uint64](g, "numbers")
	probe := countReceived(t, numbers, inTurn)
	c, err := timely.Start(ctx, g, t.Config)
	if err != nil {
		return err
	}
	defer c.Close()

	start := time.Now()
	for round := range uint64(rounds) {
		if t.First() {
			if err := input.Send(ctx, round); err != nil {
				return err
			}
		}
		if err := probe.Wait(ctx, c.Advance()); err != nil {
			return err
		}
	}
	reportLatency(t, time.Since(start), rounds)
	return c.Finish(ctx)
}

// inStep is a source of some epochs that starts each only when the one before is complete.
func inStep[T any](g *timely.Graph, epochs int, send func(v *timely.Vertex, epoch int, out *timely.Output[T])) timely.Stream[T] {
	return timely.Source(g, "source", func(v *timely.Vertex, out *timely.Output[T]) timely.Pull {
		return func(epoch uint64) (timely.Status, error) {
			if v.Oldest() < epoch {
				v.WakeAt(epoch)
				return timely.Idle, nil
			}
			if send(v, int(epoch), out); int(epoch)+1 == epochs {
				return timely.Done, nil
			}
			return timely.EndOfEpoch, nil
		}
	})
}

// countFrom fills numbers from n up. Go does not unroll loops, and with one worker this
// one is most of the case.
func countFrom(n uint64, numbers *[1024]uint64) {
	for i := 0; i < len(numbers)-7; i, n = i+8, n+8 {
		s := (*[8]uint64)(numbers[i:])
		s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7] = n, n+1, n+2, n+3, n+4, n+5, n+6, n+7
	}
}

func bulkExchange(ctx context.Context, t *Trial) error {
	rounds, batch := t.Size("rounds", 100, 3), t.Size("batch", 1_000_000, 5000)
	records := int64(rounds) * int64(batch) * int64(t.Workers())
	t.Expect(func() Answer { return Answer{"received": records} })
	elapsed, err := t.Time(ctx, func(g *timely.Graph) {
		countReceived(t, inStep(g, rounds, func(_ *timely.Vertex, _ int, out *timely.Output[uint64]) {
			buffer := new([1024]uint64)
			for first := 0; first < batch; first += len(buffer) {
				countFrom(uint64(first), buffer)
				out.Forward(buffer[:min(len(buffer), batch-first)])
			}
		}), exchange.ByValue[uint64]())
	})
	t.Report("records_per_s", float64(records)/elapsed.Seconds())
	return err
}
