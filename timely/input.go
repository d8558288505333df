package timely

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/scope"
)

// backlogBytes is how much an input takes before the workers have caught up.
const backlogBytes = 512 << 10

// An Input carries records from the host program into the dataflow. It is safe for
// concurrent use. In a cluster its stream is the union of what the processes send.
type Input[T any] struct {
	desk   *desk
	name   string
	codec  *exchange.Codec[T]
	vertex atomic.Pointer[vertex.Vertex]

	_       [64]byte
	backlog backlog[T]  // under desk.mu
	closed  bool        // under desk.mu
	full    atomic.Bool // both sides read it just before they lock, so the two cache lines cross together

	// What its vertex has taken from the backlog outlasts an attempt.
	_     [64]byte
	taken taken[T]            // without checkpoints
	log   ring.Ring[Epoch[T]] // with them
}

// backlog is records in order, and where each epoch's end.
type backlog[T any] struct {
	records []T
	epochs  []segment
	bytes   int
}

type segment struct {
	epoch uint64
	end   int
}

// NewInput adds an input to the graph. An epoch ends on all inputs together, with
// [Computation.Advance], so a quiet input delays nothing.
func NewInput[T any](g *Graph, name string) (*Input[T], Stream[T]) {
	in := &Input[T]{desk: deskOf(g.Root()), name: name, codec: exchange.CodecFor[T]()}
	in.desk.inputs = append(in.desk.inputs, in)
	stage := scope.NewStage(g.Root(), name)
	opaque.Open(stage).Kind, opaque.Open(stage).Everywhere = plan.Input, true
	outlet := scope.AddOutput[T](stage)
	stage.Build(func(v *Vertex) {
		v.Stateless()
		if v.Worker()%v.LocalWorkers() != 0 {
			return
		}
		if v.Checkpointed() {
			in.startReplayer(v, outlet.Open(v))
		} else {
			feeder := apart.New(feeder[T]{input: in, taken: &in.taken, vertex: v, out: outlet.Open(v), hold: v.Hold(v.Now())})
			v.OnWake(feeder.feed)
		}
		in.vertex.Store(opaque.Open(*v))
		v.Wake()
	})
	return in, outlet.Stream()
}

// Send adds records to the open epoch: all of them, or with an error none. It blocks
// while the dataflow is backed up. It copies the slice, and gives away what the
// records point to. Before [Start], an input takes any amount. Those records are of
// epoch 0, and are dropped if the computation resumes from a checkpoint, which has them.
//
// With checkpoints on, records wait until their epoch ends, and are kept until it is durable.
func (in *Input[T]) Send(ctx context.Context, records ...T) error {
	if err := in.awaitRoom(ctx); err != nil {
		return err
	}
	in.desk.mu.Lock()
	err := in.checkOpen()
	if err == nil {
		in.add(records)
	}
	filled := err == nil && in.desk.metronome.fills(in.desk.epoch, len(records))
	in.desk.mu.Unlock()
	if filled {
		in.desk.computation.Load().Advance()
	}
	if v := in.vertex.Load(); v != nil {
		v.Nudge()
	}
	return err
}

func (in *Input[T]) awaitRoom(ctx context.Context) error {
	c := in.desk.computation.Load()
	if c == nil {
		return nil
	}
	if in.full.Load() {
		in.wake()
		if err := in.desk.await(ctx, func() bool { return !in.full.Load() }); err != nil {
			return fmt.Errorf("sending to input %q: %w", in.name, err)
		}
	}
	return c.job.Err()
}

func (in *Input[T]) checkOpen() error {
	if in.closed {
		return fmt.Errorf("input %q is %w", in.name, ErrClosed)
	}
	if in.desk.unaware {
		return fmt.Errorf("input %q: the computation resumed from a checkpoint: ask Computation.Epoch where the input must resume, before any Advance", in.name)
	}
	return nil
}

// add needs desk.mu.
func (in *Input[T]) add(records []T) {
	if len(records) == 0 {
		return
	}
	in.desk.count(len(records))
	b := &in.backlog
	b.records = append(apart.Ready(b.records), records...)
	b.bytes += max(len(records), in.codec.Bytes(b.records[len(b.records)-len(records):]))
	if last := len(b.epochs) - 1; last >= 0 && b.epochs[last].epoch == in.desk.epoch {
		b.epochs[last].end = len(b.records)
	} else {
		b.epochs = append(apart.Ready(b.epochs), segment{in.desk.epoch, len(b.records)})
	}
	if !in.desk.plain {
		in.desk.countLocked(len(records))
	}
	// With checkpoints on, the open epoch stays here however large it gets.
	if b.bytes >= backlogBytes && (in.desk.plain || b.epochs[0].epoch < in.desk.epoch) {
		in.full.Store(true)
	}
}

// Close ends the input in this process, after what has been sent.
func (in *Input[T]) Close() {
	in.desk.mu.Lock()
	in.closed = true
	in.desk.mu.Unlock()
	in.wake()
	in.desk.wakeEnds()
}

func (in *Input[T]) isClosed() bool { return in.closed }

func (in *Input[T]) wake() {
	if v := in.vertex.Load(); v != nil {
		v.Wake()
	}
}

// feeder is the vertex of an input, on the first worker of each process. It swaps
// the backlog for an empty one, and sends it on at the pacer's speed.
type feeder[T any] struct {
	input  *Input[T]
	vertex *Vertex
	out    *Output[T]
	hold   scope.Hold
	pacer  pacer

	*taken[T]
	ended bool
}

// taken is a backlog that a feeder is sending.
type taken[T any] struct {
	backlog[T]
	sent    int    // of its records
	segment int    // of its epochs
	open    uint64 // the host's epoch when it was taken
	closed  bool
}

func (f *feeder[T]) feed() error {
	if f.ended {
		return nil
	}
	resumed := f.segment < len(f.epochs)
	if !resumed {
		f.take()
	}
	for ; f.segment < len(f.epochs); f.segment++ {
		s := f.epochs[f.segment]
		advance(f.hold, s.epoch)
		if !opaque.Open(*f.vertex).MayBegin(s.epoch) || !f.pacer.admits(f.vertex, s.epoch) {
			return nil
		}
		records := f.records[f.sent:s.end]
		f.pacer.spend(s.epoch, f.input.codec.Bytes(records))
		f.hold.Use()
		f.out.Forward(records)
		f.sent = s.end
	}
	f.recycle()
	if f.ended = f.closed; f.ended {
		f.hold.Release()
	} else if advance(f.hold, f.open); resumed {
		f.vertex.Wake()
	}
	return nil
}

func advance(hold scope.Hold, epoch uint64) {
	if epoch > hold.Time().Epoch {
		hold.Advance(Time{Epoch: epoch})
	}
}

func (f *feeder[T]) take() {
	in := f.input
	_ = in.full.Load() // see the field
	in.desk.mu.Lock()
	f.backlog, in.backlog = in.backlog, f.backlog
	f.open, f.closed = in.desk.epoch, in.closed
	wasFull := in.full.Load() && in.full.Swap(false)
	in.desk.mu.Unlock()
	if len(f.records) > 0 {
		runtime.KeepAlive(f.records[0]) // loaded along with the epochs, not after them
	}
	if wasFull {
		in.desk.announce(f.vertex)
	}
}

func (f *feeder[T]) recycle() {
	records := f.records
	if f.bytes > 4*backlogBytes {
		records = nil
	} else if !f.input.codec.Flat() {
		clear(records)
	}
	f.backlog, f.sent, f.segment = backlog[T]{records: records[:0], epochs: f.epochs[:0]}, 0, 0
}
