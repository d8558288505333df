package static_test

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
	"github.com/gyre/gyre/timely/graph/static"
)

func ExampleWCC() {
	ctx, g := context.Background(), timely.NewGraph()
	input, edges := timely.NewInput[graphio.Edge[uint32]](g, "edges")
	components := timely.Collect(static.WCC(static.Graph[uint32]{Edges: edges}))

	if err := input.Send(ctx, []graphio.Edge[uint32]{{From: 3, To: 2}, {From: 1, To: 2}, {From: 9, To: 7}}...); err != nil {
		log.Fatal(err)
	}
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		log.Fatal(err)
	}
	labels, err := components.At(ctx, 0)
	slices.SortFunc(labels, func(a, b timely.Pair[uint32, uint32]) int { return cmp.Compare(a.Key, b.Key) })
	fmt.Println(labels, err)
	// Output: [{1 1} {2 1} {3 1} {7 7} {9 7}] <nil>
}
