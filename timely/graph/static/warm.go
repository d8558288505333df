package static

import "runtime"

// The functions here start loads that nothing waits for, so that their cache misses
// overlap. A loop that branches on what it loads would suffer them one by one.

// verticesAtOnce is how many vertices' arcs are loaded together.
const verticesAtOnce = 128

// warm loads the item at each index, less first.
func warm[T uint32 | uint64](items []T, indexes []uint32, first uint32) {
	var loaded T
	for _, i := range indexes {
		loaded |= items[i-first]
	}
	runtime.KeepAlive(loaded)
}

// warmArcs loads the arcs of some vertices, and any weights.
func (g *shard) warmArcs(vertices []uint32) {
	warm(g.offsets, vertices, 0)
	var loaded uint64
	for _, v := range vertices {
		if start, end := g.offsets[v], g.offsets[v+1]; start < end {
			if loaded |= uint64(g.arcs[start] | g.arcs[end-1]); len(g.weights) > 0 {
				loaded |= g.weights[start] | g.weights[end-1]
			}
		}
	}
	runtime.KeepAlive(loaded)
}

// sweep loads the first block of items, if it is to be read often enough. A cache line read
// in order costs a fraction of one read at random.
func sweep[T uint32 | uint64](items []T, reads int) {
	if items = items[:min(len(items), tileSide)]; reads < len(items)/16 {
		return
	}
	var loaded T
	for i := 0; i < len(items); i += 8 {
		loaded |= items[i]
	}
	runtime.KeepAlive(loaded)
}
