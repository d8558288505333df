package timely

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
)

// Deliver commits a stream's complete epochs to a destination, each exactly once.
// The probe passes an epoch once it is committed.
func Deliver[T any](in Stream[T], name string, to Destination[T]) *Probe {
	if in.Scope().Depth() > 0 {
		in.Scope().Refuse(fmt.Errorf("%s reads a stream inside a loop: leave the loop first", name))
	}
	return watch(in, name, exchange.Gather[T](), func(v *Vertex) (Recv[T], func(uint64) error) {
		if v.Worker() != 0 {
			return func(Time, []T) error { return nil }, func(uint64) error { return nil }
		}
		if _, err := to.Open(v.Context(), Attempt{}); err != nil {
			v.Fail(err)
		}
		closed := false
		v.OnClose(func() {
			if !closed {
				_ = to.Close(false)
			}
		})
		var pending progress.TimeMap[[]T]
		return func(t Time, batch []T) error {
				records, _ := pending.Put(t)
				*records = append(*records, batch...)
				return nil
			}, func(open uint64) (err error) {
				var epochs []Epoch[T]
				for t, records := pending.First(); records != nil && t.Epoch < open; t, records = pending.First() {
					epochs = append(epochs, Epoch[T]{t.Epoch, pending.Take(t)})
				}
				if len(epochs) > 0 {
					err = to.Commit(v.Context(), epochs, epochs[len(epochs)-1].Number+1)
				}
				if closed = open == progress.Never; closed {
					err = errors.Join(err, to.Close(err == nil))
				}
				return err
			}
	})
}
