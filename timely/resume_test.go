package timely_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/worker"
)

// onRequest is a simulation that takes checkpoints only when asked, and at the end.
func onRequest(store checkpoint.Store, workers int) timely.Config {
	config := simulate(workers)
	config.Checkpoints = timely.Checkpoints{Store: store, Every: -1}
	return config
}

func TestAMapEditedThroughGetIsSaved(t *testing.T) {
	ctx, store := bounded(t), checkpoint.Memory()
	run := func(visitors ...int) (seen []int) {
		g := timely.NewGraph()
		in, stream := timely.NewInput[int](g, "in")
		sizes := timely.Collect(timely.Unary(stream, "visit", exchange.Pipeline[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
			pages := scope.NewKeyed[string, map[int]bool](v, "pages")
			return func(_ timely.Time, batch []int) error {
				set, ok := pages.Get("home")
				if !ok {
					set = map[int]bool{}
					added, _ := pages.Put("home")
					*added = set
				}
				set[batch[0]] = true
				out.Send(len(set))
				return nil
			}
		}))
		c := start(t, g, onRequest(store, 1))
		for _, visitor := range visitors {
			epoch := c.Epoch()
			check(t, in.Send(ctx, visitor))
			c.Advance()
			check(t, c.Checkpoint(ctx))
			size, err := sizes.At(ctx, epoch)
			check(t, err)
			seen = append(seen, size...)
		}
		check(t, c.Close())
		return seen
	}
	wantRecords(t, append(run(1, 2, 3), run(4)...), []int{1, 2, 3, 4})
}

func TestAddedWorkersGetTheNotificationsThatFactoriesAskFor(t *testing.T) {
	ctx, g := bounded(t), timely.NewGraph()
	_, stream := timely.NewInput[int](g, "in")
	shares := timely.Collect(timely.Unary(stream, "share", exchange.Pipeline[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		v.Stateless()
		v.OnNotify(func(now timely.Time) error {
			for i := v.Worker(); i < 12; i += v.Workers() {
				out.Send(i)
			}
			if now.Epoch < 3 {
				v.NotifyAt(now.Next())
			}
			return nil
		})
		v.NotifyAt(v.Now())
		return ignore[int]
	}))
	c := start(t, g, simulate(1))
	for _, workers := range []int{2, 4, 3, 1} {
		check(t, c.Rescale(ctx, timely.Shape{Workers: workers}))
		got, err := shares.At(ctx, c.Advance())
		check(t, err)
		wantRecords(t, got, upTo(12))
	}
}

func TestAdvancingBeforeAskingWhereToResumeIsAnError(t *testing.T) {
	ctx, store := bounded(t), checkpoint.Memory()
	run := func() error {
		g := timely.NewGraph()
		in, stream := timely.NewInput[int](g, "in")
		timely.NewProbe(stream)
		check(t, in.Send(ctx, 0))
		c := start(t, g, onRequest(store, 1))
		c.Advance() // meant to end epoch 0
		if err := in.Send(ctx, int(c.Epoch())); err != nil {
			return err
		}
		c.Advance()
		return c.Suspend(ctx)
	}
	check(t, run())
	wantError(t, run(), "Computation.Epoch", "before any Advance")
}

func TestTheLastRescaleWins(t *testing.T) {
	for seed := range uint64(20) {
		ctx, g, config := bounded(t), timely.NewGraph(), onRequest(checkpoint.Memory(), 2)
		config.Simulation = worker.NewSimulation(seed)
		_, stream := timely.NewInput[int](g, "in")
		timely.NewProbe(stream)
		c := start(t, g, config)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		wantError(t, c.Rescale(ended, timely.Shape{Workers: 3}), "canceled")
		check(t, c.Rescale(ctx, timely.Shape{Workers: 2}))
		if settle(config); c.Shape().Workers != 2 {
			t.Fatalf("seed %d: %d workers, want 2", seed, c.Shape().Workers)
		}
	}
}

