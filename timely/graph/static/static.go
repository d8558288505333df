// Package static runs graph algorithms once on each epoch's records, which are a
// whole graph. It keeps nothing for later epochs, which makes it faster and smaller
// than package graph, whose answers follow changes.
//
// Each function gives one pair a vertex, in no fixed order. Results, floats
// included, are the same for any number of workers. A repeated edge counts once,
// and a self-loop only adds its vertex except in [PageRank]. A graph may have up
// to [MaxVertices] vertices, and 2^32-1 edge ends on each worker. One worker may meet
// 1.7 billion names or sparse ids, and in [WCC] worker 0 meets them all.
//
// An algorithm is a loop whose iterations are rounds of exchange among all workers.
// Where a graph would need so many rounds that moving it costs less, as a long path
// does, it is moved to worker 0 and finished there.
package static

import (
	"fmt"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// MaxVertices is the most vertices that a graph may have.
const MaxVertices = 1<<31 - 1

var errTooManyVertices = fmt.Errorf("the graph has more vertices than the limit of %d", MaxVertices)

// A Graph is the edges of each epoch. Its streams may be partitioned in any way.
type Graph[N graphio.ID] struct {
	Edges timely.Stream[graphio.Edge[N]]
	// Vertices, if set, adds vertices that no edge need touch.
	Vertices timely.Stream[N]
	// Undirected makes each edge stand for its reverse too.
	Undirected bool
}

// A WeightedGraph is a [Graph] whose edges have lengths.
type WeightedGraph[N graphio.ID] struct {
	Edges      timely.Stream[graphio.WeightedEdge[N]]
	Vertices   timely.Stream[N]
	Undirected bool
}

// onShards runs an algorithm that works on numbered vertices.
func onShards[N graphio.ID, V any](g Graph[N], name string, want layout, run func(g *shard, ids []N) answer[N, V]) timely.Stream[timely.Pair[N, V]] {
	want.undirected = g.Undirected
	return iterate(name, g.Edges, g.Vertices, program[N, graphio.Edge[N], edgeList[N], V]{
		addEdges:    (*edgeList[N]).addEdges,
		addVertices: (*edgeList[N]).addVertices,
		run:         func(l *edgeList[N], t *team) answer[N, V] { return run(l.shard(t, want)) },
	})
}

// everyVertex answers with a value for each id.
func everyVertex[N graphio.ID, V any](ids []N, value func(v int) V) answer[N, V] {
	return func(out *timely.Output[timely.Pair[N, V]]) {
		for v, id := range ids {
			out.Send(timely.Pair[N, V]{Key: id, Value: value(v)})
		}
	}
}

// labelled answers with the ids of labels, which are ranks.
func labelled[N graphio.ID](g *shard, ids []N, labels []uint32) answer[N, N] {
	for v := range labels {
		labels[v] <<= 1
	}
	names := newMirror[N](g, labels)
	names.refresh(ids, 0)
	return everyVertex(ids, func(v int) N { return names.values[labels[v]>>1] })
}
