// Package window computes over event time: windows, joins, and keyed state with
// timers. One dataflow serves a finite file and an endless stream.
//
// Epochs are batches of input. As each completes, a [Stream] has a watermark: the
// event time before which nothing more is expected. Windows close and timers fire
// when it passes them, and all that remain do when the input ends. An event before
// the previous epoch's watermark is late, and is set aside where the stream is made.
// Results therefore depend on which epoch each event was in, but not on the order
// within an epoch, the number of workers or their schedule.
//
// All state is kept by the engine, so it is checkpointed and rescaled.
package window

import (
	"context"
	"errors"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Event is a value and the time at which it happened.
type Event[T any] struct {
	Value T
	Time  Instant
}

// A Stream is events with watermarks, none of them late. It comes from [Assign]
// or one of its variants, outside every loop.
type Stream[T any] struct {
	// No event is before the watermark of an earlier epoch.
	events timely.Stream[Event[T]]
	// At most one an epoch, rising to End.
	watermarks timely.Stream[Instant]
}

// Keyed is a stream of keys with values, as windows and joins take.
type Keyed[K comparable, V any] = Stream[timely.Pair[K, V]]

// keyed is an event of a Keyed stream. It starts with its key.
type keyed[K comparable, V any] = Event[timely.Pair[K, V]]

// Events returns the events as a plain stream, for any operator or loop.
func (s Stream[T]) Events() timely.Stream[Event[T]] { return s.events }

// Values is [Stream.Events] without the times.
func (s Stream[T]) Values() timely.Stream[T] {
	return timely.Map(s.events, func(e Event[T]) T { return e.Value })
}

// Watermarks returns one record in each epoch that raises the watermark. The last is [End].
func (s Stream[T]) Watermarks() timely.Stream[Instant] { return s.watermarks }

// Map replaces each event's value with f's result.
func Map[T, U any](in Stream[T], f func(T) U) Stream[U] {
	return transform(in, "map events", func(out *timely.Output[Event[U]], batch []Event[T]) {
		for i := range batch {
			out.Send(Event[U]{f(batch[i].Value), batch[i].Time})
		}
	})
}

// KeyBy replaces each event's value with a key and a value.
func KeyBy[T any, K comparable, V any](in Stream[T], f func(T) (K, V)) Keyed[K, V] {
	return transform(in, "key events", func(out *timely.Output[keyed[K, V]], batch []Event[T]) {
		for i := range batch {
			k, v := f(batch[i].Value)
			out.Send(keyed[K, V]{timely.Pair[K, V]{Key: k, Value: v}, batch[i].Time})
		}
	})
}

// Filter keeps the events for which keep returns true.
func Filter[T any](in Stream[T], keep func(T) bool) Stream[T] {
	return Stream[T]{timely.Filter(in.events, func(e Event[T]) bool { return keep(e.Value) }), in.watermarks}
}

// FlatMap replaces each event with those that f emits, which have its time.
func FlatMap[T, U any](in Stream[T], f func(value T, emit func(U))) Stream[U] {
	return transform(in, "flatmap events", func(out *timely.Output[Event[U]], batch []Event[T]) {
		var at Instant
		emit := func(u U) { out.Send(Event[U]{u, at}) }
		for i := range batch {
			at = batch[i].Time
			f(batch[i].Value, emit)
		}
	})
}

// Async is [Map] for a slow function. See [timely.Async].
func Async[T, U any](in Stream[T], limit int, call func(context.Context, T) (U, error)) Stream[U] {
	return Stream[U]{timely.Async(in.events, limit, func(ctx context.Context, e Event[T]) (Event[U], error) {
		result, err := call(ctx, e.Value)
		return Event[U]{result, e.Time}, err
	}), in.watermarks}
}

func transform[T, U any](in Stream[T], name string, f func(*timely.Output[Event[U]], []Event[T])) Stream[U] {
	events := timely.Unary(in.events, name, exchange.Pipeline[Event[T]](), func(v *timely.Vertex, out *timely.Output[Event[U]]) timely.Recv[Event[T]] {
		v.Stateless()
		return func(_ timely.Time, batch []Event[T]) error {
			f(out, batch)
			return nil
		}
	})
	return Stream[U]{events, in.watermarks}
}

// Concat merges two streams. The watermark is the earlier of theirs.
func (s Stream[T]) Concat(other Stream[T]) Stream[T] {
	return Stream[T]{s.events.Concat(other.events), earlier(s.watermarks, other.watermarks)}
}

// An operator is a vertex that works through a keyed stream one epoch at a time.
type operator[K comparable, V any] interface {
	// add takes up to a run of the epoch's events.
	add(batch []keyed[K, V])
	// complete ends an epoch that had events or raised the watermark.
	complete(previous, watermark Instant)
}

// operate adds a stage of operators. Their results' times must not be before the
// previous watermark, if they are to be a Stream.
func operate[K comparable, V, U any](in Keyed[K, V], name string, build func(*timely.Vertex, *exchange.Key[K], *timely.Output[U]) operator[K, V]) timely.Stream[U] {
	return operateIn(scope.NewStage(in.events.Scope(), name), in, build)
}

// operateIn is operate for a stage that may have other inputs.
func operateIn[K comparable, V, U any](stage scope.Stage, in Keyed[K, V], build func(*timely.Vertex, *exchange.Key[K], *timely.Output[U]) operator[K, V]) timely.Stream[U] {
	key, _ := exchange.NewKey[K]() // the partition refuses a bad key
	stage = stage.Serial()
	events := scope.AddInput(stage, in.events, exchange.ByLeading[keyed[K, V], K]())
	watermarks := scope.AddInput(stage, in.watermarks, exchange.Broadcast[Instant]())
	outlet := scope.AddOutput[U](stage)
	stage.Build(func(v *timely.Vertex) {
		op, watermark, raised := build(v, key, outlet.Open(v)), keepWatermark(v, scope.Replicated), Beginning
		events.OnRecv(v, func(t timely.Time, batch []keyed[K, V]) error {
			if *watermark == End {
				return errEnded
			}
			for len(batch) > 0 {
				n := min(len(batch), run)
				op.add(batch[:n])
				batch = batch[n:]
			}
			v.NotifyAt(t)
			return nil
		})
		watermarks.OnRecv(v, func(t timely.Time, batch []Instant) error {
			raised = max(raised, batch[len(batch)-1])
			v.NotifyAt(t)
			return nil
		})
		v.OnNotify(func(timely.Time) error {
			previous := *watermark
			*watermark = max(previous, raised)
			op.complete(previous, *watermark)
			return nil
		})
	})
	return outlet.Stream()
}

var errEnded = errors.New("more events came, but the input had already ended and closed every window; " +
	"a finished job cannot resume on a longer input, so start it without its checkpoints")

// run is how many keys are hashed and prefetched together.
const run = 256

func keepWatermark(v *timely.Vertex, sharing scope.Sharing) *Instant {
	watermark := scope.NewValue[Instant](v, "watermark", sharing)
	*watermark = Beginning
	return watermark
}
