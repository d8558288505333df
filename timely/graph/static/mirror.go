package static

import "slices"

// A mirror holds copies of the values of those vertices that a worker's arcs lead to.
type mirror[T item] struct {
	g      *shard
	values []T        // in order of rank
	cuts   []int      // where each worker's vertices start among them
	wanted [][]uint32 // the vertices here that each worker mirrors
	boxes  [][]T
}

// newMirror replaces the rank in each arc with an index into the mirror's values.
func newMirror[T item](g *shard, arcs []uint32) *mirror[T] {
	m := &mirror[T]{g: g, cuts: make([]int, g.size+1), wanted: make([][]uint32, g.size), boxes: make([][]T, g.size)}
	far := newBitmap(g.allVertices())
	for _, arc := range arcs {
		far.add(arc >> 1)
	}
	index := far.census()
	for i, arc := range arcs {
		arcs[i] = index.below(arc>>1)<<1 | arc&1
	}
	ranks := far.members(0, int(index.total))
	for w := range g.size {
		m.cuts[w+1] = int(index.below(g.starts[w+1]))
		m.wanted[w] = ranks[m.cuts[w]:m.cuts[w+1]]
		for i := range m.wanted[w] {
			m.wanted[w][i] -= g.starts[w]
		}
	}
	swap(g.team, m.wanted, 0)
	m.values = make([]T, len(ranks))
	return m
}

// refresh is a round that copies each worker's own values to those that mirror them.
func (m *mirror[T]) refresh(own []T, tally uint64) (sum uint64) {
	me := m.g.me
	m.boxes[me] = m.values[m.cuts[me]:m.cuts[me+1]]
	for w, wanted := range m.wanted {
		box := slices.Grow(m.boxes[w][:0], len(wanted))[:len(wanted)]
		for i, v := range wanted {
			box[i] = own[v]
		}
		m.boxes[w] = box
	}
	sum = swap(m.g.team, m.boxes, tally)
	for w, box := range m.boxes {
		if w != me {
			copy(m.values[m.cuts[w]:], box)
		}
	}
	return sum
}

// totals is a round the other way: it adds up all the copies of each own vertex. They lie
// as the mirror's values do, and are given away.
func totals[T item, C uint32 | uint64](m *mirror[T], copies []C) []C {
	boxes := make([][]C, m.g.size)
	for w := range boxes {
		boxes[w] = copies[m.cuts[w]:m.cuts[w+1]]
	}
	swap(m.g.team, boxes, 0)
	own := make([]C, m.g.vertices())
	for w, wanted := range m.wanted {
		for i, v := range wanted {
			own[v] += boxes[w][i]
		}
	}
	return own
}
