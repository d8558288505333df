package collection_test

import (
	"context"
	"fmt"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// A transaction changes two collections in one epoch, so no reader sees the lamp in both.
func ExampleInput_InsertIn() {
	ctx, g := context.Background(), timely.NewGraph()
	shelf, shelved := collection.NewInput[string, string](g, "shelf")
	van, loaded := collection.NewInput[string, string](g, "van")
	places := collection.NewView(shelved.Concat(loaded))
	run, err := timely.Start(ctx, g, timely.Config{})
	orExit(err)
	defer run.Close()
	orExit(shelf.Insert(ctx, "lamp", "aisle 4"))
	run.Advance()

	tx := run.Begin()
	shelf.RemoveIn(tx, "lamp", "aisle 4")
	van.InsertIn(tx, "lamp", "van 2")
	epoch, err := tx.Commit(ctx)
	orExit(err)

	snapshot, err := places.At(ctx, epoch)
	orExit(err)
	for record := range snapshot.All() {
		fmt.Println(record)
	}
	// Output: {lamp van 2 1}
}
