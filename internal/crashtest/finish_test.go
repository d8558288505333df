package crashtest

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

// A slowPen takes a while to close, and fails if another process has left by then.
type slowPen struct {
	pen
	left *atomic.Bool
}

func (p *slowPen) Close(bool) error {
	if time.Sleep(50 * time.Millisecond); p.left.Load() {
		return errors.New("the other process left before the output was finished")
	}
	return nil
}

// If process 0 died while it closed a destination, its replacement would need the others.
func TestProcessesStayUntilDestinationsAreClosed(t *testing.T) {
	t.Parallel()
	configs, left := loopback(t, checkpoint.Memory(), 2, 1), new(atomic.Bool)
	testkit.Together(t, 2, func(process int) error {
		defer left.Store(true)
		g := timely.NewGraph()
		timely.Deliver(short.build(short.source(g)), "book", &slowPen{pen{book: new(book)}, left})
		return timely.Run(testkit.Bounded(t), g, configs[process])
	})
}
