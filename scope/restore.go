package scope

import "github.com/gyre/gyre/internal/vertex"

// KeepInput is [Vertex.Keep] for state that stands for the computation's input: an
// input collection, or a source's positions. It is all that is loaded when a new
// version of the dataflow rebuilds from a checkpoint of an old one.
func (v *Vertex) KeepInput(name string, sharing Sharing, state State) {
	v.Keep(name, sharing, state)
	v.lastKept().Role = vertex.InputState
}

func (v *Vertex) lastKept() *vertex.NamedState {
	states := v.impl().States
	return &states[len(states)-1]
}

// OnRestore sets a callback for when the computation resumes from a checkpoint or
// changes size. It runs after all state is loaded and before any other callback, at
// the first time of the first epoch.
//
// Pending notifications and messages are restored by the engine, and so whatever the
// factory sends or asks for again is dropped. Holds are not: the factory's start
// anew, and others must be taken here.
func (v *Vertex) OnRestore(restored func() error) { v.inFactory("OnRestore").OnRestore = restored }

// Rebuilding reports that the computation resumed from a checkpoint of another
// version. Only state given to [Vertex.KeepInput] was loaded, so a vertex that
// keeps an input's records must send them again.
func (v *Vertex) Rebuilding() bool { return v.impl().Host.Rebuilding }

// Checkpointed reports whether the computation takes checkpoints. A source that
// cannot replay its input must then fail.
func (v *Vertex) Checkpointed() bool { return v.impl().Host.Checkpointed }
