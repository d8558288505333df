package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// lastEpoch is the greatest that an attempt can start at.
const lastEpoch = progress.Never - 1

// origin is where an attempt starts.
type origin struct {
	epoch   uint64
	image   image // nil at the very beginning, and once it is loaded
	rebuild bool
	attempt snapshot.Attempt
}

// image is the state at a cut: a checkpoint, or what the last attempt handed over.
type image interface {
	Keys() []snapshot.Key
	Read(ctx context.Context, want func(snapshot.Key) bool, load func(snapshot.Key, []byte) error) error
}

// open takes the store over for process 0, and tells the others.
func (p *attempt) open() error {
	settings, graph := p.job.config.Checkpoints, p.graph.Fingerprint()
	// A mistyped command must not fence the run that is using the store.
	saved, err := snapshot.Latest(p.ctx, settings.Store)
	if err == nil {
		if _, err := choose(settings, graph, saved); err != nil {
			return err
		}
		p.keeper.log, saved, err = snapshot.Open(p.ctx, settings.Store)
	}
	if err != nil {
		return fmt.Errorf("opening the checkpoint store: %w", err)
	}
	found := saved != nil
	if saved, err = choose(settings, graph, saved); err != nil {
		return err
	} else if found && saved == nil {
		if err := p.keeper.log.StartOver(p.ctx); err != nil {
			return fmt.Errorf("discarding the checkpoint: %w", err)
		}
	}
	attempt := p.keeper.log.Attempt()
	p.keeper.stale = saved == nil || saved.Version != settings.Version
	for to := 1; to < p.layout.Processes; to++ {
		p.tell(to, beginTag, encode(attempt))
	}
	return p.resume(attempt, saved)
}

// begin is open for the other processes.
func (p *attempt) begin(attempt snapshot.Attempt) {
	p.background(func() error {
		saved, err := snapshot.Join(p.ctx, p.job.config.Checkpoints.Store, attempt)
		if err != nil {
			return fmt.Errorf("opening the checkpoint store: %w", err)
		}
		return p.resume(attempt, saved)
	})
}

func (p *attempt) resume(attempt snapshot.Attempt, saved *snapshot.Checkpoint) error {
	j, o := p.job, &origin{attempt: attempt}
	if saved != nil {
		o.epoch, o.image = min(saved.Epoch+1, lastEpoch), saved
		o.rebuild = saved.Version != j.config.Checkpoints.Version
	}
	if known := min(j.Status().Durable, lastEpoch); o.epoch < known {
		return fmt.Errorf("%w: the store had the epochs before %d, and now has those before %d", snapshot.ErrDamaged, known, o.epoch)
	}
	if saved != nil {
		j.record(func(s *api.RecoveryStatus) { s.Durable, s.Taken = o.epoch, saved.Time })
	}
	j.durable.Store(max(o.epoch, j.durable.Load()))
	p.startAt(o)
	return nil
}

// startAt lets the workers begin.
func (p *attempt) startAt(o *origin) {
	p.job.first.Store(o.epoch)
	if n := p.network; n != nil {
		for _, stage := range p.graph.Stages {
			n.accumulator.Hold(firstRight(stage, o.epoch), int64(p.layout.Workers))
		}
	}
	p.origin.Store(o)
	p.ringAll()
}

func (w *worker) awaitOrigin() *origin {
	p, h := w.process, &w.host
	for {
		h.CheckStopped()
		if o := p.origin.Load(); o != nil {
			return o
		}
		asleep := h.Bell.Doze(mail.Deep, func() bool { return p.origin.Load() != nil || h.Stopped.Load() })
		if w.pause != nil {
			w.pause(asleep)
		}
		if asleep {
			<-h.Bell.Rung()
		}
	}
}

// prepare tells the vertices, before their factories run, where they start.
func (w *worker) prepare(o *origin) {
	p, h := w.process, &w.host
	h.StartAt(o.epoch)
	h.Recovery = vertex.Recovery{
		Checkpointed: p.job.checkpointed(), Restored: o.image != nil, Rebuilding: o.rebuild,
		Repeating: o.image != nil && !o.rebuild, Attempt: o.attempt.Number, Hurry: p.hurry,
	}
	if h.Checkpointed {
		h.Job, h.Durable = fmt.Sprintf("%016x", o.attempt.Job), o.epoch
	}
	w.cut.saved, w.cut.based = o.epoch, h.Repeating
	w.cut.attentive = w.cut.attentive || h.Checkpointed
}

// restore gives the vertices that the factories have made their state.
func (w *worker) restore(o *origin) {
	p, h := w.process, &w.host
	h.Repeating = false
	vertices := slices.DeleteFunc(slices.Clone(h.Vertices), func(v *vertex.Vertex) bool { return v == nil })
	for _, v := range vertices {
		if err := checkDeclared(v); err != nil && h.Checkpointed {
			w.abort(err)
		}
	}
	if h.Restored {
		if err := w.load(o, vertices); err != nil {
			w.abort(err)
		}
		for _, v := range vertices {
			if v.OnRestore != nil {
				v.Call(v.OnRestore)
			}
		}
	}
	if p.loading.Add(-1) == 0 {
		o.image = nil
		p.job.running()
	}
}

// keptState is a state and the vertex that keeps it.
type keptState struct {
	*vertex.NamedState
	vertex *vertex.Vertex
}

func (w *worker) load(o *origin, vertices []*vertex.Vertex) error {
	h := &w.host
	states := map[snapshot.Key]keptState{}
	for _, v := range vertices {
		for i := range v.States {
			if state := &v.States[i]; !o.rebuild || state.Role != vertex.Derived {
				states[snapshot.Key{Stage: w.process.graph.Stages[v.Stage].ID, State: savedName(state)}] = keptState{state, v}
			}
		}
	}
	find := func(key snapshot.Key) keptState {
		key.Part = 0
		return states[key]
	}
	if h.Index == 0 { // which runs every stage
		for _, key := range o.image.Keys() {
			needed := !isPending(key) && (!o.rebuild || strings.HasPrefix(key.State, roleMarks[vertex.InputState]))
			if needed && find(key).vertex == nil {
				return fmt.Errorf("%w: it has state %q of stage %q, which this dataflow does not keep", api.ErrIncompatible, key.State, key.Stage)
			}
		}
	}
	return o.image.Read(h.Context, func(key snapshot.Key) bool {
		s := find(key)
		if s.vertex == nil {
			return isPending(key) && !o.rebuild
		}
		return s.Kind == vertex.Replicated || s.Kind.Holder(key.Part, s.vertex.Workers) == h.Index
	}, func(key snapshot.Key, chunk []byte) (err error) {
		s := find(key)
		if s.vertex == nil {
			return h.LoadPending(key.Part, chunk)
		}
		if s.Kind == vertex.Replicated {
			chunk = slices.Clone(chunk) // the other workers may have the same
		}
		if s.vertex.Attribute(func() { err = s.Load(key.Part, chunk) }); err != nil {
			return s.vertex.Blame(fmt.Errorf("loading state %q: %w", s.Name, err))
		}
		return nil
	})
}
