package timely_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// checkRouting requires that each record reaches its key's owner whole, and once.
func checkRouting[K, V comparable](t *testing.T, nth func(i int) (K, V), which func(K) int) {
	t.Helper()
	const records = 5000
	key, err := exchange.NewKey[K]()
	testkit.Check(t, err)
	for _, config := range []timely.Config{{Workers: 2}, {Workers: 3}, {Workers: 2, BatchBytes: 100}, {Workers: 7, BatchBytes: 100}} {
		g, seen := timely.NewGraph(), make([]atomic.Int32, records)
		pairs := timely.Generate(g, "pairs", func(v *timely.Vertex, out *timely.Output[timely.Pair[K, V]]) error {
			for i := v.Worker(); i < records; i += v.Workers() {
				k, value := nth(i)
				out.Send(timely.Pair[K, V]{Key: k, Value: value})
			}
			return nil
		})
		timely.Sink(pairs, "owner", exchange.ByLeading[timely.Pair[K, V], K](), func(v *timely.Vertex) timely.Recv[timely.Pair[K, V]] {
			return func(_ timely.Time, batch []timely.Pair[K, V]) error {
				for _, p := range batch {
					if _, want := nth(which(p.Key)); p.Value != want || !v.Owns(exchange.Group(key.Hash(p.Key))) {
						return fmt.Errorf("got %T %v", p, p)
					}
					seen[which(p.Key)].Add(1)
				}
				return nil
			}
		})
		testkit.Check(t, timely.Run(testkit.Bounded(t), g, config))
		for i := range seen {
			if n := seen[i].Load(); n != 1 {
				t.Fatalf("record %d arrived %d times on %d workers", i, n, config.Workers)
			}
		}
	}
}

func TestRecordsOfEverySizeReachTheirOwner(t *testing.T) {
	narrow, wide := func(k int32) int { return int(-k) }, func(k int64) int { return int(k >> 30) }
	checkRouting(t, func(i int) (int32, int32) { return int32(-i), int32(i) }, narrow)
	checkRouting(t, func(i int) (int32, [2]int32) { return int32(-i), [2]int32{1, int32(i)} }, narrow)
	checkRouting(t, func(i int) (int32, [2]int) { return int32(-i), [2]int{1, i} }, narrow)
	checkRouting(t, func(i int) (int64, int) { return int64(i) << 30, i }, wide)
	checkRouting(t, func(i int) (int64, [3]int) { return int64(i) << 30, [3]int{1, 2, i} }, wide)
	checkRouting(t, func(i int) (int64, string) { return int64(i) << 30, fmt.Sprint(i) }, wide)
}

func TestAPlainFailureHasNoStack(t *testing.T) {
	g, cause := timely.NewGraph(), errors.New("bad record")
	timely.Map(countTo(g, 1), func(n int) int { scope.Fail(cause); return n })
	err := timely.Run(testkit.Bounded(t), g, timely.Config{Workers: 1})
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), `"map"`) || strings.Contains(err.Error(), "panic") {
		t.Errorf("got %v", err)
	}
}

func TestPairingWithAStreamThatOnlyEnteredIsRefused(t *testing.T) {
	type pairs = timely.Stream[timely.Pair[int, int]]
	for name, pair := range map[string]func(a, b pairs) pairs{
		"Intersect": timely.Intersect[timely.Pair[int, int]],
		"Except":    timely.Except[timely.Pair[int, int]],
		"Join": func(a, b pairs) pairs {
			return timely.Join(a, b, func(k, x, _ int) timely.Pair[int, int] { return timely.Pair[int, int]{Key: k, Value: x} })
		},
		"CoGroup": func(a, b pairs) pairs {
			return timely.CoGroup(a, b, func(int, []int, []int, func(timely.Pair[int, int])) {})
		},
	} {
		g := timely.NewGraph()
		_, outside := timely.NewInput[timely.Pair[int, int]](g, "outside")
		l := loop.New(g.Root(), "rounds")
		cycle := loop.NewFeedback[timely.Pair[int, int]](l)
		cycle.Connect(pair(cycle.Stream(), loop.Enter(l, outside)))
		testkit.WantError(t, timely.Run(testkit.Bounded(t), g, timely.Config{Workers: 1}), name, "loop.Constant")
	}
}

// Tiny epochs cross the network in groups, but a source that blocks must not keep the last.
func TestEpochsReachAnotherProcessThoughTheirSourceBlocks(t *testing.T) {
	const epochs = 20
	configs, heard := testkit.Loopback(t, 2, timely.Config{Workers: 1}), make(chan struct{})
	testkit.Together(t, 2, func(process int) error {
		g := timely.NewGraph()
		numbers := timely.Source(g, "burst", func(v *timely.Vertex, out *timely.Output[uint64]) timely.Pull {
			return func(epoch uint64) (timely.Status, error) {
				if process == 0 && epoch < epochs {
					out.Send(epoch)
					return timely.EndOfEpoch, nil
				}
				if process == 0 {
					select {
					case <-heard:
					case <-v.Context().Done():
					}
				}
				return timely.Done, nil
			}
		})
		timely.Inspect(timely.Exchange(numbers, exchange.ToWorker[uint64](1)), func(_ timely.Time, n uint64) {
			if n == epochs-1 {
				close(heard)
			}
		})
		config := configs[process]
		config.Cluster.SilenceTimeout = time.Hour // or a heartbeat would carry them
		return timely.Run(testkit.Bounded(t), g, config)
	})
}

func TestOperatorsGiveTheSameWithAnyStageOnFewerWorkers(t *testing.T) {
	for name, operator := range operators {
		t.Run(name, func(t *testing.T) {
			ctx, g, records := bounded(t), timely.NewGraph(), upTo(200)
			var got, want []string
			operator.oracle(records, func(record any) { want = append(want, fmt.Sprint(record)) })
			in, stream := timely.NewInput[int](g, "in")
			everywhere := timely.Distinct(stream)
			probe := timely.Subscribe(operator.build(everywhere), func(_ uint64, records []string) error {
				got = records
				return nil
			})
			c := start(t, g, timely.Config{Workers: 3})
			for _, stage := range c.Stats().Stages {
				got = nil
				check(t, c.Rescale(ctx, timely.Shape{Stages: map[string]int{stage.ID: 1}}))
				check(t, in.Send(ctx, records...))
				check(t, probe.Wait(ctx, c.Advance()))
				if wantRecords(t, got, want); t.Failed() {
					t.Fatalf("with %q on one worker", stage.ID)
				}
			}
			check(t, c.Finish(ctx))
		})
	}
}

func TestPairingWithAZeroStreamSaysSo(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		wantError(t, err, "a zero Stream")
	}()
	timely.Except(countTo(timely.NewGraph(), 1), timely.Stream[int]{})
}
