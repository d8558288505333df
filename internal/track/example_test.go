package track_test

import (
	"fmt"

	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// A record in flight keeps its epoch open after its sender has moved on.
func ExampleTracker() {
	const sender, receiver = 0, 1
	tracker := track.NewTracker([]track.Stage{sender: {Next: []int{receiver}}, receiver: {Watched: true}})
	record := track.Pointstamp{Location: track.Inbox(receiver), Time: progress.At(0)}
	tracker.Update(record, 1)
	tracker.Update(track.Pointstamp{Location: track.Rights(sender), Time: progress.At(1)}, 1)
	tracker.Propagate()
	fmt.Println(tracker.Frontier(receiver))

	tracker.Update(record, -1)
	tracker.Propagate()
	fmt.Println(tracker.Frontier(receiver))
	// Output:
	// [epoch 0]
	// [epoch 1]
}
