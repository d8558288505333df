package graph

import (
	"math/bits"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// WCC gives each vertex the least vertex of its weakly connected component.
func WCC[N comparable](g *Graph[N]) collection.Collection[N, N] {
	edges := g.bothWays()
	return collection.Propagate(ownLabels(g.mentions()), edges, same)
}

// peels is how many times SCC takes out components by propagation before it turns to
// nested loops. A giant component seldom survives two.
const peels = 2

// SCC gives each vertex the least vertex of its strongly connected component.
//
// A vertex whose least ancestor is also its least descendant is in that vertex's
// component, and one component's vertices all agree on both. Propagating the two settles
// most of a real graph, and splits up the rest.
func SCC[N comparable](g *Graph[N]) collection.Collection[N, N] {
	if g.undirected {
		return WCC(g)
	}
	type class = timely.Pair[N, N] // least ancestor and descendant
	edges, seeds := g.edges, ownLabels(g.mentions())
	var settled []collection.Collection[N, N]
	for range peels {
		ancestors := collection.Propagate(seeds, edges, same)
		descendants := collection.Propagate(seeds, collection.Transpose(edges), same)
		classes := collection.Join(ancestors, descendants, func(n, a, d N) (N, class) { return n, class{Key: a, Value: d} })
		settled = append(settled, collection.FlatMap(classes, func(n N, c class, emit func(N, N)) {
			if c.Key == c.Value {
				emit(n, c.Key)
			}
		}))
		open := collection.Filter(classes, func(_ N, c class) bool { return c.Key != c.Value })
		edges = withinClasses(edges, open)
		seeds = collection.Map(open, func(n N, _ class) (N, N) { return n, n })
	}
	cyclic := collection.Iterate(collection.Distinct(edges), func(_ *loop.Context, edges Edges[N]) Edges[N] {
		return collection.Transpose(trim(collection.Transpose(trim(edges))))
	})
	return collection.Propagate(seeds, cyclic, same).Concat(settled...)
}

// withinClasses keeps the edges whose two ends have the same class.
func withinClasses[N, C comparable](edges Edges[N], classes collection.Collection[N, C]) Edges[N] {
	type end = timely.Pair[N, C]
	type verdict = timely.Pair[N, bool]
	arriving := collection.Join(edges, classes, func(from, to N, c C) (N, end) { return to, end{Key: from, Value: c} })
	judged := collection.Join(arriving, classes, func(to N, from end, c C) (N, verdict) {
		return from.Key, verdict{Key: to, Value: c == from.Value}
	})
	return collection.FlatMap(judged, func(from N, v verdict, emit func(N, N)) {
		if v.Value {
			emit(from, v.Key)
		}
	})
}

// ranked is a label. Ranks are pseudo-random, and low ones are rare.
type ranked[N comparable] struct {
	Rank uint8
	ID   N
}

// roundsPerRank gives the labels of one rank time to spread before the next enter.
const roundsPerRank = 1 << 17

// trim drops edges that are on no cycle: those whose ends have different least
// ancestors, and those that lead to a dead end.
func trim[N comparable](edges Edges[N]) Edges[N] {
	key, err := exchange.NewKey[N]()
	edges.Scope().Refuse(err)
	onward := collection.Keys(edges)
	seeds := collection.Map(onward, func(n N, _ collection.Unit) (N, ranked[N]) {
		return n, ranked[N]{uint8(bits.Len32(uint32(key.Hash(n)))), n}
	})
	l := loop.New(edges.Scope(), "ancestors").Limit(progress.MaxIteration)
	labels, set := collection.NewVariable[N, ranked[N]](l)
	heard := collection.Join(labels, edges.Enter(l), func(_ N, label ranked[N], to N) (N, ranked[N]) { return to, label })
	least := collection.Min(heard.Concat(seeds.EnterAt(l, func(_ N, label ranked[N]) int { return int(label.Rank) * roundsPerRank })))
	set(least)
	return withinClasses(edges, collection.Semijoin(least.Leave(l), onward))
}
