package s3store_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/checkpoint/s3store"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := s3store.Open(ctx, "s3://my-bucket/checkpoints/wcc")
	if err != nil {
		log.Fatal(err)
	}
	info, err := checkpoint.Describe(ctx, store)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("a restart would resume from epoch", info.Epoch)
}
