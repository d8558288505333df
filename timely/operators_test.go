package timely_test

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

type (
	numbers = timely.Stream[int]
	texts   = timely.Stream[string]
	pair    = timely.Pair[int, int]
)

func printed[T any](in timely.Stream[T]) texts {
	return timely.Map(in, func(record T) string { return fmt.Sprint(record) })
}

func byResidue(in numbers) timely.Stream[pair] {
	return timely.Map(in, func(n int) pair { return pair{Key: n % 97, Value: n} })
}

func multiples(in numbers, of int) numbers {
	return timely.Filter(in, func(n int) bool { return n%of == 0 })
}

// residues is the sequential form of byResidue(multiples(in, of)), grouped and sorted.
func residues(in []int, of int) (groups [97][]int) {
	for _, n := range slices.Sorted(slices.Values(in)) {
		if n%of == 0 {
			groups[n%97] = append(groups[n%97], n)
		}
	}
	return groups
}

func eachRecord(f func(n int, emit func(any))) func([]int, func(any)) {
	return func(in []int, emit func(any)) {
		for _, n := range in {
			f(n, emit)
		}
	}
}

func distinctWhere(keep func(int) bool) func([]int, func(any)) {
	return func(in []int, emit func(any)) {
		for _, n := range slices.Compact(slices.Sorted(slices.Values(in))) {
			if keep(n) {
				emit(n)
			}
		}
	}
}

var operators = map[string]struct {
	build  func(numbers) texts
	oracle func(in []int, emit func(any))
}{
	"FlatMap and Inspect": {
		func(in numbers) texts {
			return printed(timely.FlatMap(timely.Inspect(in, func(timely.Time, int) {}), func(n int, emit func(int)) {
				for i := range n % 4 {
					emit(n * i)
				}
			}))
		},
		eachRecord(func(n int, emit func(any)) {
			for i := range n % 4 {
				emit(n * i)
			}
		}),
	},
	"Branch and Concat": {
		func(in numbers) texts {
			parts := timely.Branch(in, 3, func(n int) int { return n % 3 })
			return printed(parts[1].Concat(parts[2], parts[2]))
		},
		eachRecord(func(n int, emit func(any)) {
			for range n % 3 {
				emit(n)
			}
		}),
	},
	"Distinct": {func(in numbers) texts { return timely.Distinct(printed(in)) }, distinctWhere(func(int) bool { return true })},
	"Union": {
		func(in numbers) texts { return printed(timely.Union(multiples(in, 2), multiples(in, 3))) },
		distinctWhere(func(n int) bool { return n%2 == 0 || n%3 == 0 }),
	},
	"Intersect": {
		func(in numbers) texts { return printed(timely.Intersect(multiples(in, 2), multiples(in, 3))) },
		distinctWhere(func(n int) bool { return n%6 == 0 }),
	},
	"Except": {
		func(in numbers) texts { return printed(timely.Except(multiples(in, 2), multiples(in, 3))) },
		distinctWhere(func(n int) bool { return n%2 == 0 && n%3 != 0 }),
	},
	"Count": {
		func(in numbers) texts { return printed(timely.Count(in)) },
		func(in []int, emit func(any)) {
			counts := map[int]int{}
			for _, n := range in {
				counts[n]++
			}
			for n, count := range counts {
				emit(pair{Key: n, Value: count})
			}
		},
	},
	"Aggregate": {
		func(in numbers) texts {
			return printed(timely.Aggregate(byResidue(in),
				func(all *[]int, n int) { *all = append(*all, n); slices.Sort(*all) },
				func(all *[]int, more []int) { *all = append(*all, more...); slices.Sort(*all) }))
		},
		groupsOracle,
	},
	"GroupBy": {
		func(in numbers) texts {
			return timely.GroupBy(byResidue(in), func(key int, values []int, emit func(string)) {
				slices.Sort(values)
				emit(fmt.Sprintf("{%d %v}", key, values))
				clear(append(values, 0))
			})
		},
		groupsOracle,
	},
	"Sum": {
		func(in numbers) texts {
			return printed(timely.Sum(timely.Map(in, func(n int) timely.Pair[int, float64] {
				return timely.Pair[int, float64]{Key: n % 97, Value: math.Pow(-1.1, float64(n))}
			})))
		},
		func(in []int, emit func(any)) {
			for key, group := range residues(in, 1) {
				sum := new(big.Float).SetPrec(2200)
				for _, n := range group {
					sum.Add(sum, big.NewFloat(math.Pow(-1.1, float64(n))))
				}
				if rounded, _ := sum.Float64(); len(group) > 0 {
					emit(fmt.Sprintf("{%d %v}", key, rounded))
				}
			}
		},
	},
	"CoGroup": {
		func(in numbers) texts {
			return timely.CoGroup(byResidue(multiples(in, 5)), byResidue(multiples(in, 7)), func(key int, as, bs []int, emit func(string)) {
				slices.Sort(as)
				slices.Sort(bs)
				emit(fmt.Sprint(key, as, bs))
			})
		},
		func(in []int, emit func(any)) {
			left, right := residues(in, 5), residues(in, 7)
			for key := range left {
				if len(left[key])+len(right[key]) > 0 {
					emit(fmt.Sprint(key, left[key], right[key]))
				}
			}
		},
	},
	"Cross with a constant in a loop": {
		func(in numbers) texts {
			divisors := timely.Filter(timely.Distinct(in), func(n int) bool { return n == 7 })
			return printed(loop.Iterate(in, "divide", func(l *loop.Context, in numbers) (again, out numbers) {
				quotients := timely.Cross(in, loop.Constant(l, divisors), func(n, divisor int) int { return n / divisor })
				return timely.Filter(quotients, func(n int) bool { return n > 0 }), quotients
			}))
		},
		func(in []int, emit func(any)) {
			for _, n := range in {
				for more := slices.Contains(in, 7); more; more = n > 0 {
					n /= 7
					emit(n)
				}
			}
		},
	},
	"Join": {
		func(in numbers) texts {
			return timely.Join(byResidue(multiples(in, 2)), byResidue(multiples(in, 3)), func(key, a, b int) string { return fmt.Sprint(key, a, b) })
		},
		func(in []int, emit func(any)) {
			for _, a := range in {
				for _, b := range in {
					if a%2 == 0 && b%3 == 0 && a%97 == b%97 {
						emit(fmt.Sprint(a%97, a, b))
					}
				}
			}
		},
	},
}

