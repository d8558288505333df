package pregel_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/pregel"
)

// Shortest distances from one town.
func ExampleRun() {
	g := timely.NewGraph()
	input, roads := timely.NewInput[pregel.Edge[string, float64]](g, "roads")
	distances := timely.Collect(pregel.Run(roads, pregel.Program[string, float64, float64, float64]{
		Combine: math.Min,
		Compute: func(v *pregel.Vertex[string, float64, float64, float64], offers []float64) {
			if v.Superstep() == 0 {
				if v.Value = math.Inf(1); v.ID == "Ayr" {
					offers = []float64{0}
				}
			}
			if len(offers) > 0 && offers[0] < v.Value {
				v.Value = offers[0]
				for road, length := range v.Edges() {
					v.SendAlong(road, v.Value+length)
				}
			}
			v.VoteToHalt()
		},
	}))

	ctx := context.Background()
	if err := input.Send(ctx, []pregel.Edge[string, float64]{
		{From: "Ayr", To: "Bath", Value: 7}, {From: "Ayr", To: "Cork", Value: 2}, {From: "Cork", To: "Bath", Value: 3},
	}...); err != nil {
		log.Fatal(err)
	}
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		log.Fatal(err)
	}
	towns, err := distances.At(ctx, 0)
	slices.SortFunc(towns, func(a, b timely.Pair[string, float64]) int { return strings.Compare(a.Key, b.Key) })
	fmt.Println(towns, err)
	// Output: [{Ayr 0} {Bath 5} {Cork 2}] <nil>
}
