package graph

import (
	"cmp"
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
	touched  []N // in the last epoch that changed anything here
}

func newAdjacency[N comparable](v *timely.Vertex, order func(a, b N) int) *adjacency[N] {
	return &adjacency[N]{order: order, vertices: scope.NewKeyed[N, neighbourhood[N]](v, "links")}
}

// at returns a vertex as an epoch sees it.
func (a *adjacency[N]) at(epoch uint64, id N) neighbourhood[N] {
	n, _ := a.vertices.Get(id)
	if n.Epoch != epoch {
		n.Before = nil
	}
	return n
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

func (a *adjacency[N]) link(n neighbourhood[N], to N) (s strength) {
	if i, found := a.search(n.Now, to); found {
		s = strength{n.Now[i].Copies, n.Now[i].Copies}
	}
	if i, found := a.search(n.Before, to); found {
		s.Before = n.Before[i].Copies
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
	slices.SortFunc(changes, func(x, y collection.Change[N, N]) int {
		return cmp.Or(a.order(x.Key, y.Key), a.order(x.Value, y.Value))
	})
	for len(changes) > 0 {
		id, end := changes[0].Key, 1
		for end < len(changes) && changes[end].Key == id {
			end++
		}
		n, _ := a.vertices.Put(id)
		a.update(n, epoch, changes[:end])
		a.touched = append(a.touched, id)
		for degree, i := n.degree(), 0; i < end; i++ {
			changed(id, changes[i].Value, degree)
		}
		changes = changes[end:]
	}
}

// update merges sorted changes into a vertex's links, from the back and in place.
func (a *adjacency[N]) update(n *neighbourhood[N], epoch uint64, changes []collection.Change[N, N]) {
	n.Epoch, n.Before = epoch, make([]neighbour[N], len(changes))
	old := len(n.Now)
	list := append(n.Now, n.Before...) //nolint:gocritic // stored in n.Now below
	free := len(list)
	for i, c := range slices.Backward(changes) {
		at, found := a.search(list[:old], c.Value)
		n.Before[i].ID = c.Value
		after := at
		if found {
			n.Before[i].Copies, after = list[at].Copies, at+1
		}
		free -= copy(list[free-(old-after):free], list[after:old])
		if copies := uint8(int64(n.Before[i].Copies) + c.Weight); copies > 0 {
			free--
			list[free] = neighbour[N]{c.Value, copies}
		}
		old = at
	}
	n.Now = slices.Delete(list, old, free)
}
