// Package integers compiles package live for ids that are integers.
package integers

import (
	"github.com/gyre/gyre/cmd/gyre/internal/live"
	"github.com/gyre/gyre/timely"
)

// Build is [live.Build]. Inlined, it would be compiled again in its caller.
//
//go:noinline
func Build(j live.Job[uint64]) timely.Stream[live.Change[uint64]] { return live.Build(j) }
