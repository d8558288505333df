package timely

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/worker"
)

type (
	// Checkpoints is the part of [Config] that makes a computation survive crashes.
	// See [worker.Checkpoints] for its fields.
	Checkpoints = worker.Checkpoints
	// RecoveryStatus is how far checkpoints have got. See [worker.RecoveryStatus].
	RecoveryStatus = worker.RecoveryStatus
)

// ErrIncompatible is matched by the error of [Start] for a checkpoint of another
// dataflow, version or parameters. The error names the difference.
var ErrIncompatible = worker.ErrIncompatible

var errNoCheckpoints = errors.New("checkpoints are off: set Config.Checkpoints.Store")

// Recovery reports how far checkpoints have got.
func (c *Computation) Recovery() RecoveryStatus { return c.job.Status() }

// Durable returns the first epoch that no checkpoint covers. What was sent in earlier
// ones survives any crash, so the host program may acknowledge or forget it.
func (c *Computation) Durable() uint64 { return c.job.Status().Durable }

// WaitDurable blocks until a checkpoint covers an epoch. It does not hasten one.
func (c *Computation) WaitDurable(ctx context.Context, epoch uint64) error {
	if !c.Recovery().Enabled {
		return errNoCheckpoints
	}
	last := min(epoch, progress.Never-1)
	if err := c.desk.await(ctx, func() bool { return c.job.Durable() > last }); err != nil {
		return fmt.Errorf("waiting for a checkpoint of epoch %d: %w", epoch, err)
	}
	return nil
}

// Checkpoint takes a checkpoint now, and returns once it is committed. It covers every
// epoch that this process has ended or begun to work on, and waits for those to complete.
func (c *Computation) Checkpoint(ctx context.Context) error {
	if !c.Recovery().Enabled {
		return errNoCheckpoints
	}
	ended, _ := c.desk.openEpoch()
	for {
		r := c.job.Request(ended)
		served := func() bool { return r.Served() || c.job.Durable() == progress.Never }
		if err := c.desk.await(ctx, func() bool { return served() || r.Lapsed() }); err != nil {
			return fmt.Errorf("taking a checkpoint: %w", err)
		}
		if served() {
			return nil
		}
	}
}

// Suspend takes a checkpoint and closes the computation, even if the checkpoint fails
// or ctx ends first. The other processes of a cluster do not fail, but wait for this
// one to be started again.
func (c *Computation) Suspend(ctx context.Context) error {
	err := c.Checkpoint(ctx)
	leaving := &exchange.PeerError{Process: c.config.Cluster.Process, Err: fmt.Errorf("%w: it was suspended", exchange.ErrPeerLost)}
	if hosts := c.config.Cluster.Hosts; len(hosts) > 0 {
		leaving.Address = hosts[leaving.Process]
	}
	c.job.Stop(&suspension{c.closed, leaving})
	if closing := c.Close(); err == nil {
		return closing
	}
	return err
}

// suspension is a closing to this process, and a loss to the others.
type suspension struct{ closed, leaving error }

func (s *suspension) Error() string   { return s.closed.Error() }
func (s *suspension) Unwrap() []error { return []error{s.closed, s.leaving} }
