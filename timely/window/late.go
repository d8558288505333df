package window

import (
	"sync/atomic"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Late is the events that came after the watermark had passed them, and so are in
// no window.
type Late[T any] struct {
	// Events has each in the epoch in which it came.
	Events timely.Stream[Event[T]]
	count  *atomic.Int64
}

// Count returns how many events have been late so far, in all processes and
// including those before a restored checkpoint. Only process 0 counts. The count is
// final once the computation has ended. It is safe for concurrent use.
func (l Late[T]) Count() int64 { return l.count.Load() }

// admit divides events into the timely and the late.
func admit[T any](in timely.Stream[Event[T]], marks timely.Stream[Mark]) (Stream[T], Late[T]) {
	watermarks := combine(marks)
	stage := scope.NewStage(in.Scope(), "set late events aside").Serial()
	events := scope.AddInput(stage, in, exchange.Pipeline[Event[T]]())
	raises := scope.AddInput(stage, watermarks, exchange.Broadcast[Instant]())
	punctual, late := scope.AddOutput[Event[T]](stage), scope.AddOutput[Event[T]](stage)
	stage.Build(func(v *timely.Vertex) {
		out, aside := punctual.Open(v), late.Open(v)
		// An epoch's watermark may arrive before the last of its events.
		watermark, previous, since := keepWatermark(v, scope.Replicated), Beginning, uint64(0)
		raises.OnRecv(v, func(t timely.Time, batch []Instant) error {
			previous, since = *watermark, t.Epoch+1
			*watermark = max(previous, batch[len(batch)-1])
			return nil
		})
		events.OnRecv(v, func(t timely.Time, batch []Event[T]) error {
			limit := *watermark
			if t.Epoch < since {
				limit = previous
			}
			if limit == End {
				return errEnded
			}
			kept := batch[:leading(batch, max(limit, firstInstant))]
			for _, e := range batch[len(kept):] {
				switch {
				case e.Time < firstInstant || e.Time > lastInstant:
					return outOfRange(e.Time.Time())
				case e.Time < limit:
					aside.Send(e)
				default:
					kept = append(kept, e)
				}
			}
			out.Forward(kept)
			return nil
		})
	})
	return Stream[T]{punctual.Stream(), watermarks}, countLate(late.Stream())
}

// leading returns how many events at the start of a batch are in range and not before limit.
func leading[T any](batch []Event[T], limit Instant) int {
	for i := range batch {
		if at := batch[i].Time; at < limit || at > lastInstant {
			return i
		}
	}
	return len(batch)
}

func countLate[T any](late timely.Stream[Event[T]]) Late[T] {
	counts := timely.Unary(late, "measure late events", exchange.Pipeline[Event[T]](), func(v *timely.Vertex, out *timely.Output[int]) timely.Recv[Event[T]] {
		v.Stateless()
		return func(_ timely.Time, batch []Event[T]) error {
			out.Send(len(batch))
			return nil
		}
	})
	published := new(atomic.Int64)
	stage := scope.NewStage(counts.Scope(), "count late events").On(1)
	inlet := scope.AddInput(stage, counts, exchange.Gather[int]())
	stage.Build(func(v *timely.Vertex) {
		total := scope.NewValue[int64](v, "count", scope.Single)
		inlet.OnRecv(v, func(_ timely.Time, batch []int) error {
			for _, n := range batch {
				*total += int64(n)
			}
			return nil
		})
		v.OnEpochs(func(uint64) error {
			published.Store(*total)
			return nil
		})
	})
	return Late[T]{late, published}
}
