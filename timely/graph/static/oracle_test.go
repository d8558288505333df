package static_test

import (
	"maps"
	"math"
	"slices"
)

// A plain graph has the vertices that are keys of out, and answers by definition.
type plain struct {
	out, in map[int]map[int]float64 // the lightest edge
}

type edge struct {
	from, to int
	weight   float64
}

func newPlain(edges []edge, vertices []int, undirected bool) plain {
	g := plain{map[int]map[int]float64{}, map[int]map[int]float64{}}
	declare := func(v int) {
		if g.out[v] == nil {
			g.out[v], g.in[v] = map[int]float64{}, map[int]float64{}
		}
	}
	link := func(from, to int, weight float64) {
		if old, ok := g.out[from][to]; !ok || weight < old {
			g.out[from][to], g.in[to][from] = weight, weight
		}
	}
	for _, v := range vertices {
		declare(v)
	}
	for _, e := range edges {
		declare(e.from)
		declare(e.to)
		if link(e.from, e.to, e.weight); undirected {
			link(e.to, e.from, e.weight)
		}
	}
	return g
}

func (g plain) neighbours(v int) map[int]float64 {
	all := maps.Clone(g.out[v])
	maps.Copy(all, g.in[v])
	delete(all, v)
	return all
}

func distances(source int, next func(int) map[int]float64, length func(weight float64) float64) map[int]float64 {
	found := map[int]float64{source: 0}
	for queue := []int{source}; len(queue) > 0; queue = queue[1:] {
		for to, weight := range next(queue[0]) {
			if old, ok := found[to]; !ok || found[queue[0]]+length(weight) < old {
				found[to], queue = found[queue[0]]+length(weight), append(queue, to)
			}
		}
	}
	return found
}

func hop(float64) float64 { return 1 }

func (g plain) search(source int, length func(float64) float64) map[int]float64 {
	if g.out[source] == nil {
		return nil
	}
	return distances(source, func(v int) map[int]float64 { return g.out[v] }, length)
}

func (g plain) components(forward, backward func(int) map[int]float64) map[int]float64 {
	labels := map[int]float64{}
	for _, v := range slices.Sorted(maps.Keys(g.out)) {
		if _, done := labels[v]; !done {
			back := distances(v, backward, hop)
			for w := range distances(v, forward, hop) {
				if _, both := back[w]; both {
					labels[w] = float64(v)
				}
			}
		}
	}
	return labels
}

func (g plain) each(value func(v int) float64) map[int]float64 {
	values := map[int]float64{}
	for v := range g.out {
		values[v] = value(v)
	}
	return values
}

func (g plain) pageRank(iterations int, damping float64) map[int]float64 {
	n := float64(len(g.out))
	ranks := g.each(func(int) float64 { return 1 / n })
	for range iterations {
		var sunk float64
		for v, rank := range ranks {
			if len(g.out[v]) == 0 {
				sunk += rank
			}
		}
		ranks = g.each(func(v int) float64 {
			sum := sunk / n
			for from := range g.in[v] {
				sum += ranks[from] / float64(len(g.out[from]))
			}
			return (1-damping)/n + damping*sum
		})
	}
	return ranks
}

func (g plain) cdlp(iterations int) map[int]float64 {
	labels := g.each(func(v int) float64 { return float64(v) })
	for range iterations {
		labels = g.each(func(v int) float64 {
			votes, best := map[float64]int{}, labels[v]
			for _, side := range []map[int]float64{g.out[v], g.in[v]} {
				for w := range side {
					if w != v {
						votes[labels[w]]++
					}
				}
			}
			for label, n := range votes {
				if n > votes[best] || n == votes[best] && label < best {
					best = label
				}
			}
			return best
		})
	}
	return labels
}

// around returns v's degree, and the edges and linked pairs among its neighbours.
func (g plain) around(v int) (degree, edges, pairs float64) {
	near := g.neighbours(v)
	for a := range near {
		for b := range g.out[a] {
			if _, ok := near[b]; ok && a != b {
				edges++
				if _, mutual := g.out[b][a]; !mutual || a < b {
					pairs++
				}
			}
		}
	}
	return float64(len(near)), edges, pairs
}

func (g plain) cores() map[int]float64 {
	cores, left := map[int]float64{}, g.each(func(v int) float64 { return float64(len(g.neighbours(v))) })
	for k := 0.0; len(left) > 0; {
		least := -1
		for v := range left {
			if least < 0 || left[v] < left[least] {
				least = v
			}
		}
		k = math.Max(k, left[least])
		cores[least] = k
		delete(left, least)
		for w := range g.neighbours(least) {
			if _, ok := left[w]; ok {
				left[w]--
			}
		}
	}
	return cores
}

func (g plain) answers(source int) map[string]map[int]float64 {
	return map[string]map[int]float64{
		"wcc":      g.components(g.neighbours, g.neighbours),
		"scc":      g.components(func(v int) map[int]float64 { return g.out[v] }, func(v int) map[int]float64 { return g.in[v] }),
		"bfs":      g.search(source, hop),
		"sssp":     g.search(source, func(weight float64) float64 { return weight }),
		"pagerank": g.pageRank(5, 0.85),
		"cdlp":     g.cdlp(4),
		"kcore":    g.cores(),
		"triangles": g.each(func(v int) float64 {
			_, _, pairs := g.around(v)
			return pairs
		}),
		"lcc": g.each(func(v int) float64 {
			degree, edges, _ := g.around(v)
			return edges / max(1, degree*(degree-1))
		}),
	}
}