func groupsOracle(in []int, emit func(any)) {
	for key, group := range residues(in, 1) {
		if len(group) > 0 {
			emit(fmt.Sprintf("{%d %v}", key, group))
		}
	}
}

func TestOperatorsMatchSequentialCode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var epochs [][]int
	for _, size := range []int{600, 0, 1, 40, 0, 0, 900, 3, 200} {
		records := make([]int, size)
		for i := range records {
			records[i] = random.IntN(500)
		}
		epochs = append(epochs, records)
	}
	for name, c := range operators {
		t.Run(name, func(t *testing.T) {
			eachLayout(t, func(t *testing.T, l layout) {
				for epoch, got := range transform(t, l, epochs, c.build) {
					var want []string
					c.oracle(epochs[epoch], func(record any) { want = append(want, fmt.Sprint(record)) })
					wantRecords(t, got, want)
				}
			})
		})
	}
}

func TestCountPassesOnPartialResultsOfManyKeys(t *testing.T) {
	const keys = 150_000
	g := timely.NewGraph()
	result := timely.Collect(timely.Count(timely.Generate(g, "twice", func(_ *timely.Vertex, out *timely.Output[int]) error {
		out.SendAll(upTo(keys))
		return nil
	})))
	start(t, g, timely.Config{Workers: 2})
	counts, err := result.At(bounded(t), 0)
	if check(t, err); len(counts) != keys || slices.ContainsFunc(counts, func(p timely.Pair[int, int64]) bool { return p.Value != 2 }) {
		t.Errorf("got %d keys, want %d that each occur twice", len(counts), keys)
	}
}

