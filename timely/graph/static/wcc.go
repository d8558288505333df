package static

import (
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// WCC gives each vertex the least id in its weakly connected component.
//
// It stores no edges. Each worker contracts those that it is given to a forest as
// they arrive, and the forests merge in pairs, so the number of rounds is logarithmic
// in the workers whatever the graph's diameter. Worker 0 ends with every vertex.
func WCC[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, N]] {
	return iterate("wcc", g.Edges, g.Vertices, program[N, graphio.Edge[N], forest[N], N]{
		addEdges:    (*forest[N]).addEdges,
		addVertices: func(f *forest[N], ids []N) error { return f.add(ids, func([]uint32) {}) },
		run:         (*forest[N]).merge,
	})
}

// A forest is a union-find structure over slots.
type forest[N graphio.ID] struct {
	dictionary[N]
	parents parents
}

// parents never lead to a later slot.
type parents []uint32

func (p *parents) grow(slots int) {
	if slots > cap(*p) {
		*p = append(make(parents, 0, 2*slots), *p...)
	}
	for len(*p) < slots {
		*p = append(*p, uint32(len(*p)))
	}
}

// unite joins the trees of each two ends, by Rem's algorithm with splicing.
func (p parents) unite(ends []uint32) {
	// Loads that nothing waits for overlap, and most ends then have one parent.
	for i, slot := range ends {
		ends[i] = p[slot]
	}
	for i := 1; i < len(ends); i += 2 {
		for a, b := ends[i-1], ends[i]; p[a] != p[b]; {
			if p[a] < p[b] {
				a, b = b, a
			}
			a, p[a] = p[a], p[b]
		}
	}
}

// flatten points every slot at its root.
func (p parents) flatten() {
	for slot, parent := range p {
		p[slot] = p[parent]
	}
}

func (f *forest[N]) addEdges(edges []graphio.Edge[N]) error {
	return f.dictionary.addEdges(edges, func(ends []uint32) {
		f.parents.grow(len(f.ids))
		f.parents.unite(ends)
	})
}

func (f *forest[N]) merge(t *team) answer[N, N] {
	f.parents.grow(len(f.ids))
	for step := 1; step < t.size; step *= 2 {
		ids, roots := make([][]N, t.size), make([][]uint32, t.size)
		if t.me%(2*step) == step {
			f.parents.flatten()
			ids[t.me-step], roots[t.me-step] = f.ids, f.parents
			*f = forest[N]{}
		}
		swap(t, ids, 0)
		swap(t, roots, 0)
		if from := t.me + step; from < t.size {
			f.absorb(ids[from], roots[from])
		}
	}
	f.parents.flatten()
	least := make([]uint32, len(f.ids)) // at each root, the slot of its least id
	for slot, root := range f.parents {
		if uint32(slot) == root || f.ids[slot] < f.ids[least[root]] {
			least[root] = uint32(slot)
		}
	}
	return everyVertex(f.ids, func(slot int) N { return f.ids[least[f.parents[slot]]] })
}

// absorb adds another worker's flat forest.
func (f *forest[N]) absorb(ids []N, roots []uint32) {
	here := make([]uint32, 0, len(ids))
	var ends []uint32
	err := f.add(ids, func(slots []uint32) {
		ends = ends[:0]
		for _, slot := range slots {
			here = append(here, slot)
			ends = append(ends, slot, here[roots[len(here)-1]])
		}
		f.parents.grow(len(f.ids))
		f.parents.unite(ends)
	})
	if err != nil {
		panic(failure{err})
	}
}
