package connect_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

// The file has a title, semicolons, decimal commas and one bad row.
func ExampleReadCSV() {
	type Sale struct {
		Shop   string
		Amount float64
	}
	g := timely.NewGraph()
	sales := connect.ReadCSV[Sale](g, "testdata/sales.csv", connect.ReadOptions{Rejects: func(bad timely.Stream[connect.BadRecord]) {
		timely.Inspect(bad, func(_ timely.Time, r connect.BadRecord) { fmt.Printf("line %d: %s\n", r.Position, r.Cause) })
	}})
	totals := timely.Sum(timely.Map(sales, func(s Sale) timely.Pair[string, float64] {
		return timely.Pair[string, float64]{Key: s.Shop, Value: s.Amount}
	}))
	connect.WriteCSV(totals, "-", connect.WriteOptions{Columns: map[string]string{"Key": "shop", "Value": "total"}})
	if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// line 6: Amount: "n/a" is not a number
	// shop,total
	// Bonn,7.25
	// Köln,1236.5
}

func ExampleFromSeq() {
	type Square struct{ N, Square int }
	g := timely.NewGraph()
	numbers := connect.FromSeq(g, slices.Values([]int{1, 2, 3}), timely.Cadence{})
	connect.WriteJSONLines(timely.Map(numbers, func(n int) Square { return Square{n, n * n} }), "-", connect.WriteOptions{})
	if err := timely.Run(context.Background(), g, timely.Config{}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"N":1,"Square":1}
	// {"N":2,"Square":4}
	// {"N":3,"Square":9}
}
