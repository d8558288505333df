package static

import (
	"math"
	"slices"
)

// About how many arcs can be moved in the time of one empty round.
const (
	arcsPerLocalRound   = 256
	arcsPerNetworkRound = 4096
)

// lastRound returns the round by which waiting for one another will have cost the
// workers as much as moving the graph to one of them.
func (g *shard) lastRound() int {
	const always = 64
	perRound := uint64(arcsPerLocalRound)
	switch {
	case g.size == 1:
		return math.MaxInt
	case g.size > g.local:
		perRound = arcsPerNetworkRound
	}
	size := g.sync(uint64(len(g.arcs) + g.vertices()))
	return g.rounds + always + int(size/perRound)
}

// togetherOrAlone returns an algorithm's value for each of this worker's vertices.
// If all workers give up, as they must after round last, worker 0 runs it alone.
func togetherOrAlone[T item](g *shard, algorithm func(g *shard, last int) (values []T, done bool)) []T {
	if values, done := algorithm(g, g.lastRound()); done {
		return values
	}
	return alone(g, func(whole *shard) []T {
		values, _ := algorithm(whole, math.MaxInt)
		return values
	})
}

// alone copies the graph to worker 0, and shares out the values that it computes.
func alone[T item](g *shard, algorithm func(whole *shard) []T) []T {
	if g.size == 1 {
		return algorithm(g)
	}
	degrees := make([]uint32, g.vertices())
	for v := range degrees {
		degrees[v] = g.offsets[v+1] - g.offsets[v]
	}
	degrees = gather(g.team, degrees)
	// Worker 0 only reads these, and this worker waits for it below.
	arcs, weights := gather(g.team, g.arcs), gather(g.team, g.weights)
	boxes := make([][]T, g.size)
	if g.me == 0 {
		if uint64(len(arcs)) > math.MaxUint32 {
			panic(failure{errTooManyArcs})
		}
		offsets := make([]uint32, len(degrees)+1)
		for v, n := range degrees {
			offsets[v+1] = offsets[v] + n
		}
		values := algorithm(&shard{newTeam(g.ctx, 0, 1, 1), []uint32{0, g.allVertices()}, offsets, arcs, weights})
		for w := range boxes {
			boxes[w] = slices.Clip(values[g.starts[w]:g.starts[w+1]])
		}
	}
	swap(g.team, boxes, 0)
	return boxes[0]
}
