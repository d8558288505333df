package graph

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// Triangles gives the number of triangles at each vertex of the simple undirected graph.
func Triangles[N comparable](g *Graph[N]) collection.Collection[N, int64] {
	return withZeros(g, collection.Count(oppositeLinks(g.neighbours())))
}

// LCC gives each vertex's local clustering coefficient, as LDBC Graphalytics defines it:
// the directed edges among its d in- and out-neighbours over d(d-1), or 0 where d is under 2.
func LCC[N comparable](g *Graph[N]) collection.Collection[N, float64] {
	among, degrees := collection.Count(oppositeLinks(g.links())), collection.Count(g.neighbours())
	return withZeros(g, collection.Join(among, degrees, func(n N, links, d int64) (N, float64) {
		return n, float64(links) / float64(d*(d-1))
	}))
}

type (
	// invitation tells To that its link with From has changed.
	invitation[N any] struct {
		To, From N
		Degree   int
	}
	// wedge asks A whether C, a neighbour of B, is also its own.
	wedge[N any] struct {
		A, B, C N
		BC      strength
	}
)

// oppositeLinks gives each vertex, for each triangle that it is in, as many copies as the
// opposite link has. Links must be symmetric, with no loops and few copies.
//
// It stores only the links. For each that changes, the end with fewer neighbours sends
// them to the other, so that a hub costs no more than its neighbours do. Of a triangle's
// changed links, the least accounts for it.
func oppositeLinks[N comparable](links Edges[N]) Set[N] {
	type change = collection.Change[N, collection.Unit]
	order, err := exchange.NewOrder[N]()
	links.Scope().Refuse(err)
	locals := scope.NewLocal(func(v *timely.Vertex) *adjacency[N] { return newAdjacency(v, order) })

	invitations := timely.Unary(links.Changes(), "adjacency", exchange.ByLeading[collection.Change[N, N], N](),
		func(v *timely.Vertex, out *timely.Output[invitation[N]]) timely.Recv[collection.Change[N, N]] {
			a := locals.Get(v) // the first to ask, so the state is this stage's
			return whole(v, func(t timely.Time, changes []collection.Change[N, N]) {
				a.apply(t.Epoch, changes, func(from, to N, degree int) { out.Send(invitation[N]{to, from, degree}) })
			})
		})
	wedges := timely.Unary(invitations, "wedges", exchange.ByLeading[invitation[N], N](),
		func(v *timely.Vertex, out *timely.Output[wedge[N]]) timely.Recv[invitation[N]] {
			v.Stateless()
			a := locals.Get(v)
			invite := func(i invitation[N], b neighbourhood[N]) {
				if b.degree() > i.Degree || b.degree() == i.Degree && order(i.To, i.From) > 0 {
					return
				}
				for c, bc := range a.neighbours(b) {
					if c != i.From && (!bc.changed() || order(i.From, c) < 0) {
						out.Send(wedge[N]{i.From, i.To, c, bc})
					}
				}
			}
			var invited []neighbourhood[N]
			return whole(v, func(t timely.Time, invitations []invitation[N]) {
				for run := range slices.Chunk(invitations, 256) {
					invited = leading(a, t.Epoch, run, invited)
					for n, i := range run {
						invite(i, invited[n])
					}
				}
				clear(invited)
			})
		})
	credits := timely.Unary(wedges, "triangles", exchange.ByLeading[wedge[N], N](),
		func(v *timely.Vertex, out *timely.Output[change]) timely.Recv[wedge[N]] {
			v.Stateless()
			a := locals.Get(v)
			credit := func(n N, opposite strength, was, is int64) {
				if weight := is*int64(opposite.Now) - was*int64(opposite.Before); weight != 0 {
					out.Send(change{Key: n, Weight: weight})
				}
			}
			var asked []neighbourhood[N]
			return func(t timely.Time, batch []wedge[N]) error {
				asked = leading(a, t.Epoch, batch, asked)
				defer clear(asked)
				for i, w := range batch {
					ac := a.link(&asked[i], w.C)
					if ac == (strength{}) || ac.changed() && order(w.B, w.C) > 0 {
						continue
					}
					ab := a.link(&asked[i], w.B)
					was, is := int64(min(1, ab.Before, ac.Before, w.BC.Before)), int64(min(1, ab.Now, ac.Now, w.BC.Now))
					credit(w.A, w.BC, was, is)
					credit(w.B, ac, was, is)
					credit(w.C, ab, was, is)
				}
				return nil
			}
		})
	invitations.Stage().Beside(wedges.Stage()).Beside(credits.Stage())
	return collection.Derived(credits)
}

// whole returns a Recv that hands over all of a time's records once it is complete.
func whole[T any](v *timely.Vertex, complete func(timely.Time, []T)) timely.Recv[T] {
	times := scope.NewPerTime(v, func(t timely.Time, records *[]T) error {
		complete(t, *records)
		*records = nil
		return nil
	})
	return func(t timely.Time, batch []T) error {
		records := times.At(t)
		if len(*records)+len(batch) > cap(*records) {
			*records = slices.Grow(*records, max(len(batch), len(*records)))
		}
		*records = append(*records, batch...)
		return nil
	}
}
