package main

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

// A task is its own source of randomness: each stage stirs it.
type task = uint64

func stir(x task) task {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// service is the time that a task takes at a stage.
type service struct {
	mean        time.Duration
	exponential bool
}

func (s service) stage(in timely.Stream[task], name string) timely.Stream[task] {
	return timely.Unary(in, name, exchange.ByValue[task](), func(v *timely.Vertex, out *timely.Output[task]) timely.Recv[task] {
		v.Stateless()
		var owed time.Duration // below 0 after a sleep that overran
		return func(_ timely.Time, batch []task) error {
			for i := range batch {
				if batch[i] = stir(batch[i]); s.exponential {
					owed -= time.Duration(float64(s.mean) * math.Log(float64(batch[i]>>11+1)/(1<<53)))
				} else {
					owed += s.mean
				}
			}
			began := time.Now()
			time.Sleep(owed)
			owed -= time.Since(began)
			out.Forward(batch)
			return nil
		}
	})
}

// visits is the mean number of services that either dataflow gives a task.
const visits = 3

// chain is three stages in a row.
func (s service) chain(in timely.Stream[task]) timely.Stream[task] {
	return s.stage(s.stage(s.stage(in, "parse"), "enrich"), "score")
}

// cycle is a stage, and then a loop that half of the tasks go round again.
func (s service) cycle(in timely.Stream[task]) timely.Stream[task] {
	return loop.Iterate(s.stage(in, "parse"), "retry", func(_ *loop.Context, in timely.Stream[task]) (again, out timely.Stream[task]) {
		parts := timely.Branch(s.stage(in, "solve"), 2, func(t task) int { return int(t & 1) })
		return parts[0], parts[1]
	})
}

// An event sends tasks, and may then end the epoch.
type event struct {
	at    time.Duration
	tasks []task
	ends  bool
}

func tasks(random *rand.Rand, n int) []task {
	all := make([]task, n)
	for i := range all {
		all[i] = random.Uint64()
	}
	return all
}

// poisson returns events of size tasks each, at random, at a rate of tasks a second.
func poisson(random *rand.Rand, from, to time.Duration, rate float64, size int, ends bool) (events []event) {
	for at := from; ; {
		if at += time.Duration(random.ExpFloat64() * float64(size) / rate * float64(time.Second)); at >= to {
			return events
		}
		events = append(events, event{at, tasks(random, size), ends})
	}
}

// ticks returns epochs of a fixed period, whose tasks come at random. They are sent as
// they come, or else together at the end.
func ticks(random *rand.Rand, from, to time.Duration, rate float64, period time.Duration, together bool) (events []event) {
	for at := from; at < to; at += period {
		end := event{at: at + period, ends: true}
		for _, e := range poisson(random, at, at+period, rate, 1, false) {
			if together {
				end.tasks = append(end.tasks, e.tasks...)
			} else {
				events = append(events, e)
			}
		}
		events = append(events, end)
	}
	return events
}

// outcome is an epoch as the host program saw it.
type outcome struct{ ended, latency time.Duration }

// play sends events on time, and times each epoch by the probe.
func play(ctx context.Context, c *timely.Computation, input *timely.Input[task], probe *timely.Probe, events []event) (outcomes []outcome, err error) {
	start, ends := time.Now(), make(chan time.Duration, len(events))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(ends)
		for _, e := range events {
			time.Sleep(e.at - time.Since(start))
			if err := input.Send(ctx, e.tasks...); err != nil {
				return err
			}
			if e.ends {
				ends <- time.Since(start)
				c.Advance()
			}
		}
		return nil
	})
	group.Go(func() error {
		for ended := range ends {
			if err := probe.Wait(ctx, uint64(len(outcomes))); err != nil {
				return err
			}
			outcomes = append(outcomes, outcome{ended, time.Since(start) - ended})
		}
		return nil
	})
	err = group.Wait()
	return outcomes, err
}

// meanLatency is over the epochs that ended in a range of time.
func meanLatency(outcomes []outcome, from, to time.Duration) time.Duration {
	var sum, count time.Duration
	for _, o := range outcomes {
		if from <= o.ended && o.ended <= to {
			sum, count = sum+o.latency, count+1
		}
	}
	return sum / max(count, 1)
}
