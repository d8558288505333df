package vertex

// StateKind says which worker a part of some state belongs to.
type StateKind uint8

// The kinds. Package scope documents them.
const (
	Keyed StateKind = iota
	Replicated
	Single
	Splits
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
	Kind StateKind
	Save func(StateWriter) error
	Load func(part int, chunk []byte) error
}
