package window

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// MaxOverlap is how many sliding windows one event may be in.
const MaxOverlap = 1 << 20

// A Window is a span of event time that includes its start and excludes its end.
type Window struct{ Start, End Instant }

// A Result is the aggregate of one key's events in one window.
type Result[K, R any] struct {
	Key    K
	Window Window
	Value  R
	// Early marks a result for a window that is still open. A later result for the
	// key replaces it, with a window that contains this one.
	Early bool
}

// A Kind says which windows there are. Mistakes in one are reported when the graph starts.
type Kind struct {
	size, step, gap Instant
	count           int
	early           bool
	err             error
}

// Tumbling windows have one size, start at its multiples from the Unix epoch, and do not overlap.
func Tumbling(size time.Duration) Kind { return Sliding(size, size) }

// Sliding windows have one size, and start at every multiple of step from the Unix
// epoch. An event is aggregated once and a result takes constant time, however many
// windows overlap.
func Sliding(size, step time.Duration) Kind {
	err := cmp.Or(checkSpan("the window's size", size), checkSpan("the window's step", step))
	switch {
	case err != nil:
	case step > size:
		err = fmt.Errorf("a step of %v is longer than the size of %v, so some events would be in no window", step, size)
	case (size-1)/step >= MaxOverlap:
		err = fmt.Errorf("windows of %v every %v put each event in more than %d of them", size, step, MaxOverlap)
	}
	return Kind{size: Instant(size), step: Instant(step), err: err}
}

// Session windows run from a key's event until one gap after its last. An event at
// or after that end starts another.
func Session(gap time.Duration) Kind {
	return Kind{gap: Instant(gap), err: checkSpan("the session's gap", gap)}
}

// Counted windows take a key's events n at a time, in the order that [Process] does.
// One spans its first event to its last. A key's final window may have fewer.
func Counted(n int) Kind {
	if n < 1 {
		return Kind{err: fmt.Errorf("a window of %d events: it must have at least 1", n)}
	}
	return Kind{count: n}
}

// Early returns the same windows, which also give an early result at the end of
// each epoch that changes them and leaves them open. It is not for [Counted] windows.
func (k Kind) Early() Kind {
	if k.early = true; k.count > 0 {
		k.err = errors.New("counted windows have no early results")
	}
	return k
}

// Err returns the mistake in k, or nil.
func (k Kind) Err() error {
	if k.err == nil && k.size == 0 && k.gap == 0 && k.count == 0 {
		return errors.New("a zero Kind was used: call Tumbling, Sliding, Session or Counted")
	}
	return k.err
}

// name is that of a stage with these windows. It spells out their lengths, so that a
// checkpoint of other windows, whose totals would be misread, is refused.
func (k Kind) name() string {
	switch {
	case k.count > 0:
		return fmt.Sprintf("counted %d", k.count)
	case k.gap > 0:
		return fmt.Sprintf("session %v", time.Duration(k.gap))
	case k.step < k.size:
		return fmt.Sprintf("sliding %v by %v", time.Duration(k.size), time.Duration(k.step))
	}
	return fmt.Sprintf("tumbling %v", time.Duration(k.size))
}

// Aggregate gives a result for each key and window that has events, once the
// watermark reaches the window's end. A result's time is the last instant of its
// window, so it can be windowed again.
func Aggregate[K comparable, V, A, R any](in Keyed[K, V], kind Kind, by Aggregator[V, A, R]) Stream[Result[K, R]] {
	in.events.Scope().Refuse(cmp.Or(kind.Err(), by.check()))
	if kind.count > 0 {
		return counted(in, kind, by)
	}
	results := operate(in, kind.name(), func(v *timely.Vertex, key *exchange.Key[K], out *timely.Output[Event[Result[K, R]]]) operator[K, V] {
		send := func(k K, w Window, total *A, early bool) {
			out.Send(Event[Result[K, R]]{Result[K, R]{k, w, by.Result(total), early}, w.End - 1})
		}
		if kind.gap > 0 {
			return newSessions(v, key, kind, by.Add, by.Merge, send)
		}
		return newAligned(v, key, kind, by.Add, by.Merge, send)
	})
	return Stream[Result[K, R]]{results, in.watermarks}
}

// A sender sends the result of a total, which it leaves as it is.
type sender[K, A any] func(k K, w Window, total *A, early bool)

// batchOf is a counted window that is filling.
type batchOf[A any] struct {
	total  A
	events int
	window Window
}

func counted[K comparable, V, A, R any](in Keyed[K, V], kind Kind, by Aggregator[V, A, R]) Stream[Result[K, R]] {
	type context = Context[K, batchOf[A], Result[K, R]]
	finish := func(c *context) {
		c.Emit(Result[K, R]{Key: c.Key, Window: c.State().window, Value: by.Result(&c.State().total)})
		c.Clear()
	}
	return process(in, kind.name(), Handler[K, V, batchOf[A], Result[K, R]]{
		OnEvent: func(c *context, value V) {
			b := c.State()
			if b.events == 0 {
				b.window.Start = c.Time
			}
			b.window.End = c.Time + 1
			by.Add(&b.total, value)
			if b.events++; b.events == kind.count {
				finish(c)
			}
		},
		OnExpire: finish,
	})
}
