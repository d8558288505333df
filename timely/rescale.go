package timely

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gyre/gyre/internal/engine"
	"github.com/gyre/gyre/worker"
)

// Shape is how many workers a computation has, and how its stages share them. See
// [worker.Shape] for its fields.
type Shape = worker.Shape

// Shape returns the computation's present shape.
func (c *Computation) Shape() Shape { return c.job.Shape() }

// Rescale changes the shape of the running computation in every process, and moves
// state to its new owners. Zero workers leaves their number as it is. It needs no
// checkpoints, but every vertex must have declared its state. If one has not, or its
// state cannot be saved, Rescale fails and without checkpoints the computation goes on.
//
// The change is made between two epochs, and Rescale waits for it. Only if work has
// begun on this process's open epoch does it return at once: the change then comes
// when that epoch is complete. It also still comes if ctx ends first. In both cases
// [Computation.WaitRescale] gives the outcome, and a refusal that nobody has asked for
// is the error of [Computation.Wait].
func (c *Computation) Rescale(ctx context.Context, shape Shape) error {
	r, err := c.job.Reshape(shape)
	if err != nil {
		return fmt.Errorf("rescaling: %w", err)
	}
	last := &rescale{Reshaping: r}
	c.rescale.Store(last)
	return last.await(ctx, c, func() bool {
		epoch, open := c.desk.openEpoch()
		return open && c.job.Awaited() > epoch
	})
}

// WaitRescale blocks until this process's last Rescale, if any, has been made or refused.
// That may need the open epoch to end.
func (c *Computation) WaitRescale(ctx context.Context) error {
	if last := c.rescale.Load(); last != nil {
		return last.await(ctx, c, func() bool { return false })
	}
	return nil
}

// rescale is a call of Rescale.
type rescale struct {
	*engine.Reshaping
	told atomic.Bool // its outcome has been returned
}

func (r *rescale) await(ctx context.Context, c *Computation, giveUp func() bool) error {
	err := c.desk.await(ctx, func() bool { return r.Settled() || giveUp() })
	if err == nil && r.Settled() {
		r.told.Store(true)
		err = r.Err()
	}
	if err != nil {
		return fmt.Errorf("rescaling: %w", err)
	}
	return nil
}

// untold returns a refusal that no caller has had. The rescale may be nil.
func (r *rescale) untold() error {
	if r == nil || !r.Settled() || r.Err() == nil || r.told.Load() {
		return nil
	}
	return fmt.Errorf("the computation finished, but without the last Rescale: %w", r.Err())
}
