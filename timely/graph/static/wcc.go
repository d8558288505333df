package static

import (
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// WCC gives each vertex the least id in its weakly connected component.
//
// Each worker contracts the edges that it is given to a forest as they arrive, and
// the forests merge in pairs. So memory follows the vertices, and the rounds are
// logarithmic in the workers whatever the diameter. Worker 0 ends with every vertex.
func WCC[N graphio.ID](g Graph[N]) timely.Stream[timely.Pair[N, N]] {
	if g, ok := any(g).(Graph[uint32]); ok {
		return any(iterate("wcc", g.Edges, g.Vertices, program[uint32, graphio.Edge[uint32], thicket, uint32]{
			(*thicket).addEdges, (*thicket).addVertices, (*thicket).components,
		})).(timely.Stream[timely.Pair[N, N]])
	}
	return iterate("wcc", g.Edges, g.Vertices, program[N, graphio.Edge[N], forest[N], N]{
		(*forest[N]).addEdges, (*forest[N]).addVertices, (*forest[N]).components,
	})
}

// mergeInPairs has each worker but the first give its two lists to an earlier one,
// after absorbing those that it is given.
func mergeInPairs[T item](t *team, give func() ([]T, parents), absorb func([]T, []uint32)) {
	for step := 1; step < t.size; step *= 2 {
		ids, links := make([][]T, t.size), make([][]uint32, t.size)
		if t.me%(2*step) == step {
			var p parents
			ids[t.me-step], p = give()
			p.flatten()
			links[t.me-step] = p
		}
		swap(t, ids, 0)
		swap(t, links, 0)
		if from := t.me + step; t.me%(2*step) == 0 && from < t.size {
			absorb(ids[from], links[from])
		}
	}
}

func (f *forest[N]) components(t *team) answer[N, N] {
	mergeInPairs(t, func() ([]N, parents) {
		defer func() { *f = forest[N]{} }()
		return f.ids, f.parents
	}, f.absorb)
	f.parents.flatten()
	least := make([]uint32, len(f.ids)) // at each root, the slot of its least id
	for slot, root := range f.parents {
		if uint32(slot) == root || f.ids[slot] < f.ids[least[root]] {
			least[root] = uint32(slot)
		}
	}
	return everyVertex(f.ids, func(slot int) N { return f.ids[least[f.parents[slot]]] })
}

func (th *thicket) components(t *team) answer[uint32, uint32] {
	var sparse uint64
	if ends := t.sync(th.ends); len(th.rest.ids) > 0 || uint64(th.largest) >= min(idsPerEnd*ends, MaxVertices) {
		sparse = 1
	}
	if t.sync(sparse) > 0 {
		th.spill()
		th.rest.addVertices(th.loners)
		eachLink(th.direct, func(ends []uint32) { th.rest.add(ends, th.rest.unite) })
		return th.rest.components(t)
	}

	th.plant()
	mergeInPairs(t, func() ([]uint32, parents) {
		defer func() { *th = thicket{} }()
		return th.loners, th.direct
	}, th.absorb)
	th.direct.flatten()
	roots := newBitmap(uint32(len(th.direct)))
	for _, v := range th.loners {
		roots.add(v)
	}
	for v, root := range th.direct {
		if root != uint32(v) && !roots.has(root) {
			roots.add(root)
		}
	}
	return func(out *timely.Output[timely.Pair[uint32, uint32]]) {
		for v, root := range th.direct {
			if roots.has(root) {
				out.Send(timely.Pair[uint32, uint32]{Key: uint32(v), Value: root})
			}
		}
	}
}
