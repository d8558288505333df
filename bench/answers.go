package main

import "slices"

// These are the sequential answers of the graph cases: the number of records in the result,
// and the sum of their values.

func tallied(values ...uint32) Answer {
	answer := Answer{"rows": 0, "sum": 0}
	for _, value := range values {
		if value != unreached {
			answer["rows"]++
			answer["sum"] += int64(value)
		}
	}
	return answer
}

const unreached = 1<<32 - 1

// lists returns the far ends of each node's edges, read from one end: 0 or 1.
func lists(nodes int, edges [][2]uint32, end int) [][]uint32 {
	sizes, all, far := make([]int, nodes), make([]uint32, len(edges)), make([][]uint32, nodes)
	for _, e := range edges {
		sizes[e[end]]++
	}
	for n, size := range sizes {
		far[n], all = all[:0:size], all[size:]
	}
	for _, e := range edges {
		far[e[end]] = append(far[e[end]], e[1-end])
	}
	return far
}

// flood gives a root its value, and each unreached node that it leads to the value of the
// node before plus step.
func flood(values []uint32, root, value, step uint32, ways ...[][]uint32) {
	values[root] = value
	for queue := []uint32{root}; len(queue) > 0; queue = queue[1:] {
		for _, way := range ways {
			for _, next := range way[queue[0]] {
				if values[next] == unreached {
					values[next], queue = values[queue[0]]+step, append(queue, next)
				}
			}
		}
	}
}

func blank(nodes int) []uint32 { return slices.Repeat([]uint32{unreached}, nodes) }

func hopsAnswer(nodes int, edges [][2]uint32) Answer {
	hops := blank(nodes)
	flood(hops, 0, 0, 1, lists(nodes, edges, 0))
	return tallied(hops...)
}

func componentsAnswer(nodes int, edges [][2]uint32) Answer {
	labels, out, in := blank(nodes), lists(nodes, edges, 0), lists(nodes, edges, 1)
	for n := range uint32(nodes) {
		if labels[n] == unreached && len(out[n])+len(in[n]) > 0 {
			flood(labels, n, n, 0, out, in)
		}
	}
	return tallied(labels...)
}

// strongComponents is Kosaraju's algorithm, labelling by the least node.
func strongComponents(nodes int, edges [][2]uint32) []uint32 {
	out, in := lists(nodes, edges, 0), lists(nodes, edges, 1)
	var finished []uint32
	seen := make([]bool, nodes)
	var visit func(n uint32)
	visit = func(n uint32) {
		if !seen[n] {
			seen[n] = true
			for _, next := range out[n] {
				visit(next)
			}
			finished = append(finished, n)
		}
	}
	for _, e := range edges {
		visit(e[0])
	}
	labels, least := blank(nodes), blank(nodes)
	for _, n := range slices.Backward(finished) {
		if labels[n] == unreached {
			flood(labels, n, n, 0, in)
		}
	}
	for n, root := range labels {
		if root != unreached {
			least[root] = min(least[root], uint32(n))
			labels[n] = least[root]
		}
	}
	return labels
}

func strongComponentsAnswer(nodes int, edges [][2]uint32) Answer {
	return tallied(strongComponents(nodes, edges)...)
}

func cyclicEdgesAnswer(nodes int, edges [][2]uint32) Answer {
	labels := strongComponents(nodes, edges)
	var targets []uint32
	for _, e := range edges {
		if labels[e[0]] == labels[e[1]] {
			targets = append(targets, e[1])
		}
	}
	return tallied(targets...)
}

func closureAnswer(nodes int, edges [][2]uint32) Answer {
	out := lists(nodes, edges, 0)
	var targets []uint32
	for _, firsts := range out {
		reached := blank(nodes)
		for _, first := range firsts {
			flood(reached, first, 0, 0, out)
		}
		for n, value := range reached {
			if value != unreached {
				targets = append(targets, uint32(n))
			}
		}
	}
	return tallied(targets...)
}

func degreesAnswer(nodes int, edges [][2]uint32) Answer {
	byDegree := map[int]uint32{}
	for _, far := range lists(nodes, edges, 0) {
		byDegree[len(far)]++
	}
	var counts []uint32
	for degree, count := range byDegree {
		if degree > 0 {
			counts = append(counts, count)
		}
	}
	return tallied(counts...)
}
