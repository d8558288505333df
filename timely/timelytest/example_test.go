package timelytest_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

// exampleT stands for the *testing.T that a test has and an example does not.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Context() context.Context          { return context.Background() }
func (exampleT) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func ExampleRun() {
	var t exampleT
	counts := timelytest.Run(t, timelytest.Schedule{Workers: 3}, timely.Count[string], []string{"to", "be", "to"}, []string{"be"})
	fmt.Println(counts)
	// Output: [[{be 1} {to 2}] [{be 1}]]
}

func ExampleTry() {
	_, err := timelytest.Try(context.Background(), timelytest.Schedule{}, func(in timely.Stream[int]) timely.Stream[int] {
		return timely.Map(in, func(n int) int { return 12 / n })
	}, []int{3, 0})
	fmt.Println(strings.Contains(err.Error(), "divide by zero"))
	// Output: true
}

func ExampleContents() {
	type order = collection.Change[string, int]
	var t exampleT
	totals := timelytest.Contents(t, timelytest.Seeded(4), collection.Sum[string, int],
		[]order{{Key: "ada", Value: 30, Weight: 1}, {Key: "alan", Value: 5, Weight: 2}},
		[]order{{Key: "ada", Value: 30, Weight: -1}})
	fmt.Println(totals)
	// Output: [[{ada 30 1} {alan 10 1}] [{alan 10 1}]]
}

func ExampleCheckIncremental() {
	type bid = collection.Change[string, int]
	var t exampleT
	for seed := range uint64(2) { // in a test, range over Schedules
		s := timelytest.Seeded(seed)
		timelytest.CheckIncremental(t, s, collection.Max[string, int],
			[]bid{{Key: "lamp", Value: 10, Weight: 1}, {Key: "lamp", Value: 25, Weight: 1}},
			[]bid{{Key: "lamp", Value: 25, Weight: -1}})
		fmt.Println("right under seed", s.Seed)
	}
	// Output:
	// right under seed 0
	// right under seed 1
}

func ExampleAddCollection() {
	type row = collection.Change[int, string]
	type table = collection.Collection[int, string]
	var t exampleT
	shipped := timelytest.Contents(t, timelytest.Seeded(4), func(orders table) collection.Collection[string, string] {
		towns := timelytest.AddCollection(orders.Scope(), "towns",
			[]row{{Key: 1, Value: "Leeds", Weight: 1}},
			[]row{{Key: 1, Value: "Leeds", Weight: -1}, {Key: 1, Value: "York", Weight: 1}})
		return collection.Join(orders, towns, func(_ int, item, town string) (string, string) { return item, town })
	}, []row{{Key: 1, Value: "lamp", Weight: 1}}, nil)
	fmt.Println(shipped)
	// Output: [[{lamp Leeds 1}] [{lamp York 1}]]
}
