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
	s := &pathSearch{shard: g, distances: slices.Repeat([]uint64{unreached}, g.vertices()), boxes: make([][]uint64, g.size), allowance: 8 * len(g.arcs)}
	if source != none && source-g.first() < uint32(g.vertices()) {
		s.accept([]uint64{uint64(source), 0})
	}
	for g.rounds < last {
		tally := uint64(min(len(s.nearest), 1))
		for quota := 64 + len(s.nearest)/16; quota > 0 && len(s.nearest) > 0; {
			some := 1 // with which no vertex is expanded twice, on one worker
			if s.allowance >= 0 {
				some = min(1+len(s.nearest)/64, verticesAtOnce)
			}
			s.expand(some)
			quota -= some
		}
		if s.allowance < 0 && g.size > 1 {
			tally = wasteful
		}
		if sum := swap(g.team, s.boxes, tally); sum == 0 || sum >= wasteful {
			return s.distances, sum == 0
		}
		for w, box := range s.boxes {
			s.accept(box)
			s.boxes[w] = box[:0]
		}
	}
	return nil, false
}

type pathSearch struct {
	*shard
	distances []uint64
	nearest   queue
	boxes     [][]uint64 // offers for each worker: pairs of a rank and a distance
	allowance int        // how many more arcs may be followed

	popped [verticesAtOnce]candidate
	run    [verticesAtOnce]uint32
}

// expand follows the arcs of some of the nearest vertices together, so that their cache
// misses overlap.
func (s *pathSearch) expand(some int) {
	for i := range some {
		s.popped[i] = s.nearest.pop()
		s.run[i] = s.popped[i].vertex
	}
	warm(s.distances, s.run[:some], 0)
	current := s.run[:0]
	for _, c := range s.popped[:some] {
		if c.distance == s.distances[c.vertex] {
			current = append(current, c.vertex)
		}
	}
	s.warmArcs(current)
	for _, v := range current {
		arcs, from := s.arcsOf(v), math.Float64frombits(s.distances[v])
		weights := s.weights[s.offsets[v]:][:len(arcs)]
		s.allowance -= len(arcs)
		for i, arc := range arcs {
			box := &s.boxes[s.owner(arc>>1)]
			*box = append(*box, uint64(arc>>1), math.Float64bits(from+math.Float64frombits(weights[i])))
		}
	}
	s.accept(s.boxes[s.me])
	s.boxes[s.me] = s.boxes[s.me][:0]
}

// accept takes the offers that are shorter than what their vertices have.
func (s *pathSearch) accept(offers []uint64) {
	for offers := range slices.Chunk(offers, 2*len(s.run)) {
		run := s.run[:len(offers)/2]
		for i := range run {
			run[i] = uint32(offers[2*i]) - s.first()
		}
		warm(s.distances, run, 0)
		lowered := run[:0]
		for i, v := range run {
			if d := offers[2*i+1]; d < s.distances[v] {
				s.distances[v], s.popped[len(lowered)] = d, candidate{d, v}
				lowered = append(lowered, v)
			}
		}
		warm(s.offsets, lowered, 0)
		for _, c := range s.popped[:len(lowered)] {
			if len(s.arcsOf(c.vertex)) > 0 {
				s.nearest.push(c)
			}
		}
	}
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
