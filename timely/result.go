package timely

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/progress"
)

// ErrGone is the error for an epoch that is no longer kept.
var ErrGone = errors.New("no longer kept")

const (
	defaultRetention = 256 << 20
	readRetention    = 1 << 20
	epochOverhead    = 64
)

// Epoch is the records of one complete epoch, in no fixed order.
type Epoch[T any] struct {
	Number  uint64
	Records []T
}

// A Result keeps a stream's complete epochs for the host program. It is safe for
// concurrent use.
//
// It keeps the newest epoch, up to 256 MiB of unread ones and up to 1 MiB of those
// that were read, dropping the oldest first. While a goroutine ranges over
// [Result.All], the dataflow waits for it rather than drop an epoch.
type Result[T any] struct {
	*Probe
	codec *exchange.Codec[T]

	mu        sync.Mutex
	retention int
	kept      ring.Ring[kept[T]]
	bytes     int
	dropped   uint64    // epochs before this may be gone
	lost      uint64    // and before this, gone unread
	cursors   []*uint64 // the next epoch of each loop over All
	resume    func()    // set while the vertex is paused
}

type kept[T any] struct {
	Epoch[T]
	bytes int
	read  bool
}

// Collect gathers a stream's records in process 0. In the other processes its
// epochs complete too, and are empty.
func Collect[T any](in Stream[T]) *Result[T] { return collect(in, exchange.Gather[T]()) }

// CollectLocal leaves each record in the process that made it.
func CollectLocal[T any](in Stream[T]) *Result[T] { return collect(in, exchange.GatherLocal[T]()) }

func collect[T any](in Stream[T], by exchange.Partition[T]) *Result[T] {
	r := &Result[T]{codec: exchange.CodecFor[T](), retention: defaultRetention}
	r.Probe = subscribe(in, "result", by, func(v *Vertex) func(uint64, []T) error {
		v.OnWake(func() error { v.Resume(); return nil })
		r.resumeAt(v.Now().Epoch)
		return func(epoch uint64, records []T) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			bytes := epochOverhead + r.codec.Bytes(records)
			r.kept.Push(kept[T]{Epoch: Epoch[T]{epoch, records}, bytes: bytes})
			if r.bytes += bytes; r.trim() {
				v.Pause()
				r.resume = v.Wake
			}
			return nil
		}
	})
	return r
}

// resumeAt readies the result for an attempt that begins at an epoch.
func (r *Result[T]) resumeAt(first uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first > r.open.Load() { // an earlier process had those before
		r.dropped = first
	}
	if !r.durable.Load() {
		return
	}
	for range r.kept.Len() {
		if epoch := r.kept.Pop(); epoch.Number < first {
			r.kept.Push(epoch)
		} else { // rolled back before it could be read
			r.bytes -= epoch.bytes
		}
	}
}

// Retain sets how many bytes of unread epochs the result keeps.
func (r *Result[T]) Retain(bytes int) *Result[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retention = bytes
	return r
}

// Durable makes the result show an epoch only once a checkpoint covers it, so that
// no crash can undo what has been read. Without checkpoints it changes nothing.
func (r *Result[T]) Durable() *Result[T] {
	r.durable.Store(true)
	return r
}

// trim drops what it may, and reports whether a reader keeps it over the limit.
func (r *Result[T]) trim() (over bool) {
	for r.kept.Len() > 1 {
		oldest := r.kept.At(0)
		if oldest.Number >= r.limit() {
			break // it cannot be read yet, and a pause would keep the checkpoint from coming
		}
		if r.bytes <= r.retention && (!oldest.read || r.bytes <= readRetention) {
			break
		}
		if slices.ContainsFunc(r.cursors, func(next *uint64) bool { return *next <= oldest.Number }) {
			if r.bytes > r.retention {
				return true
			}
			break
		}
		if !oldest.read {
			r.lost = oldest.Number + 1
		}
		r.dropped = oldest.Number + 1
		r.bytes -= r.kept.Pop().bytes
	}
	if r.resume != nil {
		r.resume()
		r.resume = nil
	}
	return false
}

// read returns a copy of the first epoch with records in [*next, to), if any, and
// moves next past it.
func (r *Result[T]) read(next *uint64, to uint64) (Epoch[T], error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	from := *next
	if from < r.dropped {
		return Epoch[T]{}, fmt.Errorf("epoch %d is %w: the result starts at epoch %d", from, ErrGone, r.dropped)
	}
	i := sort.Search(r.kept.Len(), func(i int) bool { return r.kept.At(i).Number >= from })
	if i == r.kept.Len() || r.kept.At(i).Number >= to {
		*next = to
		return Epoch[T]{}, nil
	}
	found := r.kept.At(i)
	found.read, *next = true, found.Number+1
	epoch := Epoch[T]{found.Number, r.codec.Clone(nil, found.Records)}
	r.trim()
	return epoch, nil
}

// At waits for an epoch to complete and returns its records, in no fixed order.
// They are the caller's own. An epoch that has been dropped gives [ErrGone].
func (r *Result[T]) At(ctx context.Context, epoch uint64) ([]T, error) {
	if err := r.Wait(ctx, epoch); err != nil {
		return nil, err
	}
	found, err := r.read(&epoch, epoch+1)
	return found.Records, err
}

// All yields the epochs that have records, in order, as they complete. It starts at
// the oldest that is kept, or fails if one was dropped unread. It stops at the end
// of the stream, or after yielding an error.
func (r *Result[T]) All(ctx context.Context) iter.Seq2[Epoch[T], error] {
	return func(yield func(Epoch[T], error) bool) {
		r.mu.Lock()
		next := r.dropped
		r.cursors = append(r.cursors, &next)
		if r.lost > 0 && r.lost == r.dropped {
			next = r.lost - 1
		}
		r.mu.Unlock()
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.cursors = slices.DeleteFunc(r.cursors, func(cursor *uint64) bool { return cursor == &next })
			r.trim()
		}()
		for next != progress.Never {
			var epoch Epoch[T]
			err := r.Wait(ctx, next)
			if open := r.Oldest(); err == nil {
				if epoch, err = r.read(&next, open); err == nil && epoch.Records == nil {
					continue
				}
			}
			if !yield(epoch, err) || err != nil {
				return
			}
		}
	}
}