// A live source reads at once, on replay, what first came over several epochs.
func TestASourceThatReplaysOtherEpochsLosesNothingSilently(t *testing.T) {
	for _, c := range []struct{ durable, edited bool }{{false, false}, {true, false}, {false, true}} {
		durable := c.durable
		ctx, store, sim := bounded(t), checkpoint.Memory(), worker.NewSimulation(1)
		var log []int
		var source *timely.Vertex
		closed := false
		join := func(process int) (*timely.Computation, *timely.Result[int]) {
			g := timely.NewGraph()
			result := timely.Collect(timely.Source(g, "log", func(v *timely.Vertex, out *timely.Output[int]) timely.Pull {
				read := scope.NewValue[int](v, "read", scope.Single)
				if v.Worker() > 0 {
					return func(uint64) (timely.Status, error) { return timely.Done, nil }
				}
				source = v
				return func(uint64) (timely.Status, error) {
					if fresh := log[*read:]; len(fresh) > 0 {
						for _, record := range fresh {
							out.Send(record)
						}
						*read = len(log)
						return timely.EndOfEpoch, nil
					} else if closed {
						return timely.Done, nil
					}
					return timely.Idle, nil
				}
			}))
			if durable {
				result.Durable()
			}
			config := onRequest(store, 1)
			config.Simulation, config.Cluster = sim, exchange.Cluster{Hosts: make([]string, 2), Process: process}
			return start(t, g, config), result
		}
		survivor, result := join(0)
		victim, _ := join(1)
		for record := range 2 {
			log = append(log, record)
			source.Wake()
			if settle(timely.Config{Simulation: sim}); c.edited {
				log = nil // so that epoch 0 has one record again, but another
				break
			}
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		wantError(t, victim.Suspend(ended), "canceled")
		log, closed = append(log, 2), true
		join(1)
		if err := survivor.Wait(ctx); !durable {
			wantError(t, err, "epoch 0", "Durable")
			continue
		}
		got, err := result.At(ctx, 0)
		check(t, err)
		wantRecords(t, got, log)
	}
}

func TestARescaleThatCannotMoveWaitingRecordsLeavesTheComputationRunning(t *testing.T) {
	ctx, g := bounded(t), timely.NewGraph()
	in, stream := timely.NewInput[int](g, "in")
	delayed := timely.Unary(stream, "delay", exchange.ByValue[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		v.Stateless()
		return func(now timely.Time, batch []int) error {
			out.SendAt(now.Next(), batch...)
			return nil
		}
	})
	kept := timely.Collect(timely.Unary(delayed, "keep", exchange.Pipeline[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		seen := scope.NewKeyed[int, bool](v, "seen")
		return func(_ timely.Time, batch []int) error {
			for _, record := range batch {
				seen.Put(record)
				out.Send(record)
			}
			return nil
		}
	}))
	config := simulate(2)
	c := start(t, g, config)
	check(t, in.Send(ctx, 0))
	c.Advance()
	settle(config)
	check(t, c.Rescale(ctx, timely.Shape{Workers: 3})) // to come once epoch 1 is complete
	check(t, in.Send(ctx, upTo(10)...))
	c.Advance()
	got, err := kept.At(ctx, c.Advance())
	check(t, err)
	wantRecords(t, got, upTo(10))
}

// Records come in another order on replay, which rounding shows.
func TestOnlyExactSumsOfFloatsAreTheSameOnReplay(t *testing.T) {
	type pair = timely.Pair[int, float64]
	add := func(total *float64, x float64) { *total += x }
	for name, sum := range map[string]func(timely.Stream[pair]) timely.Stream[pair]{
		"exact": timely.Sum[int],
		"plain": func(in timely.Stream[pair]) timely.Stream[pair] { return timely.Aggregate(in, add, add) },
	} {
		store, sim, values := checkpoint.Memory(), worker.NewSimulation(1), []pair{{0, 0.1}, {0, 0.2}, {0, 0.3}}
		join := func(process int) *timely.Computation {
			g := timely.NewGraph()
			timely.Collect(sum(timely.Source(g, "values", func(v *timely.Vertex, out *timely.Output[pair]) timely.Pull {
				v.Stateless()
				return func(epoch uint64) (timely.Status, error) {
					if epoch == 0 && v.Worker() == 0 {
						out.SendAll(values)
					}
					if epoch == 0 {
						return timely.EndOfEpoch, nil
					} else if values[0].Value == 0.1 {
						return timely.Idle, nil
					}
					return timely.Done, nil
				}
			})))
			config := onRequest(store, 1)
			config.Simulation, config.Cluster = sim, exchange.Cluster{Hosts: make([]string, 2), Process: process}
			return start(t, g, config)
		}
		survivor, victim := join(0), join(1)
		settle(timely.Config{Simulation: sim})
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, victim.Suspend(ended), "canceled")
		slices.Reverse(values)
		join(1)
		if err := survivor.Wait(bounded(t)); name == "exact" {
			check(t, err)
		} else {
			wantError(t, err, "as many with other contents", "timely.Sum")
		}
	}
}

// Workers that have stopped for a checkpoint take nothing, not even the news that epochs have ended.
func TestManyEpochsEndWhileACheckpointIsTaken(t *testing.T) {
	const epochs = 300
	for seed := range uint64(40) {
		g, config := timely.NewGraph(), onRequest(checkpoint.Memory(), 3)
		config.Simulation, config.QueueBytes, config.Checkpoints.Every = worker.NewSimulation(seed), 1, 0
		config.BatchBytes = int(seed % 2) // the default, or so little that one message overdraws
		in, stream := timely.NewInput[int](g, "in")
		result := timely.Collect(stream)
		c := start(t, g, config)
		for epoch := range epochs {
			check(t, in.Send(t.Context(), epoch))
			if c.Advance() == 0 {
				for range 5 * seed {
					config.Simulation.Step()
				}
			}
		}
		if settle(config); c.Durable() != epochs {
			t.Fatalf("seed %d: it stopped with %d epochs durable: %s", seed, c.Durable(), c.Stall())
		}
		got, err := result.At(t.Context(), epochs-1)
		check(t, err)
		wantRecords(t, got, []int{epochs - 1})
	}
}
