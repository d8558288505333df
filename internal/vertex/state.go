package vertex

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
)

// StateKind says which worker a part of some state belongs to.
type StateKind uint8

// The kinds. Package scope documents them.
const (
	Keyed StateKind = iota
	Replicated
	Single
	Splits
)

// Role says what becomes of some state when the dataflow's version changes.
type Role uint8

// The roles.
const (
	Derived     Role = iota // it starts empty
	InputState              // it is kept, and the new version must take it
	OutputState             // it is kept if the new version takes it
)

// StateWriter collects what changed in one State since it was last saved.
type StateWriter interface {
	Replace(part int, chunk []byte)
	Append(part int, chunk []byte)
	Full() bool
}

// NamedState is state that a vertex has handed to the engine.
type NamedState struct {
	Name string
	Type string // the signature of its records, where the engine knows it
	Kind StateKind
	Role Role
	Save func(StateWriter) error
	Load func(part int, chunk []byte) error
}

// Holder returns which of a stage's workers saves a part.
func (k StateKind) Holder(part, workers int) int {
	switch k {
	case Keyed:
		return exchange.Owner(part, workers)
	case Splits:
		return part % workers
	default:
		return 0
	}
}

// Recovery is what a worker's vertices know of checkpoints.
type Recovery struct {
	Checkpointed bool
	// Restored is set if the attempt starts from a cut, and Rebuilding if only the
	// state of inputs and outputs comes from there.
	Restored, Rebuilding bool
	// Repeating is set while factories run whose sends and requests the cut has.
	Repeating bool
	// Job and Attempt identify the attempt to destinations.
	Job     string
	Attempt uint64
	// Durable is the epoch before which all is in a checkpoint, or Never at the end.
	Durable uint64
	// Hurry asks for a checkpoint soon, to free memory.
	Hurry func()
}

// LearnDurable tells the vertices that all before an epoch is in a checkpoint.
func (h *Host) LearnDurable(epoch uint64) {
	if epoch <= h.Durable {
		return
	}
	h.Durable = epoch
	for _, v := range h.Vertices {
		if v != nil && v.OnDurable != nil {
			outer := v.enter(progress.Time{}, false)
			v.leave(outer, v.OnDurable())
		}
	}
}

// Call runs f as a callback at the worker's first time, before the tracker starts.
func (v *Vertex) Call(f func() error) {
	outer := v.enter(progress.At(v.Host.Oldest, make([]int, v.Depth)...), true)
	v.leave(outer, f())
}

// Attribute runs f so that a panic or a hang in it is blamed on the vertex.
func (v *Vertex) Attribute(f func()) {
	outer := v.enter(progress.Time{}, false)
	f()
	v.leave(outer, nil)
}
