package collection_test

import (
	"context"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
	"github.com/gyre/gyre/worker"
)

func expect[K, V comparable](t *testing.T, got, want []collection.Change[K, V]) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func expectFailure[K, V comparable](t *testing.T, text string, program func(ints) collection.Collection[K, V], changes ...change) {
	t.Helper()
	_, err := timelytest.Try(t.Context(), timelytest.Schedule{Workers: 2}, func(in timely.Stream[change]) timely.Stream[collection.Change[K, V]] {
		return program(collection.From(in, "in")).Changes()
	}, changes)
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestIteratingABareMapStops(t *testing.T) {
	got := timelytest.Contents(t, timelytest.Schedule{Workers: 2}, func(c ints) ints {
		return collection.Iterate(c, func(_ *loop.Context, c ints) ints {
			return collection.Map(c, func(k, v int) (int, int) { return k >> (1 - k%2), v })
		})
	}, []change{{96, 0, 1}, {3, 0, 1}, {40, 0, 1}}, []change{{96, 0, -1}})
	expect(t, got[0], []change{{3, 0, 2}, {5, 0, 1}})
	expect(t, got[1], []change{{3, 0, 1}, {5, 0, 1}})
}

func TestLimitIsAnErrorAndRoundsAreNot(t *testing.T) {
	grow := func(l *loop.Context, c ints) ints {
		l.Limit(50)
		return collection.Map(c, func(k, v int) (int, int) { return k, v + 1 })
	}
	expectFailure(t, "limit of 50 rounds", func(c ints) ints { return collection.Iterate(c, grow) }, change{1, 0, 1})
	got := timelytest.Contents(t, timelytest.Schedule{}, func(c ints) ints { return collection.Repeat(c, 50, grow) }, []change{{1, 0, 1}})
	expect(t, got[0], []change{{1, 50, 1}})
}

func TestRemovingWhatWasNeverAdded(t *testing.T) {
	add, remove := []change{{1, 2, 1}}, []change{{1, 2, -1}}
	got := timelytest.Contents(t, timelytest.Schedule{}, collection.Distinct[int, int], remove, add, add)
	expect(t, slices.Concat(got[0], got[1]), nil)
	expect(t, got[2], add)
}

func TestOverflowIsAnError(t *testing.T) {
	huge := []change{{1, 1, math.MaxInt64}, {1, 1, 1}}
	expectFailure(t, "overflows", collection.Count[int, int], huge...)
	expectFailure(t, "overflows", func(c ints) ints { return collection.Join(c, c, compose) }, change{1, 1, 1 << 32})
	expectFailure(t, "overflows", ints.Negate, change{1, 1, math.MinInt64})
	expectFailure(t, "overflows", func(c ints) collection.Collection[int, uint8] {
		return collection.Sum(collection.Map(c, func(k, v int) (int, uint8) { return k, uint8(v) }))
	}, change{1, 200, 2})
}

func TestMistakesAreRefused(t *testing.T) {
	expectFailure(t, "lesser value", func(c ints) ints { return collection.Propagate(c, c, func(v int) int { return v - 1 }) }, change{1, 2, 1})
	expectFailure(t, "inside a loop", func(c ints) ints {
		return collection.Iterate(c, func(_ *loop.Context, c ints) ints { return collection.Propagate(c, c, wrap) })
	})
	expectFailure(t, "must enter", func(outer ints) ints {
		return collection.Iterate(outer, func(_ *loop.Context, c ints) ints { return collection.Join(c, outer, compose) })
	})
	expectFailure(t, "pointer", func(c ints) collection.Collection[int, int64] {
		return collection.Map(collection.Count(collection.Map(c, func(k, v int) (*int, int) { return &k, v })), func(_ *int, n int64) (int, int64) { return 0, n })
	})
}

func TestMutuallyRecursiveVariables(t *testing.T) {
	// Pairs joined by a walk of odd length.
	odd := func(edges ints) ints {
		l := loop.New(edges.Scope(), "parity")
		odd, setOdd := collection.NewVariable[int, int](l)
		even, setEven := collection.NewVariable[int, int](l)
		inside := edges.Enter(l)
		extend := func(walks ints) ints { return collection.Join(collection.Transpose(walks), inside, compose) }
		setOdd(collection.Distinct(inside.Concat(extend(even))))
		setEven(collection.Distinct(extend(odd)))
		return odd.Leave(l)
	}
	got := timelytest.Contents(t, timelytest.Seeded(5), odd, []change{{1, 2, 1}, {2, 3, 1}, {3, 4, 1}}, []change{{2, 3, -1}})
	expect(t, got[0], []change{{1, 2, 1}, {1, 4, 1}, {2, 3, 1}, {3, 4, 1}})
	expect(t, got[1], []change{{1, 2, 1}, {3, 4, 1}})
	for _, s := range timelytest.Schedules(10) {
		timelytest.CheckIncremental(t, s, odd, randomEpochs(rand.New(rand.NewPCG(s.Seed, 0)))...)
	}
}

// A vertex with thousands of proposals is ranked by a tree, inside the loop too.
func TestHubInsideALoop(t *testing.T) {
	labels := func(edges ints) ints {
		seeds := collection.Map(edges, func(k, _ int) (int, int) { return k, k })
		return collection.Iterate(seeds, func(l *loop.Context, labels ints) ints {
			return collection.Min(collection.Join(labels, edges.Enter(l), func(_, label, to int) (int, int) { return to, label }).Concat(seeds.Enter(l)))
		})
	}
	const hub, leaves = 5000, 400
	r, epochs := rand.New(rand.NewPCG(1, 1)), [][]change{nil}
	for leaf := range leaves {
		epochs[0] = append(epochs[0], change{1000 + leaf, hub, 1})
	}
	for i := range 30 {
		a, b := r.IntN(900), r.IntN(900)
		detour := []change{{a, b, 1}, {b, 1000 + r.IntN(leaves), 1}}
		epochs = append(epochs, detour, []change{{detour[i%2].Key, detour[i%2].Value, -1}})
	}
	timelytest.CheckIncremental(t, timelytest.Schedule{}, labels, epochs...)
}

func TestFloatSumsAreExact(t *testing.T) {
	type term = collection.Change[int, float64]
	r, total := rand.New(rand.NewPCG(1, 2)), new(big.Float).SetPrec(2200)
	terms := []term{{0, math.SmallestNonzeroFloat64, 1}, {0, -math.MaxFloat64 / 4, 1}, {0, 0.1, 3}}
	for range 50 {
		terms = append(terms, term{0, math.Ldexp(r.NormFloat64(), r.IntN(120)-60), 1})
	}
	epochs := [][]term{append(slices.Clone(terms), term{0, math.Inf(1), 1}), {{0, math.Inf(1), -1}, {0, -math.MaxFloat64 / 4, -1}}}
	for _, x := range slices.Delete(terms, 1, 2) {
		for range x.Weight {
			total.Add(total, big.NewFloat(x.Value))
		}
	}
	want, _ := total.Float64()
	got := timelytest.Contents(t, timelytest.Seeded(5), collection.Sum[int, float64], epochs...)
	expect(t, slices.Concat(got...), []term{{0, math.Inf(1), 1}, {0, want, 1}})
}

func TestIrregularRecordsCancel(t *testing.T) {
	type record = collection.Change[time.Time, float64]
	now := time.Now()
	elsewhere, otherNaN := now.In(time.FixedZone("", 3600)), math.Float64frombits(math.Float64bits(math.NaN())|2)
	got := timelytest.Run(t, timelytest.Seeded(5), func(in timely.Stream[record]) timely.Stream[record] {
		c := collection.From(in, "in")
		return collection.Min(c).Concat(collection.Distinct(c)).Changes()
	}, []record{{now, math.NaN(), 1}, {elsewhere, math.Copysign(0, -1), 1}}, []record{{elsewhere, otherNaN, -1}, {now, 0, -1}})
	for e, sign := range []int64{1, -1} {
		if r := got[e]; len(r) != 2 || !math.IsNaN(r[0].Value) || r[0].Weight != 2*sign || math.Signbit(r[1].Value) || r[1].Weight != sign {
			t.Fatalf("epoch %d: got %v", e, r)
		}
	}
}

func start(tb testing.TB, g *timely.Graph, workers int) *timely.Computation {
	tb.Helper()
	c, err := timely.Start(context.Background(), g, timely.Config{Workers: workers})
	must(tb, err)
	tb.Cleanup(func() { must(tb, c.Close()) })
	return c
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func heap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryComesBack(t *testing.T) {
	n, epochs := 1_000_000, 1_000_000
	if testing.Short() {
		n, epochs = 300_000, 2000
	}
	g := timely.NewGraph()
	input, c := collection.NewInput[int, int](g, "in")
	probe := timely.NewProbe(collection.Join(collection.Min(c), c, compose).Concat(collection.Propagate(c, c, func(v int) int { return v })).Changes())
	run, ctx := start(t, g, 2), t.Context()
	load := func(weight int64) int {
		batch := make([]change, 1000)
		for first := 0; first < n; first += len(batch) {
			for i := range batch {
				batch[i] = change{first + i, first + i, weight}
			}
			must(t, input.Send(ctx, batch...))
		}
		must(t, probe.Wait(ctx, run.Advance()))
		return heap()
	}
	empty := heap()
	full, emptied := load(1), load(-1)
	for range epochs {
		must(t, probe.Wait(ctx, run.Advance()))
	}
	later := heap()
	t.Logf("heap in KiB: %d, %d full, %d emptied, %d later", empty>>10, full>>10, emptied>>10, later>>10)
	// What stays is batches in the engine's pools, which are bounded.
	if emptied-empty > (full-empty)/4 || later > emptied+256<<10 {
		t.Fatal("the memory did not come back, or grew")
	}
}

func TestViewShowsOnlyCompleteEpochs(t *testing.T) {
	const accounts, epochs = 20, 1100
	g := timely.NewGraph()
	input, moves := collection.NewInput[int, int](g, "moves")
	balances, counts := collection.NewView(collection.Sum(moves)), collection.NewView(collection.Count(moves))
	run, ctx := start(t, g, 3), t.Context()
	done := make(chan error, 1)
	go func() {
		for last := uint64(0); last < epochs-1; runtime.Gosched() {
			s, err := balances.Latest(ctx)
			total := 0
			for c := range s.All() {
				total += c.Value
			}
			if err != nil || total != 0 || s.Epoch < last {
				done <- errors.Join(err, errors.New("a snapshot is not of one complete epoch"))
				return
			}
			last = s.Epoch
		}
		done <- nil
	}()
	for e := range epochs {
		must(t, input.Send(ctx, change{e % accounts, e + 1, 1}, change{(e + 1) % accounts, -e - 1, 1}))
		run.Advance()
	}
	must(t, <-done)
	must(t, input.Insert(ctx, 0, 1)) // an epoch in progress delays no reader
	s, err := counts.At(ctx, 999)
	must(t, err)
	if n, ok := s.Get(3); n != 100 || !ok || !s.Contains(3, 100) || s.Contains(3, 99) || s.Len() != accounts {
		t.Fatalf("account 3 has %d moves, of %d accounts", n, s.Len())
	}
	if _, ok := s.Get(-1); ok {
		t.Fatal("found a key that was never added")
	}
	if _, err := balances.At(ctx, 0); !errors.Is(err, timely.ErrGone) {
		t.Fatalf("got %v for an epoch that is too old", err)
	}
}

// A long chain of ascending labels, and many edges into one new key, must take linear work.
func TestPropagationWorkIsNearLinear(t *testing.T) {
	const n = 20_000
	var chains, hub []change
	for i := range n {
		if i%2000 > 0 {
			chains = append(chains, change{i - 1, i, 1})
		}
		hub = append(hub, change{i, n, 1})
	}
	steps := 0
	timelytest.Contents(t, timelytest.Schedule{}, func(c ints) ints {
		edges := collection.Symmetric(c)
		seeds := collection.Map(collection.KeySet(edges), func(k int, _ collection.Unit) (int, int) { return k, k })
		return collection.Propagate(seeds, edges, func(v int) int { steps++; return v })
	}, chains, hub)
	if steps > 25*n {
		t.Fatalf("%d steps for %d keys", steps, n)
	}
}

func TestLargeProductIsCounted(t *testing.T) {
	var values []change
	for i := range 1000 {
		values = append(values, change{0, i, 1})
	}
	got := timelytest.Contents(t, timelytest.Schedule{Workers: 2}, func(c ints) collection.Collection[int, int64] {
		return collection.Count(collection.Join(c, c, func(k, a, b int) (int, int) { return k, a + b }))
	}, values[:400], values[400:])
	expect(t, slices.Concat(got...), []collection.Change[int, int64]{{0, 160_000, 1}, {0, 1_000_000, 1}})
}

func TestRunawayReductionIsAnError(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a few seconds")
	}
	expectFailure(t, "does not settle", func(c ints) ints {
		return collection.Iterate(c, func(_ *loop.Context, c ints) ints {
			return collection.Min(collection.Map(c, func(k, v int) (int, int) { return k, v + 1 }))
		})
	}, change{1, 0, 1})
}

// Piled offers are taken while a send waits for credit, when more offers may be taken too.
func TestBulkPropagationUnderBackpressure(t *testing.T) {
	const n = 150_000
	r, out := rand.New(rand.NewPCG(3, 4)), map[int][]int{}
	edges := []change{{-1, 0, 1}}
	for range 8 * n {
		from, to := r.IntN(n), r.IntN(n)
		edges, out[from] = append(edges, change{from, to, 1}), append(out[from], to)
	}
	hops := bag{{0, 0}: 1}
	for seen, level, depth := map[int]bool{0: true}, []int{0}, 1; len(level) > 0; depth++ {
		var next []int
		for _, from := range level {
			for _, to := range out[from] {
				if !seen[to] {
					seen[to], next = true, append(next, to)
					hops.add(to, depth, 1)
				}
			}
		}
		level = next
	}
	for seed := range uint64(2) {
		g := timely.NewGraph()
		input, c := collection.NewInput[int, int](g, "edges")
		root := collection.Map(collection.Filter(c, func(k, _ int) bool { return k < 0 }), func(_, v int) (int, int) { return v, 0 })
		result := collection.Watch(collection.Propagate(root, c, func(hops int) int { return hops + 1 }))
		must(t, input.Send(t.Context(), edges...))
		must(t, timely.Run(t.Context(), g, timely.Config{Workers: 2 + int(seed%2), BatchBytes: 8 << 10, QueueBytes: 1, Simulation: worker.NewSimulation(seed)}))
		got, err := result.At(t.Context(), 0)
		if must(t, err); !slices.Equal(timelytest.Sorted(got), hops.changes()) {
			t.Fatalf("seed %d: %d distances, want %d, or others", seed, len(got), len(hops))
		}
	}
}
