package timely

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// A Probe tells the host program which epochs have passed a point of the dataflow,
// on every worker of every process. It is safe for concurrent use.
type Probe struct {
	desk    *desk
	durable atomic.Bool // it passes only epochs that a checkpoint covers
	_       [64]byte
	open    atomic.Uint64
	_       [64]byte
	passed  uint64 // the worker's copy: a caller that watches open takes its cache line
	_       [64]byte
}

// NewProbe returns a probe on a stream.
func NewProbe[T any](in Stream[T]) *Probe {
	return watch(in, "probe", exchange.Pipeline[T](), nil)
}

// watch adds a probe. On the first worker of each process, open may supply
// callbacks for the records and for complete epochs, which run before waiters return.
func watch[T any](in Stream[T], name string, by exchange.Partition[T], open func(*Vertex, *Probe) (Recv[T], func(uint64) error)) *Probe {
	p := &Probe{desk: deskOf(in.Scope())}
	stage := scope.NewStage(in.Scope(), name)
	opaque.Open(stage).Everywhere = true
	inlet := scope.AddInput(stage, in, by)
	stage.Build(func(v *Vertex) {
		v.Stateless()
		recv, complete := func(Time, []T) error { return nil }, func(uint64) error { return nil }
		if v.Worker()%v.LocalWorkers() == 0 {
			if open != nil {
				recv, complete = open(v, p)
			}
			p.pass(v, v.Now().Epoch)
			v.OnEpochs(func(open uint64) error {
				err := complete(open)
				if err == nil {
					p.pass(v, open)
				}
				return err
			})
		}
		inlet.OnRecv(v, recv)
	})
	return p
}

// pass never moves the probe back, as an attempt that replays epochs would.
func (p *Probe) pass(v *Vertex, open uint64) {
	if open > p.passed {
		p.passed = open
		p.open.Store(open)
		p.desk.announce(v)
	}
}

// Oldest returns the first epoch that is not complete, or [progress.Never] once the
// stream has ended.
func (p *Probe) Oldest() uint64 { return min(p.open.Load(), p.limit()) }

// limit returns the first epoch that the probe may not pass yet.
func (p *Probe) limit() uint64 {
	if !p.durable.Load() {
		return progress.Never
	}
	c := p.desk.computation.Load()
	if c == nil {
		return 0
	} else if c.config.Checkpoints.Store == nil {
		return progress.Never
	}
	return c.job.Durable()
}

// Wait blocks until an epoch is complete. If ctx has a deadline that passes first,
// the error says what the epoch is waiting for.
func (p *Probe) Wait(ctx context.Context, epoch uint64) error {
	last := min(epoch, progress.Never-1)
	if err := p.desk.await(ctx, func() bool { return p.Oldest() > last }); err != nil {
		return fmt.Errorf("waiting for epoch %d: %w", epoch, err)
	}
	return nil
}
