package static

import (
	"slices"

	"github.com/gyre/gyre/timely/graph/graphio"
)

// parents is a union-find structure. A parent is never greater than its child.
type parents []uint32

// cachedParents is about how many fit in a core's cache.
const cachedParents = 1 << 18

func (p *parents) grow(size int) {
	old := len(*p)
	if size <= old {
		return
	}
	*p = doubled(*p, size-old)[:size]
	for v := old; v < size; v++ {
		(*p)[v] = uint32(v)
	}
}

// unite joins the trees of each two of up to a run of ends, which it overwrites, by Rem's
// algorithm. Loads that nothing waits for come first, so that they overlap, and most edges
// are then seen to lie within a tree.
func (p parents) unite(ends []uint32) {
	var above [runLength]uint32
	for i, v := range ends {
		above[i] = p[v]
	}
	for i, v := range above[:len(ends)] {
		above[i] = p[v]
	}
	for i, v := range ends {
		p[v] = above[i]
	}
	ends = apart(ends, above[:len(ends)])
	warm(p, ends, 0)
	for i := 1; i < len(ends); i += 2 {
		for a, b := ends[i-1], ends[i]; p[a] != p[b]; {
			if p[a] < p[b] {
				a, b = b, a
			}
			a, p[a] = p[a], p[b]
		}
	}
}

// apart copies the edges that have two different ends, and returns the copy. It is a loop
// of its own since loads may have to wait until the address of every earlier store is known.
func apart(to, ends []uint32) []uint32 {
	n := 0
	for i := 1; i < len(ends); i += 2 {
		a, b := ends[i-1], ends[i]
		var differ int
		if a != b {
			differ = 2
		}
		to[n], to[n+1] = a, b
		n += differ
	}
	return to[:n]
}

func (p parents) root(v uint32) uint32 {
	for p[v] != v {
		v, p[v] = p[v], p[p[v]]
	}
	return v
}

// flatten points every member at its root.
func (p parents) flatten() {
	for v, parent := range p {
		p[v] = p[parent]
	}
}

// A forest holds the components of any ids.
type forest[N graphio.ID] struct {
	dictionary[N]
	parents parents // by slot
}

func (f *forest[N]) addVertices(ids []N) {
	f.add(ids, func([]uint32) { f.parents.grow(len(f.ids)) })
}

func (f *forest[N]) addEdges(edges []graphio.Edge[N]) {
	f.dictionary.addEdges(edges, f.unite)
}

func (f *forest[N]) unite(ends []uint32) {
	f.parents.grow(len(f.ids))
	for run := range slices.Chunk(ends, runLength) {
		f.parents.unite(run)
	}
}

// absorb adds another worker's forest.
func (f *forest[N]) absorb(ids []N, parents []uint32) {
	here := make([]uint32, 0, len(ids))
	var ends []uint32
	f.add(ids, func(slots []uint32) {
		ends = ends[:0]
		for _, slot := range slots {
			here = append(here, slot)
			ends = append(ends, slot, here[parents[len(here)-1]])
		}
		f.unite(ends)
	})
}

// A thicket holds the components of 32-bit ids. While those are few times the number
// of records, they index an array and need no dictionary.
type thicket struct {
	direct  parents // by id
	giant   giant
	loners  []uint32
	waiting []uint32 // the ends of edges, until there are enough to justify the array
	largest uint32
	ends    uint64 // ever given
	rest    forest[uint32]
}

const (
	idsPerEnd  = 8
	maxWaiting = 1 << 23
)

func (t *thicket) addVertices(ids []uint32) {
	for _, id := range ids {
		t.waiting = append(doubled(t.waiting, 2), id, id)
	}
	t.added(len(ids), slices.Max(ids))
}

func (t *thicket) addEdges(edges []graphio.Edge[uint32]) {
	n, largest := len(t.waiting), t.largest
	t.waiting = doubled(t.waiting, 2*len(edges))[:n+2*len(edges)]
	ends := t.waiting[n:]
	for i, e := range edges {
		ends[2*i], ends[2*i+1], largest = e.From, e.To, max(largest, max(e.From, e.To))
	}
	t.added(2*len(edges), largest)
}

func (t *thicket) added(ends int, largest uint32) {
	t.ends, t.largest = t.ends+uint64(ends), max(t.largest, largest)
	if uint64(t.largest) < min(idsPerEnd*t.ends, MaxVertices) {
		t.plant()
	} else if len(t.waiting) > maxWaiting {
		t.spill()
	}
}

// plant moves the waiting edges to the array.
func (t *thicket) plant() {
	t.direct.grow(int(t.largest) + 1)
	for ends := range slices.Chunk(t.waiting, runLength) {
		for i := 1; i < len(ends); i += 2 {
			// The array cannot tell a vertex with no neighbour from none at all.
			if v := ends[i]; v == ends[i-1] && t.direct[v] == v {
				t.loners = append(doubled(t.loners, 1), v)
			}
		}
		t.giant.unite(t.direct, ends)
	}
	t.waiting = t.waiting[:0]
}

// spill moves the waiting edges to the dictionary.
func (t *thicket) spill() {
	t.rest.add(t.waiting, t.rest.unite)
	t.waiting = t.waiting[:0]
}

// absorb adds another worker's array.
func (t *thicket) absorb(loners, direct []uint32) {
	t.loners = append(t.loners, loners...)
	t.direct.grow(len(direct))
	eachLink(direct, t.direct.unite)
}

// eachLink passes on the edges of a union-find structure, in runs of ends.
func eachLink(p parents, use func(ends []uint32)) {
	ends := make([]uint32, 0, runLength)
	for v, parent := range p {
		if parent != uint32(v) {
			if ends = append(ends, uint32(v), parent); len(ends) == runLength {
				use(ends)
				ends = ends[:0]
			}
		}
	}
	use(ends)
}
