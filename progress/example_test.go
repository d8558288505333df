package progress_test

import (
	"fmt"

	"github.com/gyre/gyre/progress"
)

// Epochs overlap inside a loop, so two times need not be in order.
func ExampleTime() {
	a, b := progress.At(0, 5), progress.At(1, 2)
	fmt.Println(a.LessEqual(b), b.LessEqual(a))
	fmt.Println(a.Join(b))
	// Output:
	// false false
	// epoch 1, iteration 5
}

func ExampleTimeMap() {
	var pending progress.TimeMap[string]
	later, _ := pending.Put(progress.At(7))
	*later = "later"
	sooner, _ := pending.Put(progress.At(3))
	*sooner = "sooner"
	for t, note := range pending.All() {
		fmt.Println(t, *note)
	}
	// Output:
	// epoch 3 sooner
	// epoch 7 later
}
