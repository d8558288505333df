package timely_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/timely"
)

// show runs a dataflow on one epoch of records, and prints its result in order.
func show[T any](records []T, build func(timely.Stream[T]) timely.Stream[string]) {
	ctx, g := context.Background(), timely.NewGraph()
	input, stream := timely.NewInput[T](g, "in")
	timely.Subscribe(build(stream), func(_ uint64, results []string) error {
		slices.Sort(results)
		fmt.Println(strings.Join(results, "\n"))
		return nil
	})
	if err := input.Send(ctx, records...); err != nil {
		log.Panic(err)
	}
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		log.Panic(err)
	}
}

func ExampleGroupBy() {
	type visit = timely.Pair[string, int]
	show([]visit{{"ada", 30}, {"alan", 5}, {"ada", 10}, {"ada", 20}}, func(visits timely.Stream[visit]) timely.Stream[string] {
		return timely.GroupBy(visits, func(name string, minutes []int, emit func(string)) {
			slices.Sort(minutes)
			emit(fmt.Sprint(name, " has the median ", minutes[len(minutes)/2]))
		})
	})
	// Output:
	// ada has the median 20
	// alan has the median 5
}

// Give each record its share of the total.
func ExampleCross() {
	type votes = timely.Pair[string, float64]
	show([]votes{{"yes", 30}, {"no", 10}}, func(counts timely.Stream[votes]) timely.Stream[string] {
		total := timely.Sum(timely.Map(counts, func(v votes) votes { return votes{"all", v.Value} }))
		return timely.Cross(counts, total, func(v, all votes) string { return fmt.Sprint(v.Key, " ", v.Value/all.Value) })
	})
	// Output:
	// no 0.25
	// yes 0.75
}

func ExampleAsync() {
	lookUp := func(_ context.Context, id int) (string, error) { return fmt.Sprint("user ", id), nil }
	show([]int{1, 2}, func(ids timely.Stream[int]) timely.Stream[string] { return timely.Async(ids, 16, lookUp) })
	// Output:
	// user 1
	// user 2
}

func ExampleComputation_AutoAdvance() {
	ctx, g := context.Background(), timely.NewGraph()
	input, words := timely.NewInput[string](g, "words")
	result := timely.Collect(words)
	run, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer run.Close()
	if err := run.AutoAdvance(timely.Cadence{Every: 10 * time.Millisecond}); err != nil {
		log.Panic(err)
	}
	if err := input.Send(ctx, "tide"); err != nil {
		log.Panic(err)
	}
	for epoch, err := range result.All(ctx) {
		fmt.Println(epoch.Records, err)
		break
	}
	// Output: [tide] <nil>
}

// A table stands for a database, which would keep the job, its newest attempt and its
// position in a row, and commit that in one transaction with the records.
type table struct {
	attempt  timely.Attempt
	position uint64
	rows     []string
}

func (t *table) Open(_ context.Context, attempt timely.Attempt) (uint64, error) {
	if attempt.Job != t.attempt.Job {
		t.position, t.rows = 0, nil
	}
	t.attempt = attempt
	return t.position, nil
}

func (t *table) Commit(_ context.Context, epochs []timely.Epoch[string], next uint64) error {
	for _, epoch := range epochs {
		t.rows = append(t.rows, epoch.Records...)
	}
	t.position = next
	return nil
}

func (*table) Close(bool) error { return nil }

func ExampleDeliver() {
	g, out := timely.NewGraph(), new(table)
	timely.Deliver(timely.Generate(g, "rows", func(v *timely.Vertex, out *timely.Output[string]) error {
		if v.Worker() == 0 {
			out.Send("tide")
		}
		return nil
	}), "table", out)
	err := timely.Run(context.Background(), g, timely.Config{})
	fmt.Println(out.rows, out.position, err)
	// Output: [tide] 1 <nil>
}
