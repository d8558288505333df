package timely

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

const (
	// hurryBytes of input or output that wait for a checkpoint bring one forward.
	hurryBytes = 64 << 20
	// chunkRecords is how many records of output are saved in one chunk.
	chunkRecords = 1 << 16
)

// Deliver commits a stream's complete epochs to a destination, each exactly once. The
// calls are made on worker 0, so a slow destination slows the computation down.
//
// With checkpoints on, an epoch's records are saved in a checkpoint and committed after
// it, or after a restore if a crash came between. In process 0, the probe passes an
// epoch once it is committed.
func Deliver[T any](in Stream[T], name string, to Destination[T]) *Probe {
	if in.Scope().Depth() > 0 {
		in.Scope().Refuse(fmt.Errorf("%s reads a stream inside a loop: leave the loop first", name))
	}
	probe := &Probe{desk: deskOf(in.Scope())}
	c := &courier[T]{to: to}
	probe.desk.finishers = append(probe.desk.finishers, func(finished bool) error {
		if err := c.close(finished); err != nil {
			return fmt.Errorf("closing destination %q: %w", name, err)
		}
		return nil
	})
	stage := scope.NewStage(in.Scope(), name)
	opaque.Open(stage).Everywhere = true
	inlet := scope.AddInput(stage, in, exchange.Gather[T]())
	stage.Build(func(v *Vertex) {
		o := &outbox[T]{courier: c, vertex: v, host: opaque.Open(*v).Host, probe: probe, codec: exchange.CodecFor[Epoch[T]]()}
		inlet.OnRecv(v, o.recv)
		o.start()
	})
	return probe
}

// courier is an open destination. It outlasts attempts.
type courier[T any] struct {
	to       Destination[T]
	isOpen   bool
	position uint64
}

func (c *courier[T]) close(finished bool) error {
	if !c.isOpen {
		return nil
	}
	c.isOpen = false
	return c.to.Close(finished)
}

// outbox is the vertex of a destination, and its state: the complete epochs that are
// not committed yet, and the position before them.
type outbox[T any] struct {
	*courier[T]
	vertex *Vertex
	host   *vertex.Host
	probe  *Probe
	codec  *exchange.Codec[Epoch[T]]

	arriving progress.TimeMap[[]T]
	open     uint64 // the first epoch that is not complete
	waiting  []Epoch[T]
	floor    uint64 // the position that a checkpoint says was reached
	forgot   bool   // the destination has no position, and so takes floor
	unsaved  int    // bytes of waiting
	changed  bool
}

func (o *outbox[T]) start() {
	v, impl := o.vertex, opaque.Open(*o.vertex)
	if v.Stateless(); v.Worker()%v.LocalWorkers() != 0 {
		return
	}
	o.open = v.Now().Epoch
	v.OnEpochs(o.complete)
	v.OnRestore(o.commit)
	impl.OnDurable = o.commit
	if v.Worker() != 0 {
		return
	}
	if v.Checkpointed() {
		if err := shape.RecordOf[Epoch[T]]().Err; err != nil {
			v.Fail(fmt.Errorf("its records cannot be saved in a checkpoint: %w", err))
		}
		v.Keep("uncommitted", scope.Single, o)
		impl.States[0].Role, impl.States[0].Type = vertex.OutputState, shape.RecordOf[T]().Signature
		// The last attempt's hold on the destination may be broken, and is fenced by Open.
		_ = o.close(false)
	}
	if !o.isOpen {
		var err error
		if o.position, err = o.to.Open(v.Context(), Attempt{Job: o.host.Job, Number: o.host.Attempt, Epoch: o.open}); err != nil {
			v.Fail(err)
		}
		if o.isOpen, o.forgot = true, o.position == NoPosition; o.forgot {
			o.position = 0
		}
	}
}

func (o *outbox[T]) recv(t Time, batch []T) error {
	records, _ := o.arriving.Put(t)
	*records = gather(*records, batch)
	return nil
}

func (o *outbox[T]) complete(open uint64) error {
	o.open = open
	before := o.unsaved
	for t, records := o.arriving.First(); records != nil && t.Epoch < open; t, records = o.arriving.First() {
		o.waiting, o.changed = append(o.waiting, Epoch[T]{t.Epoch, o.arriving.Take(t)}), true
		if o.host.Checkpointed {
			o.unsaved += o.codec.Bytes(o.waiting[len(o.waiting)-1:])
		}
	}
	if before < hurryBytes && o.unsaved >= hurryBytes {
		o.host.Hurry()
	}
	return o.commit()
}

// commit gives the destination the epochs that are complete and can no longer be undone.
func (o *outbox[T]) commit() error {
	safe := o.open
	if o.host.Checkpointed {
		safe = min(safe, o.host.Durable)
	}
	before := func(epoch uint64) int {
		n, _ := slices.BinarySearchFunc(o.waiting, epoch, func(e Epoch[T], epoch uint64) int { return cmp.Compare(e.Number, epoch) })
		return n
	}
	if o.floor > 0 && o.position < o.floor {
		return fmt.Errorf("output is missing: the destination had the epochs before %d, and now has those before %d", o.floor, o.position)
	}
	if n := before(safe); n > 0 {
		if fresh := o.waiting[min(before(o.position), n):n]; len(fresh) > 0 {
			next := fresh[len(fresh)-1].Number + 1
			if err := o.to.Commit(o.vertex.Context(), fresh, next); err != nil {
				return err
			}
			o.position = next
		}
		o.waiting, o.changed = slices.Delete(o.waiting, 0, n), true
	}
	o.probe.pass(o.vertex, safe)
	return nil
}

// The parts of an outbox's state.
const (
	positionPart = iota
	waitingPart
)

// Save implements scope.State.
func (o *outbox[T]) Save(w scope.StateWriter) (err error) {
	if !o.changed && !w.Full() {
		return nil
	}
	o.changed, o.unsaved = false, 0
	w.Replace(positionPart, binary.AppendUvarint(nil, o.position))
	w.Replace(waitingPart, nil)
	var pieces []Epoch[T]
	records := 0
	flush := func() {
		chunk, failure := o.codec.Append(nil, pieces)
		w.Append(waitingPart, chunk)
		pieces, records, err = pieces[:0], 0, cmp.Or(err, failure)
	}
	for _, epoch := range o.waiting {
		for piece := range slices.Chunk(epoch.Records, chunkRecords) {
			pieces = append(pieces, Epoch[T]{epoch.Number, piece})
			if records += len(piece); records >= chunkRecords {
				flush()
			}
		}
	}
	if records > 0 {
		flush()
	}
	return err
}

// Load implements scope.State.
func (o *outbox[T]) Load(part int, chunk []byte) error {
	if part == positionPart {
		var size int
		if o.floor, size = binary.Uvarint(chunk); size <= 0 {
			return errors.New("the position is malformed")
		}
		if o.forgot {
			o.position = o.floor
		}
		return nil
	}
	pieces, _, err := o.codec.Decode(nil, chunk)
	for _, piece := range pieces {
		if last := len(o.waiting) - 1; last >= 0 && o.waiting[last].Number == piece.Number {
			o.waiting[last].Records = gather(o.waiting[last].Records, piece.Records)
		} else {
			o.waiting = append(o.waiting, piece)
		}
	}
	return err
}
