// Package route describes how a connector picks the worker for each record.
package route

// Kind is a way of picking workers.
type Kind uint8

// The kinds. Package exchange documents them.
const (
	Pipeline Kind = iota
	Keyed
	RoundRobin
	Broadcast
	Direct
	LocalFirst
	Custom
	GatherLocal
)

func (k Kind) String() string {
	return [...]string{"pipeline", "by key", "round-robin", "broadcast", "direct", "local-first", "custom", "gather locally"}[k]
}

// Rule is a Kind and its parameters.
type Rule[T any] struct {
	Kind   Kind
	Hash   func(records []T, hashes []uint64) // Keyed
	Choose func(record T, workers int) int    // Custom
	Worker int                                // Direct
	Detail string                             // distinguishes rules of one Kind between processes
	Err    error                              // why the rule cannot be used
}

// Owner returns the worker that holds a key group. Each holds a consecutive
// range of the 256 groups.
func Owner(group, workers int) int { return group * workers >> 8 }

// Confined is the Detail of a LocalFirst rule that never leaves its process.
const Confined = "confined"
