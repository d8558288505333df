package timely

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// A Probe tells the host program which epochs have passed a point of the dataflow,
// on every worker of every process. It is safe for concurrent use.
type Probe struct {
	desk *desk
	_    [64]byte
	open atomic.Uint64
	_    [64]byte
}

// NewProbe returns a probe on a stream.
func NewProbe[T any](in Stream[T]) *Probe {
	return watch(in, "probe", exchange.Pipeline[T](), nil)
}

// watch adds a probe. On the first worker of each process, open may supply
// callbacks for the records and for complete epochs, which run before waiters return.
func watch[T any](in Stream[T], name string, by exchange.Partition[T], open func(*Vertex) (Recv[T], func(uint64) error)) *Probe {
	p := &Probe{desk: deskOf(in.Scope())}
	stage := scope.NewStage(in.Scope(), name)
	inlet := scope.AddInput(stage, in, by)
	stage.Build(func(v *Vertex) {
		v.Stateless()
		recv, complete := func(Time, []T) error { return nil }, func(uint64) error { return nil }
		if v.Worker()%v.LocalWorkers() == 0 {
			if open != nil {
				recv, complete = open(v)
			}
			v.OnEpochs(func(open uint64) error {
				err := complete(open)
				if err == nil {
					p.open.Store(open)
					p.desk.announce(v)
				}
				return err
			})
		}
		inlet.OnRecv(v, recv)
	})
	return p
}

// Open returns the first epoch that is not complete, or [progress.Never] once the
// stream has ended.
func (p *Probe) Open() uint64 { return p.open.Load() }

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
func Subscribe[T any](in Stream[T], each func(epoch uint64, records []T) error) *Probe {
	return subscribe(in, "subscribe", exchange.Gather[T](), func(*Vertex) func(uint64, []T) error { return each })
}

func subscribe[T any](in Stream[T], name string, by exchange.Partition[T], open func(*Vertex) func(uint64, []T) error) *Probe {
	if in.Scope().Depth() > 0 {
		in.Scope().Refuse(fmt.Errorf("%s reads a stream inside a loop: leave the loop first", name))
	}
	return watch(in, name, by, func(v *Vertex) (Recv[T], func(uint64) error) {
		each := open(v)
		var pending progress.TimeMap[[]T]
		return func(t Time, batch []T) error {
				records, _ := pending.Put(t)
				*records = append(*records, batch...)
				return nil
			}, func(open uint64) error {
				for t, records := pending.First(); records != nil && t.Epoch < open; t, records = pending.First() {
					if err := each(t.Epoch, pending.Take(t)); err != nil {
						return err
					}
				}
				return nil
			}
	})
}
