package window

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Assign gives each record the time that timeOf returns. The watermark is the
// latest time so far, less lateness, which may be [Unbounded].
func Assign[T any](in timely.Stream[T], timeOf func(T) time.Time, lateness time.Duration) (Stream[T], Late[T]) {
	events := timely.Unary(in, "assign times", exchange.Pipeline[T](), func(v *timely.Vertex, out *timely.Output[Event[T]]) timely.Recv[T] {
		v.Stateless()
		return func(_ timely.Time, batch []T) error {
			for i := range batch {
				at, err := At(timeOf(batch[i]))
				if err != nil {
					return err
				}
				out.Send(Event[T]{batch[i], at})
			}
			return nil
		}
	})
	return FromEvents(events, lateness)
}

// AssignInOrder is [Assign] for records that one worker sends in a meaningful order,
// such as a file's. A record is late if one before it is more than lateness ahead of
// it, so that results do not even depend on where epochs end. It runs on one worker.
// An epoch whose records come from several workers has no order, and is an error.
func AssignInOrder[T any](in timely.Stream[T], timeOf func(T) time.Time, lateness time.Duration) (Stream[T], Late[T]) {
	in.Scope().Refuse(checkLateness(lateness))
	records, workers := observe(in, "note senders", func(v *timely.Vertex, _ []T) int { return v.Worker() })
	stage := scope.NewStage(in.Scope(), "assign times in order").Serial()
	inlet, senders := scope.AddInput(stage, records, exchange.Gather[T]()), scope.AddInput(stage, workers, exchange.Gather[int]())
	punctual, late, marks := scope.AddOutput[Event[T]](stage), scope.AddOutput[Event[T]](stage), scope.AddOutput[Mark](stage)
	stage.Build(func(v *timely.Vertex) {
		out, aside, report := punctual.Open(v), late.Open(v), marks.Open(v)
		watermark := keepWatermark(v, scope.Single)
		sender, until := 0, uint64(0) // of the epoch before until
		senders.OnRecv(v, func(t timely.Time, batch []int) error {
			if t.Epoch >= until {
				sender, until = batch[0], t.Epoch+1
			}
			if slices.ContainsFunc(batch, func(worker int) bool { return worker != sender }) {
				return errors.New("records came from several workers, and so in no fixed order: read files with ReadOptions.InOrder, or use Assign")
			}
			return nil
		})
		inlet.OnRecv(v, func(_ timely.Time, batch []T) error {
			for i := range batch {
				switch at, err := At(timeOf(batch[i])); {
				case err != nil:
					return err
				case at < *watermark:
					aside.Send(Event[T]{batch[i], at})
				default:
					*watermark = max(*watermark, trail(at, lateness))
					out.Send(Event[T]{batch[i], at})
				}
			}
			report.Send(Mark{Watermark: *watermark})
			return nil
		})
	})
	return Stream[T]{punctual.Stream(), combine(marks.Stream())}, countLate(late.Stream())
}

// FromEvents is [Assign] for records that are events already.
func FromEvents[T any](in timely.Stream[Event[T]], lateness time.Duration) (Stream[T], Late[T]) {
	in.Scope().Refuse(checkLateness(lateness))
	events, marks := observe(in, "observe times", func(_ *timely.Vertex, batch []Event[T]) Mark {
		latest := Beginning
		for i := range batch {
			latest = max(latest, batch[i].Time)
		}
		return Mark{Watermark: trail(latest, lateness)}
	})
	return admit(events, marks)
}

// A Signal is the state of a split: a part of a source, such as a file or a Kafka
// partition, whose events are roughly in order.
type Signal uint8

const (
	// Data accompanies an event. Like Opened, it makes the split hold the watermark back.
	Data Signal = iota
	// Opened announces a split before its first event. A source sends it for every
	// split that it knows of in its first epoch, or the others' events could make
	// this one's late.
	Opened
	// Idle stops a split from holding the watermark back, until its next event.
	Idle
	// Ended says that a split has no more events.
	Ended
)

