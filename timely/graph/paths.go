package graph

import (
	"fmt"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// BFS gives each vertex that the sources reach its number of hops from the nearest. A
// source counts only while it is a vertex of the graph.
func BFS[N comparable](g *Graph[N], sources Set[N]) collection.Collection[N, uint32] {
	sources = collection.Distinct(sources)
	return collection.Propagate(allSeeds(sources, g.declared, startAt[uint32](sources, g.sides()...)), g.edges, func(hops uint32) uint32 { return hops + 1 })
}

// Lengths is a collection of edges, each from its key along an arc that has a length.
type Lengths[N comparable] = collection.Collection[N, collection.Arc[N, float64]]

// SSSP gives each vertex that the sources reach its distance from the nearest. The edges
// are directed. A source counts only while an edge touches it or it is one of the further
// vertices. A negative or NaN length is an error.
func SSSP[N comparable](edges Lengths[N], sources Set[N], vertices ...Set[N]) collection.Collection[N, float64] {
	edges = collection.Filter(edges, func(from N, arc collection.Arc[N, float64]) bool {
		if !(arc.Weight >= 0) {
			scope.Fail(fmt.Errorf("the edge from %v to %v has length %v", from, arc.To, arc.Weight))
		}
		return true
	})
	sources = collection.Distinct(sources)
	seeds := allSeeds(sources, vertices, startAt[float64](sources, edges, collection.Reverse(edges)))
	return collection.PropagateWeighted(seeds, edges, func(distance, length float64) float64 { return distance + length })
}

// startAt gives a zero distance to each source that has a record in one of the sides.
func startAt[D, N, V comparable](sources Set[N], sides ...collection.Collection[N, V]) collection.Collection[N, D] {
	type end = timely.Pair[V, uint8] // with its side, so that a removal on one cancels nothing on the other
	var all []collection.Collection[N, end]
	for i, side := range sides {
		all = append(all, collection.Join(sources, side, func(n N, _ collection.Unit, value V) (N, end) { return n, end{Key: value, Value: uint8(i)} }))
	}
	return collection.Map(collection.KeySet(all[0].Concat(all[1:]...)), func(n N, _ collection.Unit) (N, D) {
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
