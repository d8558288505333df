// Package route describes how a connector picks the worker for each record.
package route

import "github.com/gyre/gyre/internal/shape"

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
type Rule struct {
	Kind Kind
	// Hash and Scatter are set for Keyed and Custom. Hash gives each record a number whose
	// top 8 bits are a group, which exchange.Owner maps to a worker.
	Hash    func(records shape.Slice, workers int, hashes []uint64) error
	Scatter func(records shape.Slice, hashes []uint64, lanes []shape.Slice)
	// Deal, if set, does the work of both in one pass.
	Deal   shape.Dealer
	Worker int    // Direct
	Detail string // distinguishes rules of one Kind between processes
	Err    error  // why the rule cannot be used
}

// HashFor returns a hash that a worker owns.
func HashFor(worker, workers int) uint64 { return uint64((worker<<8+workers-1)/workers) << 56 }

// Scatter appends each record to the lane of its owner. Every lane must have room for all.
func Scatter[T any](erased shape.Slice, hashes []uint64, lanes []shape.Slice) {
	records := shape.Typed[T](erased)[:len(hashes)]
	for i, hash := range hashes {
		lane := &lanes[int(hash>>56)*len(lanes)>>8]
		lane.Len++
		shape.Typed[T](*lane)[lane.Len-1] = records[i]
	}
}

// Confined is the Detail of a LocalFirst rule that never leaves its process.
const Confined = "confined"
