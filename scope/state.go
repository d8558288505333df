package scope

import (
	"fmt"

	"github.com/gyre/gyre/internal/vertex"
)

// State is what a vertex remembers from one epoch to the next, in a form that the
// engine can save and hand to other workers. Most vertices use [NewKeyed] or
// [NewValue] and never see it.
//
// State is divided into numbered parts, and a part is saved as a list of chunks.
// Both methods run on the vertex's worker, between epochs.
type State interface {
	// Save writes what has changed since the last Save or Load.
	Save(w StateWriter) error
	// Load is called after the factory, with each chunk of each part that the
	// vertex now holds, oldest first. It may keep the chunk.
	Load(part int, chunk []byte) error
}

// A StateWriter collects changes to a [State]. A part that is not written stays
// as it was. The writer keeps the chunks that it is given.
type StateWriter interface {
	// Replace makes chunk the whole of a part. An empty chunk removes the part.
	Replace(part int, chunk []byte)
	// Append adds a chunk to a part.
	Append(part int, chunk []byte)
	// Full reports that nothing saved before is kept, so every part must be written.
	Full() bool
}

// Sharing says which worker holds each part of a [State].
type Sharing uint8

const (
	// ByGroup parts are key groups. The stage's inputs must be partitioned by the
	// state's key.
	ByGroup = Sharing(vertex.Keyed)
	// Replicated state is equal on all workers. One saves it and all load it.
	Replicated = Sharing(vertex.Replicated)
	// Single state is worker 0's alone.
	Single = Sharing(vertex.Single)
	// BySplit parts are the splits of a source. Worker w holds those whose number,
	// modulo the number of workers, is w.
	BySplit = Sharing(vertex.Splits)
)

// Stateless declares that the vertex remembers nothing of an epoch once it is
// complete. With checkpoints on, a factory must call either this or [Vertex.Keep].
func (v *Vertex) Stateless() { v.impl().Stateless = true }

// ReportSize adds to the size of the vertex's state in statistics. Call it from the
// factory. Bytes runs on the vertex's worker, possibly while the vertex is sending,
// so it must only read, and be quick.
func (v *Vertex) ReportSize(bytes func() int) { v.impl().ReportSize(bytes) }

// Keep hands the engine some of the vertex's state, under a name that is unique in
// the stage. Call it from the factory.
func (v *Vertex) Keep(name string, sharing Sharing, state State) {
	impl := v.inFactory("Keep")
	for _, kept := range impl.States {
		if kept.Name == name {
			v.Fail(fmt.Errorf("it has two states named %q", name))
		}
	}
	impl.States = append(impl.States, vertex.NamedState{
		Name: name, Kind: vertex.StateKind(sharing), Load: state.Load,
		Save: func(w vertex.StateWriter) error { return state.Save(w) },
	})
}
