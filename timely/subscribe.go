package timely

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/progress"
)

// Subscribe calls each with the records of every epoch that has any, once it is
// complete and in order of epoch. The calls are made in process 0, on a worker, and
// each may keep the records. The probe passes an epoch after its call.
//
// No epoch is given twice while the process lasts. A process that restarts is given
// those after the checkpoint again: for output that must not repeat, use [Deliver].
// So too with a source that ends epochs by the clock: if another process is lost and an
// epoch that was given runs again with other records, the computation fails. Floats that
// were added in another order count as other records; those from [Sum] never differ.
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
					*records = gather(*records, batch)
				} else if given.on {
					given.repeat(t, digestOf(batch))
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
					if next = t.Epoch + 1; given.on && !p.durable.Load() {
						given.add(t, digestOf(*records))
					}
					if err := each(t.Epoch, pending.Take(t)); err != nil {
						return err
					}
				}
				return nil
			}
	})
}

// gather is append for an epoch's records. It doubles a large slice, where append would add
// a quarter and so copy each record five times.
func gather[T any](records, batch []T) []T {
	if len(batch) > cap(records)-len(records) {
		records = slices.Grow(records, max(len(batch), len(records)))
	}
	return append(records, batch...)
}
