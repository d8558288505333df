package elastic

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gyre/gyre/timely"
)

const (
	// epochsToCheck is how many epochs it takes to measure the load.
	epochsToCheck = 20
	// maxDecisions is how many a Controller remembers.
	maxDecisions = 100
)

// A Computation is what a controller needs of a [timely.Computation].
type Computation interface {
	Stats() timely.Stats
	Rescale(ctx context.Context, shape timely.Shape) error
	WaitRescale(ctx context.Context) error
}

// A Controller keeps a computation at the fewest workers that meet a target. Its
// methods are safe for concurrent use.
type Controller struct {
	computation Computation
	policy      policy
	cancel      context.CancelFunc
	done        chan struct{}

	mu        sync.Mutex
	status    string
	decisions []Decision
}

// Start keeps a computation to a target until it ends, ctx does, or the controller is
// closed. In a cluster, start one controller, in a process that feeds the computation.
// Every vertex must have declared its state, as for [timely.Computation.Rescale].
func Start(ctx context.Context, computation Computation, target Target) (*Controller, error) {
	first := computation.Stats()
	target, err := target.withDefaults(len(first.Processes))
	if err != nil {
		return nil, err
	}
	c := &Controller{computation: computation, policy: policy{target: target}, done: make(chan struct{})}
	c.status = fmt.Sprintf("waiting for %d epochs to measure", epochsToCheck)
	ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		defer close(c.done)
		c.run(ctx, first)
		c.setStatus("stopped")
	}()
	return c, nil
}

func (c *Controller) run(ctx context.Context, base timely.Stats) {
	target := c.policy.target
	for pause := target.Every; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = target.Every
		s := c.computation.Stats()
		interval := s.Since(base)
		switch {
		case s.Ended:
			return
		case !s.Started.Equal(base.Started) || stale(s) || stale(base):
			base = s
			continue
		case interval.Epochs.Gaps.Count < epochsToCheck:
			continue
		}
		base = s
		status, d := c.policy.check(interval)
		if c.setStatus(status); d == nil {
			continue
		}
		if d.Err = c.computation.Rescale(ctx, timely.Shape{Workers: d.To, Stages: d.Shares}); d.Err == nil {
			c.setStatus("waiting for the open epoch to end, to rescale")
			d.Err = c.computation.WaitRescale(ctx)
			c.setStatus(status)
		}
		if d.Err != nil {
			pause = max(pause, target.ShrinkAfter)
		}
		c.mu.Lock()
		c.decisions = append(c.decisions[max(0, len(c.decisions)-maxDecisions+1):], *d)
		c.mu.Unlock()
	}
}

func stale(s timely.Stats) bool {
	for _, p := range s.Processes {
		if p.Stale {
			return true
		}
	}
	return false
}

func (c *Controller) setStatus(status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status = status
}

// Status says what the last check found, and why the size stayed if it did.
func (c *Controller) Status() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Decisions returns the last 100 decisions, oldest first.
func (c *Controller) Decisions() []Decision {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.decisions)
}

// Close stops the controller and waits for it. The computation keeps its size.
func (c *Controller) Close() {
	c.cancel()
	<-c.done
}