// located pairs each record with the worker that a partition gives it to.
func located[T any](in timely.Stream[T], by exchange.Partition[T], workers int) timely.Stream[timely.Pair[int, T]] {
	stage := scope.NewStage(in.Scope(), "locate").On(workers)
	inlet, outlet := scope.AddInput(stage, in, by), scope.AddOutput[timely.Pair[int, T]](stage)
	stage.Build(func(v *timely.Vertex) {
		out := outlet.Open(v)
		inlet.OnRecv(v, func(_ timely.Time, batch []T) error {
			for _, record := range batch {
				out.Send(timely.Pair[int, T]{Key: v.Worker(), Value: record})
			}
			return nil
		})
	})
	return outlet.Stream()
}

func TestPartitionsPlaceRecordsAsTheySay(t *testing.T) {
	const records = 1200
	key, err := exchange.NewKey[int]()
	check(t, err)
	eachLayout(t, func(t *testing.T, l layout) {
		for _, workers := range slices.Compact([]int{l.peers(), max(1, l.peers()-1)}) {
			owner := func(k int) int { return exchange.Owner(exchange.Group(key.Hash(k)), workers) }
			for name, c := range map[string]struct {
				by     exchange.Partition[int]
				worker func(n int) int // nil if any will do
			}{
				"Pipeline":    {exchange.Pipeline[int](), func(n int) int { return n % l.peers() % workers }},
				"ByValue":     {exchange.ByValue[int](), owner},
				"ByKey":       {exchange.ByKey(func(n int) int { return n / 10 }), func(n int) int { return owner(n / 10) }},
				"Gather":      {exchange.Gather[int](), func(int) int { return 0 }},
				"GatherLocal": {exchange.GatherLocal[int](), func(n int) int { return n % l.peers() / l.workers * l.workers }},
				"ToWorker":    {exchange.ToWorker[int](workers - 1), func(int) int { return workers - 1 }},
				"Custom":      {exchange.Custom(func(n, workers int) int { return n / 7 % workers }), func(n int) int { return n / 7 % workers }},
				"RoundRobin":  {by: exchange.RoundRobin[int]()},
				"LocalFirst":  {by: exchange.LocalFirst[int]()},
				"Broadcast":   {by: exchange.Broadcast[int]()},
			} {
				t.Run(fmt.Sprint(name, " to ", workers), func(t *testing.T) {
					shares := make([][]int, workers)
					for _, p := range transform(t, l, [][]int{nil}, func(in numbers) timely.Stream[pair] {
						return located(timely.Unary(in, "numbers", exchange.Pipeline[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
							for n := v.Worker(); n < records; n += v.Workers() {
								out.Send(n)
							}
							return ignore[int]
						}), c.by, workers)
					})[0] {
						if shares[p.Key] = append(shares[p.Key], p.Value); c.worker != nil && p.Key != c.worker(p.Value) {
							t.Fatalf("%d went to worker %d, want %d", p.Value, p.Key, c.worker(p.Value))
						}
					}
					for worker, share := range shares {
						if name == "Broadcast" {
							wantRecords(t, share, upTo(records))
						} else if name == "RoundRobin" && len(share) < records/workers*9/10 {
							t.Errorf("worker %d got only %d records", worker, len(share))
						}
					}
					if name != "Broadcast" {
						wantRecords(t, slices.Concat(shares...), upTo(records))
					}
				})
			}
		}
	})
}

// meet sends two equal forms of each key from different processes.
func meet[K comparable](t *testing.T, key func(i int, other bool) K) {
	const keys = 2000
	l := layout{2, 2}
	var records []K
	for i := range 2 * keys {
		records = append(records, key(i%keys, i >= keys))
	}
	shares := make([]int, l.peers())
	got := transform(t, l, [][]K{records}, func(in timely.Stream[K]) timely.Stream[timely.Pair[int, timely.Pair[K, int64]]] {
		return located(timely.Count(in), exchange.Pipeline[timely.Pair[K, int64]](), l.peers())
	})[0]
	for _, p := range got {
		if shares[p.Key]++; p.Value.Value != 2 {
			t.Fatalf("%v was counted %d times", p.Value.Key, p.Value.Value)
		}
	}
	if len(got) != keys || slices.Min(shares) < keys/l.peers()*8/10 {
		t.Errorf("the workers got %v of %d keys", shares, keys)
	}
}

