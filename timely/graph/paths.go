package graph

import (
	"fmt"

	"github.com/gyre/gyre/timely/collection"
)

// BFS gives each vertex that the sources reach its number of hops from the nearest. A
// source counts only while it is a vertex of the graph.
func BFS[N comparable](g *Graph[N], sources Set[N]) collection.Collection[N, uint32] {
	var seeds []collection.Collection[N, uint32]
	for _, side := range g.sides() {
		seeds = append(seeds, startAt[uint32](sources, side))
	}
	return collection.Propagate(allSeeds(sources, g.declared, seeds...), g.edges, func(hops uint32) uint32 { return hops + 1 })
}

// Lengths is a collection of edges, each from its key along an arc that has a length.
type Lengths[N comparable] = collection.Collection[N, collection.Arc[N, float64]]

// SSSP gives each vertex that the sources reach its distance from the nearest. The edges
// are directed. A source counts only while an edge touches it or it is one of the further
// vertices. A negative or NaN length is an error.
func SSSP[N comparable](edges Lengths[N], sources Set[N], vertices ...Set[N]) collection.Collection[N, float64] {
	targets := collection.Map(edges, func(from N, arc collection.Arc[N, float64]) (N, collection.Unit) {
		if !(arc.Weight >= 0) {
			panic(fmt.Errorf("the edge from %v to %v has length %v", from, arc.To, arc.Weight))
		}
		return arc.To, collection.Unit{}
	})
	seeds := allSeeds(sources, vertices, startAt[float64](sources, edges), startAt[float64](sources, targets))
	return collection.PropagateWeighted(seeds, edges, func(distance, length float64) float64 { return distance + length })
}

// startAt gives a zero distance to each source that is a key of c.
func startAt[D, N, V comparable](sources Set[N], c collection.Collection[N, V]) collection.Collection[N, D] {
	return collection.Join(sources, c, func(n N, _ collection.Unit, _ V) (N, D) {
		var zero D
		return n, zero
	})
}

func allSeeds[N, D comparable](sources Set[N], declared []Set[N], seeds ...collection.Collection[N, D]) collection.Collection[N, D] {
	for _, vertices := range declared {
		seeds = append(seeds, startAt[D](sources, vertices))
	}
	return seeds[0].Concat(seeds[1:]...)
}
