package engine

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/vertex"
)

// pendingKey is where a worker's notifications and messages are saved. No stage has
// its name.
func pendingKey(worker int) snapshot.Key { return snapshot.Key{State: "pending", Part: worker} }

func isPending(key snapshot.Key) bool { return key == pendingKey(key.Part) }

// roleMarks begin the saved names of states that outlast a version.
var roleMarks = [...]string{vertex.Derived: "", vertex.InputState: "input: ", vertex.OutputState: "output: "}

// savedName tells a state from one of the same name that could not load its chunks.
func savedName(s *vertex.NamedState) string {
	name := roleMarks[s.Role] + s.Name + [...]string{" by group", " replicated", " single", " by split"}[s.Kind]
	if s.Type != "" {
		name += " of " + s.Type
	}
	return name
}

var errUndeclared = errors.New("its factory must call Stateless or Keep, so that checkpoints and Rescale know what it remembers")

func checkDeclared(v *vertex.Vertex) error {
	if !v.Stateless && len(v.States) == 0 {
		return v.Blame(errUndeclared)
	}
	return nil
}

// changes is where a cut's state goes: to the store, or to the next attempt.
type changes interface {
	Replace(key snapshot.Key, chunk []byte)
	Append(key snapshot.Key, chunk []byte)
}

// stateWriter checks and files what one state saves.
type stateWriter struct {
	to     changes
	vertex *vertex.Vertex
	state  *vertex.NamedState
	key    snapshot.Key
	full   bool
	bytes  int64
	err    error
}

func (s *stateWriter) Full() bool { return s.full }

func (s *stateWriter) Replace(part int, chunk []byte) {
	if s.admit(part, chunk) {
		s.to.Replace(s.key, chunk)
	}
}

func (s *stateWriter) Append(part int, chunk []byte) {
	if s.admit(part, chunk) {
		s.to.Append(s.key, chunk)
	}
}

func (s *stateWriter) admit(part int, chunk []byte) bool {
	v, kind := s.vertex, s.state.Kind
	switch {
	case part < 0 || kind == vertex.Keyed && part >= exchange.Groups:
		s.err = fmt.Errorf("there is no part %d", part)
	case kind.Holder(part, v.Workers) == v.Host.Index:
		s.key.Part = part
		s.bytes += int64(len(chunk))
		return true
	case len(chunk) == 0:
	case kind == vertex.Keyed:
		s.err = fmt.Errorf("it has keys of group %d, which is worker %d's: partition the stage's inputs by the state's key",
			part, kind.Holder(part, v.Workers))
	default:
		s.err = fmt.Errorf("it has split %d, which is worker %d's", part, kind.Holder(part, v.Workers))
	}
	return false
}

// save writes the state of the worker's vertices, and returns its size.
func (w *worker) save(to changes, full bool) (bytes int64, err error) {
	h := &w.host
	for _, v := range h.Vertices {
		if v == nil {
			continue
		}
		if err := checkDeclared(v); err != nil {
			return 0, err
		}
		for i := range v.States {
			state := &v.States[i]
			if h.Index > 0 && (state.Kind == vertex.Replicated || state.Kind == vertex.Single) {
				continue
			}
			key := snapshot.Key{Stage: w.process.graph.Stages[v.Stage].ID, State: savedName(state)}
			writer := &stateWriter{to: to, vertex: v, state: state, key: key, full: full}
			v.Attribute(func() { err = state.Save(writer) })
			if err = errors.Join(err, writer.err); err != nil {
				return 0, v.Blame(fmt.Errorf("saving state %q: %w", state.Name, err))
			}
			bytes += writer.bytes
		}
	}
	pending, err := h.SavePending()
	if len(pending) > 0 {
		to.Replace(pendingKey(h.Index), pending)
	}
	return bytes + int64(len(pending)), err
}

// capture saves the worker's part of a cut, and returns 1 if it could not.
func (w *worker) capture() uint64 {
	p := w.process
	if !w.host.Checkpointed {
		if err := w.handOver(*w.cut.orders[0].Shape); err != nil {
			p.tellAll(refusalTag, []byte(err.Error()))
			return 1
		}
		return 0
	}
	var changed snapshot.Changes
	bytes, err := w.save(&changed, !w.cut.based)
	if err != nil {
		w.abort(err)
	}
	w.cut.based = true
	done, attempt := receipt{Epoch: w.cut.epoch, Bytes: bytes}, p.origin.Load().attempt
	p.background(func() (err error) {
		if done.Stored, err = changed.Write(p.ctx, p.job.config.Checkpoints.Store, attempt); err != nil {
			return fmt.Errorf("writing the checkpoint of epoch %d: %w", done.Epoch-1, err)
		}
		p.tell(0, receiptTag, encode(done))
		return nil
	})
	return 0
}

// abort ends the attempt and unwinds the worker.
func (w *worker) abort(err error) {
	w.Fail(err)
	panic(vertex.Abort{})
}
