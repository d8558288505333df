package timely

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/route"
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
	if open > p.open.Load() {
		p.open.Store(open)
		p.desk.announce(v)
	}
}

// Open returns the first epoch that is not complete, or [progress.Never] once the
// stream has ended.
func (p *Probe) Open() uint64 { return min(p.open.Load(), p.limit()) }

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
	if err := p.desk.await(ctx, func() bool { return p.Open() > last }); err != nil {
		return fmt.Errorf("waiting for epoch %d: %w", epoch, err)
	}
	return nil
}

// Subscribe calls each with the records of every epoch that has any, once it is
// complete and in order of epoch. The calls are made in process 0, on a worker, and
// each may keep the records. The probe passes an epoch after its call.
//
// No epoch is given twice while the process lasts. A process that restarts is given
// those after the checkpoint again: for output that must not repeat, use [Deliver].
// So too with a source that ends epochs by the clock: if another process is lost and an
// epoch that was given runs again with another number of records, the computation fails.
func Subscribe[T any](in Stream[T], each func(epoch uint64, records []T) error) *Probe {
	return subscribe(in, "subscribe", exchange.Gather[T](), func(*Vertex) func(uint64, []T) error { return each })
}

func subscribe[T any](in Stream[T], name string, by exchange.Partition[T], open func(*Vertex) func(uint64, []T) error) *Probe {
	if in.Scope().Depth() > 0 {
		in.Scope().Refuse(fmt.Errorf("%s reads a stream inside a loop: leave the loop first", name))
	}
	var next uint64 // an earlier attempt has given the epochs before this
	var given recount
	return watch(in, name, by, func(v *Vertex, p *Probe) (Recv[T], func(uint64) error) {
		each, shows := open(v), v.Checkpointed() && (v.Worker() == 0 || opaque.Open(by).Kind == route.GatherLocal)
		if next = max(next, p.open.Load()); p.durable.Load() {
			next = v.Now().Epoch // nothing later has been shown, and it may now turn out otherwise
		}
		given.start(v, in.Scope())
		var pending progress.TimeMap[[]T]
		return func(t Time, batch []T) error {
				if t.Epoch >= next {
					records, _ := pending.Put(t)
					*records = append(*records, batch...)
				} else {
					given.repeat(t, len(batch))
				}
				return nil
			}, func(open uint64) error {
				if shows && !p.durable.Load() && open > p.desk.shown.Load() {
					p.desk.shown.Store(open)
				}
				if err := given.check(open); err != nil {
					return err
				}
				for t, records := pending.First(); records != nil && t.Epoch < open; t, records = pending.First() {
					if next = t.Epoch + 1; !p.durable.Load() {
						given.add(t, len(*records))
					}
					if err := each(t.Epoch, pending.Take(t)); err != nil {
						return err
					}
				}
				return nil
			}
	})
}