func TestAwkwardKeysSpreadAndMeet(t *testing.T) {
	type padded struct {
		Small byte
		Large int64
		Zero  float64
	}
	meet(t, func(i int, _ bool) int { return i * 1024 })
	meet(t, func(i int, _ bool) string { return fmt.Sprint("key ", i) })
	meet(t, func(i int, other bool) padded {
		if other {
			return padded{1, int64(i), math.Copysign(0, -1)}
		}
		return padded{1, int64(i), 0}
	})
	meet(t, func(i int, other bool) time.Time {
		if other {
			return time.Unix(int64(i), 0).In(time.FixedZone("east", 3600))
		}
		return time.Unix(int64(i), 0).UTC()
	})
}

type rich struct {
	hidden int
	When   time.Time
	List   []string
	index  map[string][]int
	Next   *rich
}

func newRich(i int) rich {
	return rich{i, time.Unix(int64(i), 5).UTC(), []string{"a", fmt.Sprint(i)}, map[string][]int{"k": {i}}, &rich{hidden: -i}}
}

func TestRichRecordsCrossProcessesWhole(t *testing.T) {
	got := transform(t, layout{2, 2}, [][]int{upTo(100)}, func(in numbers) timely.Stream[rich] {
		return timely.Exchange(timely.Map(in, newRich), exchange.ToWorker[rich](3))
	})[0]
	slices.SortFunc(got, func(a, b rich) int { return a.hidden - b.hidden })
	for i := range 100 {
		if i >= len(got) || !reflect.DeepEqual(got[i], newRich(i)) {
			t.Fatalf("record %d did not arrive whole", i)
		}
	}
}

func TestRecordThatCannotCrossIsRefusedOnlyWhereItMust(t *testing.T) {
	type job struct{ Callback func() }
	build := func(by exchange.Partition[job]) program {
		return func(ctx context.Context, config timely.Config) error {
			g := timely.NewGraph()
			timely.Exchange(timely.Map(countTo(g, 10_000), func(int) job { return job{func() {}} }), by)
			return timely.Run(ctx, g, config)
		}
	}
	layout{1, 2}.run(t, build(exchange.RoundRobin[job]()))
	layout{2, 2}.run(t, build(exchange.LocalFirst[job]()))
	for _, err := range (layout{2, 1}).try(t, build(exchange.RoundRobin[job]())) {
		wantError(t, err, `stage "exchange" (operators_test.go:`, "Callback")
	}
}

func TestConsumerThatEditsItsBatchHarmsNoOther(t *testing.T) {
	eachLayout(t, func(t *testing.T, l layout) {
		editors(t, l, func(n int) int { return n }, func(n *int) (was int) { was, *n = *n, -1; return was })
		editors(t, l, func(n int) []int { return []int{n} }, func(s *[]int) (was int) { was, (*s)[0] = (*s)[0], -1; return was })
	})
}

// editors gives one stream to consumers that each spoil what they read.
func editors[T any](t *testing.T, l layout, wrap func(int) T, spoil func(*T) int) {
	partitions := []exchange.Partition[T]{
		exchange.Pipeline[T](), exchange.RoundRobin[T](), exchange.LocalFirst[T](),
		exchange.Gather[T](), exchange.Broadcast[T](), exchange.Pipeline[T](),
	}
	got := transform(t, l, [][]int{upTo(300)}, func(in numbers) numbers {
		shared := timely.Map(in, wrap)
		var seen []numbers
		for _, by := range partitions {
			seen = append(seen, timely.Unary(shared, "edit", by, func(_ *timely.Vertex, out *timely.Output[int]) timely.Recv[T] {
				return func(_ timely.Time, batch []T) error {
					for i := range batch {
						out.Send(spoil(&batch[i]))
					}
					return nil
				}
			}))
		}
		return seen[0].Concat(seen[1:]...)
	})
	wantRecords(t, got[0], slices.Repeat(upTo(300), len(partitions)-1+l.peers()))
}
