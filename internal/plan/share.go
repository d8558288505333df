package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gyre/gyre/internal/route"
)

// Shares returns, by rank, the most workers that each stage is to run on, or 0 for
// no limit. Stages joined by a pipeline count on having the same workers, so each
// such chain gets the largest share that is asked for any of its stages. A chain
// that must be in every process gets no limit.
func (g *Graph) Shares(asked map[string]int) ([]int, error) {
	chain := make([]int, len(g.Stages))
	byID := make(map[string]int, len(g.Stages))
	for i, s := range g.Stages {
		chain[i], byID[s.ID] = i, i
	}
	find := func(i int) int {
		for ; chain[i] != i; i = chain[i] {
			chain[i] = chain[chain[i]]
		}
		return i
	}
	for _, c := range g.Connectors {
		if c.Route == route.Pipeline && !c.To.Everywhere {
			chain[find(c.To.Index)] = find(c.From.Stage.Index)
		}
	}
	for i, s := range g.Stages {
		for _, other := range s.Beside {
			chain[find(other.Index)] = find(i)
		}
	}
	shares := make([]int, len(g.Stages))
	for _, id := range slices.Sorted(maps.Keys(asked)) {
		i, known := byID[id]
		if !known {
			return nil, fmt.Errorf("the graph has no stage %q", id)
		} else if asked[id] < 1 {
			return nil, fmt.Errorf("stage %q is given %d workers", id, asked[id])
		}
		shares[find(i)] = max(shares[find(i)], asked[id])
	}
	for i, s := range g.Stages {
		if s.Everywhere || slices.ContainsFunc(s.Inputs, (*Connector).pins) {
			shares[find(i)] = 0
		}
	}
	for i := range shares {
		shares[i] = shares[find(i)]
	}
	return shares, nil
}

// pins reports whether the connector needs its stage on all workers.
func (c *Connector) pins() bool {
	return c.Route == route.GatherLocal || c.Route == route.Direct && c.Worker > 0 ||
		c.Route != route.Pipeline && c.Unportable != nil
}

// Share applies the result of Shares. No worker may be running.
func (g *Graph) Share(shares []int) {
	for i, s := range g.Stages {
		s.share.Store(int32(shares[i]))
	}
}
