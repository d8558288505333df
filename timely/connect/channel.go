package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/internal/beat"
)

const (
	defaultEpochRecords = 1 << 16
	queuedRecords       = 4096
)

// FromChannel streams what a channel receives, until it is closed. In a cluster the
// stream is the union of the processes' channels. A zero field of the cadence stands for
// 65,536 records, or 100 ms.
//
// A channel cannot be read again, so checkpoints and rescaling are refused. A
// program that can resend its input uses [timely.NewInput].
func FromChannel[T any](g *timely.Graph, values <-chan T, cadence timely.Cadence) timely.Stream[T] {
	return feed(g, "channel", cadence, func(ctx context.Context, put func(...T) bool) error {
		for run := make([]T, 0, 256); ; run = run[:0] {
			select {
			case value, ok := <-values:
				if !ok || !put(takeReady(append(run, value), values)...) {
					return nil
				}
			case <-ctx.Done():
				return nil
			}
		}
	})
}

// takeReady fills run with what a channel has now, which is much cheaper than a
// select that may wait.
func takeReady[T any](run []T, values <-chan T) []T {
	for len(run) < cap(run) {
		select {
		case value, ok := <-values:
			if !ok {
				return run
			}
			run = append(run, value)
		default:
			return run
		}
	}
	return run
}

// FromSeq is [FromChannel] for an iterator, which runs on a goroutine of its own
// and may block. It is stopped at its next value once the computation ends.
func FromSeq[T any](g *timely.Graph, values iter.Seq[T], cadence timely.Cadence) timely.Stream[T] {
	return feed(g, "iterator", cadence, func(_ context.Context, put func(...T) bool) error {
		one := make([]T, 1)
		for one[0] = range values {
			if !put(one...) {
				break
			}
		}
		return nil
	})
}

// FromSeq2 is [FromSeq] for an iterator whose first error ends the computation.
func FromSeq2[T any](g *timely.Graph, values iter.Seq2[T, error], cadence timely.Cadence) timely.Stream[T] {
	return feed(g, "iterator", cadence, func(_ context.Context, put func(...T) bool) error {
		one := make([]T, 1)
		for value, err := range values {
			if one[0] = value; err != nil {
				return fmt.Errorf("the iterator failed: %w", err)
			} else if !put(one...) {
				break
			}
		}
		return nil
	})
}

func feed[T any](g *timely.Graph, name string, cadence timely.Cadence, produce func(ctx context.Context, put func(...T) bool) error) timely.Stream[T] {
	if cadence.Records < 0 || cadence.Every < 0 {
		g.Root().Refuse(errors.New("the limits of an epoch must not be negative"))
	}
	most := cmp.Or(cadence.Records, defaultEpochRecords)
	values := timely.Source(g, name, func(v *timely.Vertex, out *timely.Output[T]) timely.Pull {
		refuseReplay(v, "a Go "+name)
		if v.Worker()%v.LocalWorkers() != 0 {
			return func(uint64) (timely.Status, error) { return timely.Done, nil }
		}
		q, clock, sent := newQueue[T](queuedRecords, v.Wake), beat.New(v, cadence.Every), 0
		batch := make([]T, min(most, queuedRecords))
		start := sync.OnceFunc(func() {
			q.fill(v.Context(), func(ctx context.Context) error { return produce(ctx, q.put) })
		})
		return func(epoch uint64) (timely.Status, error) {
			if start(); clock.Enter(epoch) {
				sent = 0
			}
			n, err := q.Read(batch[:min(len(batch), most-sent)])
			out.Forward(batch[:n])
			switch sent += n; {
			case err == io.EOF: //nolint:errorlint // the iterator's own errors may wrap it
				return timely.Done, nil
			case err != nil && !errors.Is(err, errDry):
				return 0, err
			case sent == most, clock.Due():
				return clock.End(sent == 0), nil
			case n == 0:
				return clock.Wait(), nil
			}
			return timely.More, nil
		}
	})
	return timely.Exchange(values, exchange.LocalFirst[T]())
}

// ToChannel sends a stream's records to a channel in process 0, each epoch's once it
// is complete and, with checkpoints on, durable. The dataflow waits for the
// receiver. The channel is closed once the computation has finished, but not if it
// fails, nor in other processes. After the process restarts, the last checkpoint's
// records may come again.
func ToChannel[T any](in timely.Stream[T], to chan<- T) *timely.Probe {
	return timely.Deliver(in, "channel", &channel[T]{to: to})
}

type channel[T any] struct {
	to       chan<- T
	position uint64
	taken    int // of the records from position on
}

func (c *channel[T]) Open(context.Context, timely.Attempt) (uint64, error) {
	return cmp.Or(c.position, timely.NoPosition), nil
}

func (c *channel[T]) Commit(ctx context.Context, epochs []timely.Epoch[T], next uint64) error {
	for _, epoch := range epochs {
		for _, record := range epoch.Records[c.taken:] {
			select {
			case c.to <- record:
			default: // a select that may wait costs several times as much
				select {
				case c.to <- record:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			c.taken++
		}
		c.position, c.taken = epoch.Number+1, 0
	}
	c.position = next
	return nil
}

func (c *channel[T]) Close(finished bool) error {
	if finished {
		close(c.to)
	}
	return nil
}

// Values yields a result's records, epoch by epoch, until its stream ends. An error
// is the last thing yielded.
func Values[T any](ctx context.Context, result *timely.Result[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for epoch, err := range result.All(ctx) {
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, record := range epoch.Records {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}
