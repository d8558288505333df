package timelytest

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/pregel"
	"github.com/gyre/gyre/timely/graph/static"
	"github.com/gyre/gyre/timely/window"
)

type (
	numbers = timely.Stream[int]
	texts   = timely.Stream[string]
)

func printed[T any](in timely.Stream[T]) texts {
	return timely.Map(in, func(record T) string { return fmt.Sprint(record) })
}

func windows(in numbers) texts {
	events, late := window.Assign(in, func(n int) time.Time { return time.Unix(int64(n), 0) }, 5*time.Second)
	keyed := window.KeyBy(events, func(n int) (int, int) { return n % 7, n })
	sums := func(kind window.Kind) texts {
		return printed(window.Aggregate(keyed, kind, window.Sum[int]()).Values())
	}
	pairs := window.IntervalJoin(keyed, keyed, 0, 20*time.Second, func(_ int, a, b window.Event[int]) string { return fmt.Sprint(a, b) })
	return printed(late.Events).Concat(sums(window.Sliding(20*time.Second, 10*time.Second)), sums(window.Session(8*time.Second)), pairs.Values())
}

func graphs(in numbers) texts {
	g := static.Graph[uint32]{Edges: timely.Map(in, func(n int) graphio.Edge[uint32] {
		return graphio.Edge[uint32]{From: uint32(n % 23), To: uint32(n % 17)}
	})}
	sent := pregel.NewAggregator(0, func(a, b int) int { return a + b })
	edges := timely.Map(in, func(n int) pregel.Edge[int, int] { return pregel.Edge[int, int]{From: n % 23, To: n % 17} })
	return printed(static.CDLP(g, 3)).Concat(printed(pregel.Run(edges, pregel.Program[int, int, int, int]{
		MaxSupersteps: 3, Aggregators: []pregel.AnyAggregator{sent},
		Compute: func(v *pregel.Vertex[int, int, int, int], messages []int) {
			sum := sent.Value(v) + 1
			for _, m := range messages {
				sum += m
			}
			sent.Add(v, sum)
			v.Value = sum
			v.SendAll(sum)
		},
	})))
}

func vectors(in numbers) texts {
	sums := timely.AllReduce(timely.Map(in, func(n int) []int { return append(make([]int, 2048), n) }), func(a, b int) int { return a + b })
	last := timely.Distinct(timely.Map(sums, func(sum []int) int { return sum[2048] }))
	return timely.Cross(in, last, func(n, sum int) string { return fmt.Sprint(n, sum) })
}

// The packages' own tests hold one worker's results to their oracles.
func TestLibrariesGiveTheSameWithAnyStageOnFewerWorkers(t *testing.T) {
	for name, build := range map[string]func(numbers) texts{"windows": windows, "graphs": graphs, "vectors": vectors} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			must := func(err error) {
				if t.Helper(); err != nil {
					t.Fatal(err)
				}
			}
			p := script[int, string]{build: build}
			c, err := p.start(ctx, Schedule{}, timely.Config{})
			must(err)
			stages := c.members[0].Stats().Stages
			c.close()
			for e := range 2 * len(stages) {
				var epoch []int
				for i := range 20 {
					epoch = append(epoch, 30*e+i*i%47)
				}
				p.epochs = append(p.epochs, epoch)
			}
			c, err = p.start(ctx, Schedule{Processes: 2, Workers: 2}, timely.Config{})
			must(err)
			defer c.close()
			for e, want := range p.mustRun(t, Schedule{}) {
				shares := map[string]int{stages[e/2].ID: 1 + e%2*2}
				must(c.members[0].Rescale(ctx, timely.Shape{Stages: shares}))
				got, err := c.play(ctx, false, e+1)
				if must(err); !reflect.DeepEqual(got[0], want) {
					t.Fatalf("with %v:\ngot  %v\nwant %v", shares, got[0], want)
				}
			}
			must(c.finish(ctx))
		})
	}
}

func TestAnInputMustBeInEveryProcess(t *testing.T) {
	on := func(workers int) ([][]int, error) {
		return Try(t.Context(), Schedule{Processes: 2, Workers: 2}, func(in numbers) numbers {
			in.Stage().On(workers)
			return in
		}, []int{1, 2, 3, 4})
	}
	if got, err := on(2); err == nil || !strings.Contains(err.Error(), "must run in each of the 2 processes") {
		t.Errorf("in one process: got %v, %v", got, err)
	}
	if got, err := on(3); err != nil || !reflect.DeepEqual(got, [][]int{{1, 2, 3, 4}}) {
		t.Errorf("in both: got %v, %v", got, err)
	}
}
