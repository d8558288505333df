package graphio_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

func Example() {
	ctx := context.Background()
	f, err := graphio.Open(ctx, "testdata/roads.csv", graphio.Options{})
	if err != nil {
		panic(err)
	}
	defer func() { _ = f.Close() }()

	// Name holds any id; f.IDKind tells when a faster type is likely to do.
	g := timely.NewGraph()
	roads := timely.Collect(graphio.ReadWeighted[graphio.Name](g, f).Edges)
	if err := timely.Run(ctx, g, timely.Config{}); err != nil {
		panic(err)
	}
	fmt.Println(roads.At(ctx, 0))
	// Output: [{Bad Ems Koblenz 17.5} {Koblenz Bonn 65}] <nil>
}

func ExampleReadChange() {
	changes, err := graphio.OpenChanges(context.Background(), "testdata/changes.txt", graphio.ChangeOptions{})
	if err != nil {
		panic(err)
	}
	defer func() { _ = changes.Close() }()
	for {
		c, err := graphio.ReadChange[uint32](changes)
		switch {
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			panic(err)
		case c.Op == graphio.Commit:
			fmt.Println("commit")
		default:
			fmt.Println(c.Op, c.From, c.To)
		}
	}
	// Output:
	// 1 4 7
	// -1 1 2
	// commit
}

func ExampleGrid() {
	g, err := graphio.Grid(4)
	if err != nil {
		panic(err)
	}
	edges := make([]graphio.Edge[uint32], g.Edges())
	g.Fill(edges, 0)
	fmt.Println(edges)
	// Output: [{0 1} {2 3} {0 2} {1 3}]
}
