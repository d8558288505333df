package timely_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"testing"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func TestSendAdvanceAndWaitIsAllThatIsNeeded(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		l.run(t, func(ctx context.Context, config timely.Config) error {
			g := timely.NewGraph()
			in, stream := timely.NewInput[int](g, "in")
			timely.NewInput[int](g, "quiet")
			gathered, local := timely.Collect(timely.Exchange(stream, exchange.ByValue[int]())), timely.CollectLocal(stream)
			c, err := timely.Start(ctx, g, config)
			if err != nil {
				return err
			}
			defer c.Close()
			for i := range 100 {
				sending := in.Send(ctx, i*l.processes+config.Cluster.Process)
				epoch := c.Advance()
				all, gathering := gathered.At(ctx, epoch)
				own, keeping := local.At(ctx, epoch)
				if err := errors.Join(sending, gathering, keeping); err != nil {
					return err
				}
				want := upTo((i + 1) * l.processes)[i*l.processes:]
				if wantRecords(t, own, want[config.Cluster.Process:][:1]); config.Cluster.Process > 0 {
					want = nil
				}
				wantRecords(t, all, want)
			}
			return c.Finish(ctx)
		})
	})
}

func TestVertexWithNoInputChainsNotifications(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		fired := make([][]int, l.peers())
		l.run(t, func(ctx context.Context, config timely.Config) error {
			g := timely.NewGraph()
			scope.NewStage(g.Root(), "clock").Build(func(v *timely.Vertex) {
				v.NotifyAt(v.Now())
				v.OnNotify(func(t timely.Time) error {
					if fired[v.Worker()] = append(fired[v.Worker()], int(t.Epoch)); t.Epoch < 999 {
						v.NotifyAt(t.Next())
						v.NotifyAt(t.Next())
					}
					return nil
				})
			})
			return timely.Run(ctx, g, config)
		})
		for worker, epochs := range fired {
			if !slices.Equal(epochs, upTo(1000)) {
				t.Errorf("worker %d had %d notifications, or had them out of order", worker, len(epochs))
			}
		}
	})
}

func TestInputBeforeStartAndAfterClose(t *testing.T) {
	g, in, result := distinctNumbers()
	check(t, in.Send(bounded(t), upTo(100_000)...))
	wantError(t, result.Wait(bounded(t), 0), "not been started")
	c := start(t, g, timely.Config{Workers: 2})
	check(t, in.Send(bounded(t), 100_000))
	check(t, c.Finish(bounded(t)))
	if err := in.Send(bounded(t), 1); !errors.Is(err, timely.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	got, err := result.At(bounded(t), 0)
	check(t, err)
	if wantRecords(t, got, upTo(100_001)); result.Oldest() != progress.Never {
		t.Errorf("epoch %d is open after the end", result.Oldest())
	}
}

func TestTransactionsAreAtomicAmongConcurrentWriters(t *testing.T) {
	const writers, each = 4, 100
	g := timely.NewGraph()
	debit, debits := timely.NewInput[int](g, "debits")
	credit, credits := timely.NewInput[int](g, "credits")
	result := timely.Collect(debits.Concat(credits))
	c, ctx := start(t, g, timely.Config{Workers: 3}), bounded(t)
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			tx := c.Begin()
			for i := range each {
				amount := 1 + writer*each + i
				debit.SendIn(c.Begin(), 12345)
				debit.SendIn(tx, -amount)
				credit.SendIn(tx, amount-1)
				credit.SendIn(tx, 1)
				epoch, committing := tx.Commit(ctx)
				c.Advance()
				got, reading := result.At(ctx, epoch)
				if err := errors.Join(committing, reading); err != nil {
					t.Error(err)
					return
				}
				wantRecords(t, got, []int{-amount, amount - 1, 1})
			}
		})
	}
	all.Wait()

	_, foreign, _ := distinctNumbers()
	credit.Close()
	for want, refuses := range map[string]*timely.Input[int]{`"credits" is closed`: credit, "another computation": foreign} {
		tx := c.Begin()
		debit.SendIn(tx, 1)
		refuses.SendIn(tx, 1)
		_, err := tx.Commit(ctx)
		wantError(t, err, want)
	}
	if got, err := result.At(ctx, c.Advance()); err != nil || len(got) > 0 || c.Epoch() != 2*writers*each+1 {
		t.Errorf("failed commits left %v, %v and epoch %d", got, err, c.Epoch())
	}
}

