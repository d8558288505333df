package timely

import (
	"cmp"
	"slices"
	"sort"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/scope"
)

// replayer is the vertex of an input with checkpoints on. It takes only epochs that
// have ended, keeps them until they are durable, and sends copies.
type replayer[T any] struct {
	input  *Input[T]
	log    *ring.Ring[Epoch[T]] // the input's, since it outlasts the attempt
	vertex *Vertex
	impl   *vertex.Vertex
	out    *Output[T]
	hold   scope.Hold
	pacer  pacer

	sent    int // epochs of the log
	unsaved int // bytes sent since the last checkpoint
	copies  []T
	ended   bool
}

func (in *Input[T]) startReplayer(v *Vertex, out *Output[T]) {
	r := &replayer[T]{input: in, log: &in.log, vertex: v, impl: opaque.Open(*v), out: out, hold: v.Hold(v.Now())}
	r.impl.OnDurable = r.forget
	v.OnWake(r.feed)
	_ = r.forget()
}

func (r *replayer[T]) forget() error {
	for r.log.Len() > 0 && r.log.At(0).Number < r.impl.Host.Durable {
		r.log.Pop()
		r.sent = max(r.sent-1, 0)
	}
	r.unsaved = 0
	return nil
}

func (r *replayer[T]) feed() error {
	if r.ended || !r.send() {
		return nil
	}
	open, closed := r.take()
	if !r.send() {
		return nil
	}
	if r.ended = closed; closed {
		r.hold.Release()
	} else {
		advance(r.hold, open)
	}
	return nil
}

// send reports whether it has reached the end of the log.
func (r *replayer[T]) send() bool {
	codec := r.input.codec
	for ; r.sent < r.log.Len(); r.sent++ {
		epoch := *r.log.At(r.sent)
		advance(r.hold, epoch.Number)
		if !r.impl.MayBegin(epoch.Number) || !r.pacer.admits(r.vertex, epoch.Number) {
			return false
		}
		bytes := codec.Bytes(epoch.Records)
		r.pacer.spend(epoch.Number, bytes)
		r.hold.Use()
		for part := range slices.Chunk(epoch.Records, r.impl.Host.BatchSize(shape.RecordOf[T]())) {
			r.copies = codec.Clone(r.copies[:0], part)
			r.out.Forward(r.copies)
		}
		clear(r.copies)
		if r.unsaved += bytes; r.unsaved >= hurryBytes && r.unsaved-bytes < hurryBytes {
			r.impl.Host.Hurry()
		}
	}
	return true
}

// take moves the epochs that have ended from the backlog to the log.
func (r *replayer[T]) take() (open uint64, closed bool) {
	in := r.input
	in.desk.mu.Lock()
	b := &in.backlog
	open, closed = in.desk.epoch, in.closed
	start, n := 0, 0
	for ; n < len(b.epochs) && (closed || b.epochs[n].epoch < open); n++ {
		// Records from before Start are of epoch 0, which a checkpoint may have.
		if s := b.epochs[n]; s.epoch >= r.hold.Time().Epoch {
			r.log.Push(Epoch[T]{s.epoch, b.records[start:s.end]})
		}
		start = b.epochs[n].end
	}
	if n > 0 {
		b.records, b.epochs = slices.Clone(b.records[start:]), slices.Delete(b.epochs, 0, n)
		if b.bytes = in.codec.Bytes(b.records); len(b.epochs) > 0 {
			b.epochs[0].end = len(b.records)
		}
	}
	wasFull := in.full.Load() && in.full.Swap(false)
	in.desk.mu.Unlock()
	if wasFull {
		in.desk.announce(r.vertex)
	}
	return open, closed
}

// hashOf finds an epoch's records in the log or the backlog.
func (in *Input[T]) hashOf(epoch uint64) uint64 {
	if i, found := sort.Find(in.log.Len(), func(i int) int { return cmp.Compare(epoch, in.log.At(i).Number) }); found {
		return digestOf(in.log.At(i).Records).Hash
	}
	var records []T
	in.desk.mu.Lock()
	b := &in.backlog
	if i, found := sort.Find(len(b.epochs), func(i int) int { return cmp.Compare(epoch, b.epochs[i].epoch) }); found {
		if records = b.records[:b.epochs[i].end]; i > 0 {
			records = records[b.epochs[i-1].end:]
		}
	}
	in.desk.mu.Unlock()
	return digestOf(records).Hash
}
