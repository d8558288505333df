package checkpoint_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gyre/gyre/timely/checkpoint"
)

func ExampleVerify() {
	info, err := checkpoint.Verify(context.Background(), checkpoint.Dir("testdata/v1"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("epoch %d, attempt %d, taken %s\n", info.Epoch, info.Attempt, info.Time.Format("2006-01-02"))
	for _, state := range info.States {
		fmt.Printf("%s/%s, parts: %d\n", state.Stage, state.Name, state.Parts)
	}
	// Output:
	// epoch 9, attempt 2, taken 2027-01-04
	// count/totals, parts: 19
	// read/positions, parts: 1
}
