// Package names compiles package live for ids of any kind.
package names

import (
	"github.com/gyre/gyre/cmd/gyre/internal/live"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// Build is [live.Build]. Inlined, it would be compiled again in its caller.
//
//go:noinline
func Build(j live.Job[graphio.Name]) timely.Stream[live.Change[graphio.Name]] { return live.Build(j) }
