package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/vertex"
	api "github.com/gyre/gyre/worker"
)

func sameShape(s, other api.Shape) bool {
	return s.Workers == other.Workers && maps.Equal(s.Stages, other.Stages)
}

// agreedShape is a shape that all processes have had. One that has been restarted
// learns it from the others when they join.
type agreedShape struct {
	api.Shape
	Changes int
}

// A Reshaping is a wish for another shape. It outlasts attempts.
type Reshaping struct {
	shape   api.Shape
	err     error
	settled atomic.Bool
}

// Settled reports whether the wish has been met or has failed.
func (r *Reshaping) Settled() bool { return r.settled.Load() }

// Err returns the reason for a failure, once the wish is settled.
func (r *Reshaping) Err() error { return r.err }

// Shape returns the shape of the newest attempt.
func (j *Job) Shape() api.Shape {
	shape := j.current.Load().shape.Shape
	shape.Stages = maps.Clone(shape.Stages)
	return shape
}

// Awaited returns the epoch before which all must be complete for a change of shape
// that is under way without checkpoints, or else 0.
func (j *Job) Awaited() uint64 { return j.current.Load().awaited.Load() }

// Reshape asks for another shape, in place of any that this process has asked for.
// Zero workers leaves their number as it is.
func (j *Job) Reshape(shape api.Shape) (*Reshaping, error) {
	shape = api.Shape{Workers: cmp.Or(shape.Workers, j.current.Load().shape.Workers), Stages: maps.Clone(shape.Stages)}
	if _, _, err := j.fit(shape); err != nil {
		return nil, err
	}
	j.mu.Lock()
	// Process 0 may be acting on an earlier wish, so even the present shape must be asked for.
	r, earlier := j.wanted, j.wanted != nil
	if r == nil || !sameShape(r.shape, shape) {
		j.settleLocked(errors.New("another shape was asked for meanwhile"))
		r = &Reshaping{shape: shape}
		j.wanted = r
	}
	p := j.current.Load()
	ask := earlier || !sameShape(shape, p.shape.Shape)
	if j.fate.hasEnded() {
		j.settleLocked(j.Err())
	} else if !ask && sameShape(shape, j.shape.Shape) && p.loading.Load() == 0 && p.awaited.Load() == 0 {
		j.settleLocked(nil)
	}
	j.mu.Unlock()
	if ask {
		p.askFor(shape)
	}
	j.changed()
	return r, nil
}

func (p *attempt) askFor(shape api.Shape) {
	p.workers[0].post(func(*worker) { p.tell(0, reshapeTag, encode(shape)) })
}

func (j *Job) settleLocked(err error) {
	if r := j.wanted; r != nil {
		j.wanted, r.err = nil, err
		r.settled.Store(true)
	}
}

func (j *Job) refuse(reason string) {
	j.mu.Lock()
	j.settleLocked(errors.New(reason))
	j.mu.Unlock()
	j.changed()
}

// fit returns the layout and the stages' shares for a shape.
func (j *Job) fit(shape api.Shape) (vertex.Layout, []int, error) {
	config := j.config
	config.Workers = shape.Workers
	layout, err := layoutOf(config)
	if err != nil {
		return layout, nil, err
	}
	shares, err := j.graph.Shares(shape.Stages)
	return layout, shares, errors.Join(err, j.graph.CheckShape(layout.Processes, layout.Workers))
}

// reshape has an attempt of another shape follow this one.
func (p *attempt) reshape(shape api.Shape) {
	p.job.mu.Lock()
	defer p.job.mu.Unlock()
	p.job.shape = agreedShape{shape, p.shape.Changes + 1}
	p.reshaped.Store(true)
}

// pieces is state that passes from one attempt to the next in memory.
type pieces map[snapshot.Key][][]byte

func (m pieces) Append(key snapshot.Key, chunk []byte) {
	if len(chunk) > 0 {
		m[key] = append(m[key], chunk)
	}
}

func (m pieces) Replace(key snapshot.Key, chunk []byte) {
	delete(m, key)
	m.Append(key, chunk)
}

func (m pieces) Keys() []snapshot.Key {
	return slices.SortedFunc(maps.Keys(m), func(a, b snapshot.Key) int {
		return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.State, b.State), cmp.Compare(a.Part, b.Part))
	})
}

func (m pieces) Read(_ context.Context, want func(snapshot.Key) bool, load func(snapshot.Key, []byte) error) error {
	for _, key := range slices.DeleteFunc(m.Keys(), func(key snapshot.Key) bool { return !want(key) }) {
		for _, chunk := range m[key] {
			if err := load(key, chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// handOver sends the worker's state to the processes that hold it in another shape.
func (w *worker) handOver(shape api.Shape) error {
	p, saved := w.process, pieces{}
	layout, shares, err := p.job.fit(shape)
	if err == nil {
		_, err = w.save(saved, true)
	}
	if err != nil {
		return err
	}
	holders := map[snapshot.Key]func(part int) int{}
	for i, v := range w.host.Vertices {
		if v == nil {
			continue
		}
		stage := p.graph.Stages[i]
		workers := stage.WorkersWith(layout.Peers(), shares[i])
		if err := v.CheckMovable(workers); err != nil {
			return err
		}
		for n := range v.States {
			if state := &v.States[n]; state.Kind != vertex.Replicated {
				holders[snapshot.Key{Stage: stage.ID, State: savedName(state)}] = func(part int) int { return state.Kind.Holder(part, workers) }
			}
		}
	}
	for _, key := range saved.Keys() {
		holder := holders[snapshot.Key{Stage: key.Stage, State: key.State}]
		for to := range layout.Processes {
			if holder == nil || holder(key.Part)/layout.Workers == to {
				p.sendPiece(to, key, saved[key])
			}
		}
	}
	p.piecesMu.Lock()
	defer p.piecesMu.Unlock()
	p.piecesAt = w.cut.epoch
	return nil
}

func (p *attempt) sendPiece(to int, key snapshot.Key, chunks [][]byte) {
	for _, chunk := range chunks {
		if to == p.layout.Process {
			p.keepPiece(key, chunk)
		} else {
			p.tell(to, pieceTag, slices.Concat(encode(key), []byte{'\n'}, chunk))
		}
	}
}

func (p *attempt) receivePiece(body []byte) error {
	head, chunk, found := bytes.Cut(body, []byte{'\n'})
	if !found {
		return fmt.Errorf("a piece of state: %w", errFrame)
	}
	return decode(head, func(key snapshot.Key) { p.keepPiece(key, chunk) })
}

func (p *attempt) keepPiece(key snapshot.Key, chunk []byte) {
	p.piecesMu.Lock()
	defer p.piecesMu.Unlock()
	p.pieces.Append(key, chunk)
}

// takePieces returns what has been handed over, as the next attempt's origin.
func (p *attempt) takePieces() *origin {
	p.piecesMu.Lock()
	defer p.piecesMu.Unlock()
	o := &origin{epoch: min(p.piecesAt, lastEpoch), image: p.pieces}
	p.pieces = pieces{}
	return o
}
