package timely_test

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// Count the words of each epoch as it is sent.
func Example() {
	ctx, g := context.Background(), timely.NewGraph()
	input, lines := timely.NewInput[string](g, "lines")
	words := timely.FlatMap(lines, func(line string, emit func(string)) {
		for word := range strings.FieldsSeq(line) {
			emit(word)
		}
	})
	result := timely.Collect(timely.Count(words))

	run, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer run.Close()
	for _, line := range []string{"to be or not to be", "be quick"} {
		if err := input.Send(ctx, line); err != nil {
			log.Panic(err)
		}
		counts, err := result.At(ctx, run.Advance())
		if err != nil {
			log.Panic(err)
		}
		slices.SortFunc(counts, func(a, b timely.Pair[string, int64]) int { return strings.Compare(a.Key, b.Key) })
		fmt.Println(counts)
	}
	// Output:
	// [{be 2} {not 1} {or 1} {to 2}]
	// [{be 1} {quick 1}]
}

func ExampleAggregate() {
	g := timely.NewGraph()
	type reading = timely.Pair[string, int]
	readings := timely.Generate(g, "readings", func(v *timely.Vertex, out *timely.Output[reading]) error {
		for i := v.Worker(); i < 100; i += v.Workers() {
			out.Send(reading{Key: "boiler", Value: i})
		}
		return nil
	})
	keepMax := func(highest *int, n int) { *highest = max(*highest, n) }
	timely.Subscribe(timely.Aggregate(readings, keepMax, keepMax), func(_ uint64, highest []reading) error {
		fmt.Println(highest)
		return nil
	})
	if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
		log.Panic(err)
	}
	// Output: [{boiler 99}]
}

// A transaction puts both sides of a join in one epoch.
func ExampleJoin() {
	ctx, g := context.Background(), timely.NewGraph()
	type row = timely.Pair[int, string]
	customers, names := timely.NewInput[row](g, "customers")
	orders, items := timely.NewInput[row](g, "orders")
	result := timely.Collect(timely.Join(names, items, func(_ int, name, item string) string { return name + ": " + item }))

	run, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer run.Close()
	tx := run.Begin()
	customers.SendIn(tx, row{Key: 1, Value: "Ada"}, row{Key: 2, Value: "Grace"})
	orders.SendIn(tx, row{Key: 2, Value: "compiler"})
	epoch, err := tx.Commit(ctx)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.At(ctx, epoch))
	// Output: [Grace: compiler] <nil>
}

func ExampleSource() {
	ctx, g := context.Background(), timely.NewGraph()
	squares := timely.Source(g, "squares", func(v *timely.Vertex, out *timely.Output[uint64]) timely.Pull {
		return func(epoch uint64) (timely.Status, error) {
			if v.Worker() > 0 || epoch == 3 {
				return timely.Done, nil
			}
			out.Send(epoch * epoch)
			return timely.EndOfEpoch, nil
		}
	})
	result := timely.Collect(squares)

	run, err := timely.Start(ctx, g, timely.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer run.Close()
	for epoch, err := range result.All(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(epoch.Number, epoch.Records)
	}
	// Output:
	// 0 [0]
	// 1 [1]
	// 2 [4]
}

// A custom vertex that sends each epoch's total once the epoch is complete.
func ExampleUnary() {
	g := timely.NewGraph()
	ones := timely.Generate(g, "ones", func(_ *timely.Vertex, out *timely.Output[int]) error {
		out.Send(1)
		return nil
	})
	totals := timely.Unary(ones, "total", exchange.Gather[int](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[int] {
		sums := map[timely.Time]int{}
		v.OnNotify(func(t timely.Time) error {
			out.Send(sums[t])
			delete(sums, t)
			return nil
		})
		return func(t timely.Time, batch []int) error {
			for _, n := range batch {
				sums[t] += n
			}
			v.NotifyAt(t)
			return nil
		}
	})
	timely.Inspect(totals, func(t timely.Time, total int) { fmt.Println(t, "has", total) })
	if err := timely.Run(context.Background(), g, timely.Config{Workers: 4}); err != nil {
		log.Panic(err)
	}
	// Output: epoch 0 has 4
}
