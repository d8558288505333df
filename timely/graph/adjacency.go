package graph

import (
	"iter"
	"slices"

	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// strength is the copies of a link before the current epoch, and now.
type strength struct{ Before, Now uint8 }

func (s strength) changed() bool { return s.Before != s.Now }

type neighbour[N any] struct {
	ID     N
	Copies uint8
}

// neighbourhood is a vertex's links, and what those that changed in one epoch were before.
// Both are sorted.
type neighbourhood[N any] struct {
	Now, Before []neighbour[N]
	Epoch       uint64
}

func (n neighbourhood[N]) degree() int { return len(n.Now) + len(n.Before) }

// adjacency is one worker's vertices.
type adjacency[N comparable] struct {
	order    func(a, b N) int
	vertices *scope.Keyed[N, neighbourhood[N]]
	warmed   uint8
	touched  []N // in the last epoch that changed anything here
}

func newAdjacency[N comparable](v *timely.Vertex, order func(a, b N) int) *adjacency[N] {
	return &adjacency[N]{order: order, vertices: scope.NewKeyed[N, neighbourhood[N]](v, "links")}
}

// leading sets dst to the vertices with which records start, as an epoch sees them. They must
// be vertices that it has changed.
func leading[T any, N comparable](a *adjacency[N], epoch uint64, records []T, dst []neighbourhood[N]) []neighbourhood[N] {
	dst = dst[:0]
	for _, n := range scope.PutLeading(a.vertices, records) {
		if dst = append(dst, *n); n.Epoch != epoch {
			dst[len(dst)-1].Before = nil
		}
	}
	// Loading the lists now lets their cache misses overlap.
	for i := range dst {
		if now, before := dst[i].Now, dst[i].Before; len(now) > 0 && len(before) > 0 {
			a.warmed = now[0].Copies + now[len(now)-1].Copies + before[0].Copies
		}
	}
	return dst
}

func (a *adjacency[N]) search(list []neighbour[N], id N) (int, bool) {
	low, high := 0, len(list)
	for low < high {
		if mid := int(uint(low+high) / 2); a.order(list[mid].ID, id) < 0 {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, low < len(list) && list[low].ID == id
}

// scanned is the longest list in which looking at every id is quicker than a search.
const scanned = 32

// copies returns a list's entry for an id, if it has one.
func (a *adjacency[N]) copies(list []neighbour[N], id N) (n uint8, found bool) {
	if len(list) > scanned {
		i, found := a.search(list, id)
		if found {
			n = list[i].Copies
		}
		return n, found
	}
	for i := range list {
		if list[i].ID == id {
			return list[i].Copies, true
		}
	}
	return 0, false
}

func (a *adjacency[N]) link(n *neighbourhood[N], to N) (s strength) {
	s.Now, _ = a.copies(n.Now, to)
	if before, changed := a.copies(n.Before, to); changed {
		s.Before = before
	} else {
		s.Before = s.Now
	}
	return s
}

// neighbours yields those that a vertex has, or had before the epoch.
func (a *adjacency[N]) neighbours(n neighbourhood[N]) iter.Seq2[N, strength] {
	return func(yield func(N, strength) bool) {
		for now, before := n.Now, n.Before; len(now)+len(before) > 0; {
			var id N
			var s strength
			switch {
			case len(before) > 0 && len(now) > 0 && before[0].ID == now[0].ID:
				id, s, now, before = now[0].ID, strength{before[0].Copies, now[0].Copies}, now[1:], before[1:]
			case len(before) == 0 || len(now) > 0 && a.order(now[0].ID, before[0].ID) < 0:
				id, s, now = now[0].ID, strength{now[0].Copies, now[0].Copies}, now[1:]
			default:
				id, s, before = before[0].ID, strength{Before: before[0].Copies}, before[1:]
			}
			if !yield(id, s) {
				return
			}
		}
	}
}

// apply stores an epoch's net changes, and reports each with its vertex's degree.
func (a *adjacency[N]) apply(epoch uint64, changes []collection.Change[N, N], changed func(from, to N, degree int)) {
	for _, id := range a.touched {
		n, _ := a.vertices.Put(id)
		if n.Before = nil; len(n.Now) == 0 {
			a.vertices.Delete(id)
		}
	}
	a.touched = nil
	// Before first gathers the changes, whose copies count modulo 256.
	for len(changes) > 0 {
		id, end := changes[0].Key, 1
		for end < len(changes) && changes[end].Key == id {
			end++
		}
		n, _ := a.vertices.Put(id)
		if n.Epoch != epoch || len(n.Before) == 0 {
			n.Before, a.touched = nil, append(a.touched, id)
		}
		n.Epoch, n.Before = epoch, slices.Grow(n.Before, end)
		for _, c := range changes[:end] {
			n.Before = append(n.Before, neighbour[N]{c.Value, uint8(c.Weight)})
		}
		changes = changes[end:]
	}
	for _, id := range a.touched {
		n, _ := a.vertices.Put(id)
		a.update(n)
		degree := n.degree()
		for _, link := range n.Before {
			changed(id, link.ID, degree)
		}
	}
}

// update merges the changes in Before into a vertex's links, from the back and in place, and
// leaves there what each was.
func (a *adjacency[N]) update(n *neighbourhood[N]) {
	slices.SortFunc(n.Before, func(x, y neighbour[N]) int { return a.order(x.ID, y.ID) })
	old := len(n.Now)
	list := append(n.Now, n.Before...) //nolint:gocritic // stored in n.Now below
	free := len(list)
	for i, change := range slices.Backward(n.Before) {
		at, found := a.search(list[:old], change.ID)
		after := at
		if n.Before[i].Copies = 0; found {
			n.Before[i].Copies, after = list[at].Copies, at+1
		}
		free -= copy(list[free-(old-after):free], list[after:old])
		if copies := n.Before[i].Copies + change.Copies; copies > 0 {
			free--
			list[free] = neighbour[N]{change.ID, copies}
		}
		old = at
	}
	n.Now = slices.Delete(list, old, free)
}