// A SplitRecord is what a source with splits sends: a value, or with any Signal
// other than [Data] only news of the split. One worker sends all of a split's.
type SplitRecord[T any] struct {
	Value  T
	Split  int32
	Signal Signal
}

// FromSplits is [Assign] with a watermark for each split. The stream's watermark is
// the earliest of those that are neither idle nor ended or, if there are none, the
// latest of all. It never goes back.
func FromSplits[T any](in timely.Stream[SplitRecord[T]], timeOf func(T) time.Time, lateness time.Duration) (Stream[T], Late[T]) {
	in.Scope().Refuse(checkLateness(lateness))
	stage := scope.NewStage(in.Scope(), "assign times")
	inlet := scope.AddInput(stage, in, exchange.Pipeline[SplitRecord[T]]())
	events, marks := scope.AddOutput[Event[T]](stage), scope.AddOutput[Mark](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		out, report := events.Open(v), marks.Open(v)
		epochs := scope.NewPerTime(v, func(_ timely.Time, splits *map[int32]*Mark) error {
			for _, mark := range *splits {
				report.Send(Mark{mark.Split, mark.Signal, trail(mark.Watermark, lateness)})
			}
			clear(*splits)
			return nil
		})
		inlet.OnRecv(v, func(t timely.Time, batch []SplitRecord[T]) error {
			splits := epochs.At(t)
			if *splits == nil {
				*splits = map[int32]*Mark{}
			}
			var mark *Mark
			for i := range batch {
				r := &batch[i]
				if mark == nil || mark.Split != r.Split {
					if mark = (*splits)[r.Split]; mark == nil {
						mark = &Mark{Split: r.Split, Watermark: Beginning}
						(*splits)[r.Split] = mark
					}
				}
				if mark.Signal = r.Signal; r.Signal != Data {
					continue
				}
				at, err := At(timeOf(r.Value))
				if err != nil {
					return fmt.Errorf("in split %d: %w", r.Split, err)
				}
				mark.Watermark = max(mark.Watermark, at)
				out.Send(Event[T]{r.Value, at})
			}
			return nil
		})
	})
	return admit(events.Stream(), marks.Stream())
}

// A Mark states a split's watermark and signal as of the end of the mark's epoch.
// Of several for one split in one epoch, the greatest of each field counts.
type Mark struct {
	// Split is any number from 0.
	Split     int32
	Signal    Signal
	Watermark Instant
}

// FromMarks is [FromSplits] for a program that knows its own watermarks, for
// instance from heartbeats or the clock.
func FromMarks[T any](in timely.Stream[Event[T]], marks timely.Stream[Mark]) (Stream[T], Late[T]) {
	// These marks say nothing, but keep End from preceding the last event.
	events, alive := observe(in, "observe times", func(*timely.Vertex, []Event[T]) Mark { return Mark{-1, Ended, Beginning} })
	return admit(events, marks.Concat(alive))
}

func checkLateness(lateness time.Duration) error {
	if lateness < 0 {
		return fmt.Errorf("the lateness is %v: it must not be negative", lateness)
	}
	return nil
}

// trail returns the watermark that follows an event time.
func trail(latest Instant, lateness time.Duration) Instant {
	if lateness == Unbounded {
		return Beginning
	}
	return latest.Add(-lateness)
}

// observe passes records on, and sends a note on each batch of them.
func observe[T, N any](in timely.Stream[T], name string, noteOf func(*timely.Vertex, []T) N) (timely.Stream[T], timely.Stream[N]) {
	stage := scope.NewStage(in.Scope(), name)
	inlet := scope.AddInput(stage, in, exchange.Pipeline[T]())
	records, notes := scope.AddOutput[T](stage), scope.AddOutput[N](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		out, report := records.Open(v), notes.Open(v)
		inlet.OnRecv(v, func(_ timely.Time, batch []T) error {
			report.Send(noteOf(v, batch))
			out.Forward(batch)
			return nil
		})
	})
	return records.Stream(), notes.Stream()
}
