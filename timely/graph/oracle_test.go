package graph_test

import (
	"math"
	"slices"

	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// plain is a graph for the sequential answers, which share no code with the engine.
type plain struct {
	vertices map[uint32]bool
	out      map[uint32]map[uint32]bool
	near     map[uint32]map[uint32]bool // neighbours in the simple undirected graph
}

func newPlain(copies map[[2]uint32]int64, undirected bool, declared ...uint32) plain {
	p := plain{map[uint32]bool{}, map[uint32]map[uint32]bool{}, map[uint32]map[uint32]bool{}}
	link := func(m map[uint32]map[uint32]bool, a, b uint32) {
		if m[a] == nil {
			m[a] = map[uint32]bool{}
		}
		m[a][b] = true
	}
	for _, v := range declared {
		p.vertices[v] = true
	}
	for e, n := range copies {
		if n <= 0 {
			continue
		}
		p.vertices[e[0]], p.vertices[e[1]] = true, true
		if link(p.out, e[0], e[1]); undirected {
			link(p.out, e[1], e[0])
		}
		if e[0] != e[1] {
			link(p.near, e[0], e[1])
			link(p.near, e[1], e[0])
		}
	}
	return p
}

func (p plain) components(edges map[uint32]map[uint32]bool) map[uint32]uint32 {
	g := simple.NewDirectedGraph()
	for v := range p.vertices {
		g.AddNode(simple.Node(v))
	}
	for a, targets := range edges {
		for b := range targets {
			if a != b {
				g.SetEdge(simple.Edge{F: simple.Node(a), T: simple.Node(b)})
			}
		}
	}
	labels := map[uint32]uint32{}
	for _, component := range topo.TarjanSCC(g) {
		least := slices.MinFunc(component, func(a, b gonum.Node) int { return int(a.ID() - b.ID()) })
		for _, v := range component {
			labels[uint32(v.ID())] = uint32(least.ID())
		}
	}
	return labels
}

func (p plain) wcc() map[uint32]uint32 { return p.components(p.near) }
func (p plain) scc() map[uint32]uint32 { return p.components(p.out) }

// length gives edges lengths that round, and some of 0.
func length(a, b uint32) float64 { return float64((a+b)*7%5) * 0.1 }

func (p plain) distances(source uint32, length func(a, b uint32) float64) map[uint32]float64 {
	d := map[uint32]float64{}
	if !p.vertices[source] {
		return d
	}
	d[source] = 0
	for queue := []uint32{source}; len(queue) > 0; queue = queue[1:] {
		a := queue[0]
		for b := range p.out[a] {
			if old, known := d[b]; !known || d[a]+length(a, b) < old {
				d[b], queue = d[a]+length(a, b), append(queue, b)
			}
		}
	}
	return d
}

func (p plain) bfs(source uint32) map[uint32]uint32 {
	hops := map[uint32]uint32{}
	for v, d := range p.distances(source, func(_, _ uint32) float64 { return 1 }) {
		hops[v] = uint32(d)
	}
	return hops
}

func (p plain) kcore() map[uint32]uint32 {
	cores, degrees := map[uint32]uint32{}, map[uint32]int{}
	for v := range p.vertices {
		degrees[v] = len(p.near[v])
	}
	for k := 0; len(degrees) > 0; {
		peeled := false
		for v, degree := range degrees {
			if degree > k {
				continue
			}
			cores[v], peeled = uint32(k), true
			delete(degrees, v)
			for u := range p.near[v] {
				if _, left := degrees[u]; left {
					degrees[u]--
				}
			}
		}
		if !peeled {
			k++
		}
	}
	return cores
}

// among counts the ordered pairs of v's neighbours that edges join.
func (p plain) among(v uint32, edges map[uint32]map[uint32]bool) (n int64) {
	for a := range p.near[v] {
		for b := range p.near[v] {
			if a != b && edges[a][b] {
				n++
			}
		}
	}
	return n
}

func (p plain) triangles() map[uint32]int64 {
	counts := map[uint32]int64{}
	for v := range p.vertices {
		counts[v] = p.among(v, p.near) / 2
	}
	return counts
}

func (p plain) lcc() map[uint32]float64 {
	coefficients := map[uint32]float64{}
	for v := range p.vertices {
		d := len(p.near[v])
		coefficients[v] = float64(p.among(v, p.out)) / float64(max(1, d*(d-1)))
	}
	return coefficients
}

func (p plain) cdlp(iterations int) map[uint32]uint32 {
	labels := map[uint32]uint32{}
	for v := range p.vertices {
		labels[v] = v
	}
	for range iterations {
		next := map[uint32]uint32{}
		for v, best := range labels {
			votes := map[uint32]int{}
			for u := range p.near[v] {
				for _, linked := range []bool{p.out[u][v], p.out[v][u]} {
					if linked {
						votes[labels[u]]++
					}
				}
			}
			for label, n := range votes {
				if n > votes[best] || n == votes[best] && label < best {
					best = label
				}
			}
			next[v] = best
		}
		labels = next
	}
	return labels
}

func (p plain) pagerank(iterations int) map[uint32]float64 {
	n, ranks := float64(len(p.vertices)), map[uint32]float64{}
	for v := range p.vertices {
		ranks[v] = 1 / n
	}
	for range iterations {
		sunk, next := 0.0, map[uint32]float64{}
		for v, rank := range ranks {
			if len(p.out[v]) == 0 {
				sunk += rank
			}
			for u := range p.out[v] {
				next[u] += rank / float64(len(p.out[v]))
			}
		}
		for v := range ranks {
			ranks[v] = 0.15/n + 0.85*(next[v]+sunk/n)
		}
	}
	return ranks
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-12 }