// echo starts a computation whose result is its input.
func echo(t *testing.T, config timely.Config) (send func(epochs, size int), _ *timely.Result[int], _ *timely.Computation) {
	g := timely.NewGraph()
	in, stream := timely.NewInput[int](g, "in")
	result := timely.Collect(stream)
	c := start(t, g, config)
	return func(epochs, size int) {
		for range epochs {
			if err := in.Send(bounded(t), slices.Repeat([]int{int(c.Epoch())}, size)...); err != nil {
				t.Error(err)
			}
			c.Advance()
		}
	}, result, c
}

func TestManyEpochsCanBeSentBeforeAnyIsRead(t *testing.T) {
	send, result, c := echo(t, timely.Config{Workers: 2})
	send(1000, 300)
	send(5, 0)
	send(1, 300)
	check(t, c.Finish(bounded(t)))
	var epochs []int
	for epoch, err := range result.All(bounded(t)) {
		check(t, err)
		epochs = append(epochs, int(epoch.Number))
		wantRecords(t, epoch.Records, slices.Repeat([]int{int(epoch.Number)}, 300))
	}
	if !slices.Equal(epochs, append(upTo(1000), 1005)) {
		t.Errorf("got the epochs %v", epochs)
	}
	if _, err := result.At(bounded(t), 0); !errors.Is(err, timely.ErrGone) {
		t.Errorf("over a mebibyte of read epochs is kept: %v", err)
	}
}

func TestUnreadResultDropsItsOldestEpochs(t *testing.T) {
	send, result, c := echo(t, timely.Config{Workers: 2})
	result.Retain(30_000)
	send(10, 1000)
	check(t, c.Finish(bounded(t)))
	for _, err := range result.All(bounded(t)) {
		if !errors.Is(err, timely.ErrGone) {
			t.Errorf("All hides the loss: %v", err)
		}
	}
	for epoch := range 10 {
		for range 2 {
			got, err := result.At(bounded(t), uint64(epoch))
			if epoch >= 7 {
				check(t, err)
				wantRecords(t, got, slices.Repeat([]int{epoch}, 1000))
				clear(got)
			} else if !errors.Is(err, timely.ErrGone) {
				t.Errorf("epoch %d gave %v, want ErrGone", epoch, err)
			}
		}
	}
}

func TestDataflowWaitsForTheSlowestReader(t *testing.T) {
	const epochs = 100
	for _, retention := range []int{1, 1 << 30} {
		send, result, c := echo(t, timely.Config{Workers: 2})
		result.Retain(retention)
		send(1, 5000)
		read := func(next func() (timely.Epoch[int], error, bool), from, to int) {
			for want := from; want < to; want++ {
				if epoch, err, _ := next(); err != nil || int(epoch.Number) != want || len(epoch.Records) != 5000 {
					t.Errorf("got %d records of epoch %d and %v, want epoch %d", len(epoch.Records), epoch.Number, err, want)
					return
				}
			}
		}
		fast, stopFast := iter.Pull2(result.All(bounded(t)))
		slow, stopSlow := iter.Pull2(result.All(bounded(t)))
		read(fast, 0, 1)
		read(slow, 0, 1)
		var others sync.WaitGroup
		others.Go(func() { send(epochs-1, 5000) })
		if others.Go(func() { read(fast, 1, epochs) }); retention > 1 {
			others.Wait()
		}
		read(slow, 1, epochs)
		stopSlow()
		others.Wait()
		stopFast()
		check(t, c.Finish(bounded(t)))
	}
}

func TestSourcesCountTheirOwnEpochsAndIdleUntilWoken(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		got := map[uint64][]int{}
		l.run(t, func(ctx context.Context, config timely.Config) error {
			g := timely.NewGraph()
			timely.Subscribe(timely.Source(g, "ticks", func(v *timely.Vertex, out *timely.Output[int]) timely.Pull {
				calls := 0
				return func(epoch uint64) (timely.Status, error) {
					if int(epoch) == 60*(v.Worker()+1) {
						return timely.Done, nil
					}
					out.Send(v.Worker())
					calls++
					status := []timely.Status{timely.EndOfEpoch, timely.More, timely.Idle}[calls%3]
					if status == timely.Idle {
						go v.Wake()
					}
					return status, nil
				}
			}), func(epoch uint64, records []int) error { got[epoch] = records; return nil })
			return timely.Run(ctx, g, config)
		})
		for epoch := range 60 * l.peers() {
			wantRecords(t, got[uint64(epoch)], slices.Repeat(upTo(l.peers())[epoch/60:], 3))
		}
	})
}
