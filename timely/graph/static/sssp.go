package static

import (
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// Distances are kept as the bits of floats, which are in the same order.
const unreached = math.MaxUint64

// SSSP gives the length of the shortest path from source to each vertex that it
// reaches. If source is not in the graph, there are none. A negative or NaN weight
// fails the computation.
func SSSP[N graphio.ID](g WeightedGraph[N], source N) timely.Stream[timely.Pair[N, float64]] {
	want := layout{arcs: outward, undirected: g.Undirected, weighted: true}
	return iterate("sssp", g.Edges, g.Vertices, program[N, graphio.WeightedEdge[N], edgeList[N], float64]{
		addEdges:    (*edgeList[N]).addWeighted,
		addVertices: (*edgeList[N]).addVertices,
		run: func(l *edgeList[N], t *team) answer[N, float64] {
			g, ids := l.shard(t, want)
			from := rankOf(g, ids, source)
			distances := togetherOrAlone(g, func(g *shard, last int) ([]uint64, bool) { return shortestPaths(g, from, last) })
			return func(out *timely.Output[timely.Pair[N, float64]]) {
				for v, d := range distances {
					if d != unreached {
						out.Send(timely.Pair[N, float64]{Key: ids[v], Value: math.Float64frombits(d)})
					}
				}
			}
		},
	})
}

// shortestPaths runs Dijkstra's algorithm on every worker, a few of its nearest
// vertices a round. A shorter path from another worker has a vertex expanded again,
// and the workers give up if that happens too often.
func shortestPaths(g *shard, source uint32, last int) ([]uint64, bool) {
	const wasteful = 1 << 32 // in a tally, which otherwise counts busy workers
	first, distances := g.first(), slices.Repeat([]uint64{unreached}, g.vertices())
	var nearest queue
	if v := source - first; source != none && v < uint32(len(distances)) {
		distances[v] = 0
		nearest.push(candidate{0, v})
	}
	lower := func(v uint32, d uint64) {
		if distances[v] = d; len(g.arcsOf(v)) > 0 {
			nearest.push(candidate{d, v})
		}
	}
	boxes, allowance := make([][]uint64, g.size), 8*len(g.arcs)
	for g.rounds < last {
		tally := uint64(min(len(nearest), 1))
		for quota := 64 + len(nearest)/16; quota > 0 && len(nearest) > 0; quota-- {
			c := nearest.pop()
			if c.distance != distances[c.vertex] {
				continue
			}
			arcs := g.arcsOf(c.vertex)
			weights := g.weights[g.offsets[c.vertex]:][:len(arcs)]
			allowance -= len(arcs)
			for i, arc := range arcs {
				d := math.Float64bits(math.Float64frombits(c.distance) + math.Float64frombits(weights[i]))
				if v := arc>>1 - first; v >= uint32(len(distances)) {
					w := g.owner(arc >> 1)
					boxes[w] = append(boxes[w], uint64(arc>>1), d)
				} else if d < distances[v] {
					lower(v, d)
				}
			}
		}
		if allowance < 0 {
			tally = wasteful
		}
		if sum := swap(g.team, boxes, tally); sum == 0 || sum >= wasteful {
			return distances, sum == 0
		}
		for w, box := range boxes {
			for i := 0; i < len(box); i += 2 {
				if v, d := uint32(box[i])-first, box[i+1]; d < distances[v] {
					lower(v, d)
				}
			}
			boxes[w] = box[:0]
		}
	}
	return nil, false
}

type candidate struct {
	distance uint64
	vertex   uint32
}

// A queue is a binary heap with the least distance first.
type queue []candidate

func (q *queue) push(c candidate) {
	*q = append(doubled(*q, 1), c)
	q.raise(len(*q)-1, c)
}

// raise puts c at position i or above.
func (q *queue) raise(i int, c candidate) {
	heap := *q
	for ; i > 0 && c.distance < heap[(i-1)/2].distance; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = c
}

// pop moves the hole to a leaf first, which needs no unpredictable branch.
func (q *queue) pop() candidate {
	heap, end := *q, len(*q)-1
	top, hole := heap[0], 0
	for child := 1; child < end; child = 2*hole + 1 {
		var right int
		if heap[child+1].distance < heap[child].distance {
			right = 1
		}
		heap[hole], hole = heap[child+right], child+right
	}
	q.raise(hole, heap[end])
	*q = heap[:end]
	return top
}
