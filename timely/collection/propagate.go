package collection

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// An Arc is the far end of an edge, with the edge's weight or label.
type Arc[K, W any] struct {
	To     K
	Weight W
}

func flipArc[K, W any](from K, arc Arc[K, W]) (K, Arc[K, W]) {
	return arc.To, Arc[K, W]{from, arc.Weight}
}

// Reverse turns edges with weights round. As with [Transpose], asking again gives the same
// collection.
func Reverse[K, W comparable](edges Collection[K, Arc[K, W]]) Collection[K, Arc[K, W]] {
	if edges.reversed == nil {
		edges.reversed = Map(edges, flipArc[K, W]).node
		edges.reversed.reversed = edges.node
	}
	return Collection[K, Arc[K, W]]{edges.reversed}
}

// Propagate gives each key the least value that can reach it. Values start at the seeds
// and travel along edges, from key to value, changed by step at each.
//
// The result is that of iterating a [Join] and a [Min], at a fraction of the time and
// memory: it keeps only each key's value and the neighbour that it came from, and after
// a deletion recomputes just the keys that have no other way. In return, step must keep the
// order of values and never give a lesser value than it got; the latter is checked.
// It cannot be used inside a loop.
func Propagate[K, V comparable](seeds Collection[K, V], edges Collection[K, K], step func(V) V) Collection[K, V] {
	order := orderOf[V](seeds.scope)
	return propagate(seeds, edges, func() Collection[K, K] { return Transpose(edges) }, ways[K, V, K]{
		uniform: true,
		flip:    func(from, to K) (K, K) { return to, from },
		step:    func(value V, _ K) V { return checkStep(order, value, step(value)) },
		offer: func(out *timely.Output[offer[K, V]], from K, value V, depth uint32, edges []K) {
			next := checkStep(order, value, step(value))
			for _, to := range edges {
				out.Send(offer[K, V]{to, next, from, depth})
			}
		},
	})
}

// PropagateWeighted is [Propagate] along edges whose weight the step takes, as for
// shortest or widest paths.
func PropagateWeighted[K, V, W comparable](seeds Collection[K, V], edges Collection[K, Arc[K, W]], step func(V, W) V) Collection[K, V] {
	order := orderOf[V](seeds.scope)
	return propagate(seeds, edges, func() Collection[K, Arc[K, W]] { return Reverse(edges) }, ways[K, V, Arc[K, W]]{
		flip: flipArc[K, W],
		step: func(value V, arc Arc[K, W]) V { return checkStep(order, value, step(value, arc.Weight)) },
		offer: func(out *timely.Output[offer[K, V]], from K, value V, depth uint32, edges []Arc[K, W]) {
			for _, arc := range edges {
				out.Send(offer[K, V]{arc.To, checkStep(order, value, step(value, arc.Weight)), from, depth})
			}
		},
	})
}

var errStepDescends = errors.New("the step of a propagation gave a lesser value than it got")

func checkStep[V any](order func(a, b V) int, before, after V) V {
	if order(after, before) < 0 {
		scope.Fail(fmt.Errorf("%w: %v after %v", errStepDescends, after, before))
	}
	return after
}

// ways is how values travel along edges of type E.
type ways[K, V, E comparable] struct {
	// uniform says that an edge is just the key of its far end.
	uniform bool
	// flip returns an edge as its far end sees it.
	flip func(from K, edge E) (K, E)
	step func(value V, edge E) V
	// offer sends a value along many edges.
	offer func(out *timely.Output[offer[K, V]], from K, value V, depth uint32, edges []E)
}

type (
	// offer is a value that To could have by an edge from From.
	offer[K, V any] struct {
		To    K
		Value V
		From  K
		Depth uint32
	}
	// request asks the owner of From for an offer along an edge.
	request[K, E any] struct {
		From K
		Edge E
	}
	// trial is what an edge that was just inserted would offer, and the edge as To sees it.
	trial[K, V, E any] struct {
		To    K
		Value V
		Edge  E
	}
	// alert says that a worker has work for the second phase. Thin work need not wait for
	// the other workers to finish the round.
	alert struct{ Thin bool }
)

// propagate builds the two phases of each epoch, as KickStarter does (Vora et al., ASPLOS
// 2017): a loop that withdraws the values that have lost their support, and then one that
// spreads values until none improves. All its vertices on a worker share one propagator.
func propagate[K, V, E comparable](seeds Collection[K, V], edges Collection[K, E], reversed func() Collection[K, E], ways ways[K, V, E]) Collection[K, V] {
	s := seeds.scope
	needTopLevel(s, "Propagate")
	all := seeds.traits.and(edges.traits).settled()
	keys, values, order := identityOf[K](s), identityOf[V](s), orderOf[V](s)
	seedIndex, forward := seeds.indexed(), edges.indexed()
	var backward *index[K, E] // only deletions need it
	if all.changing {
		backward = reversed().indexed()
	}
	locals := scope.NewLocal(func(v *timely.Vertex) *propagator[K, V, E] {
		p := &propagator[K, V, E]{ways: ways, order: order, values: values, seeds: seedIndex.tables.Get(v), forward: forward.tables.Get(v)}
		p.open(v, keys)
		p.lost.open(v)
		p.added.open(v)
		p.waiting.open(v)
		p.improved.open(v)
		if p.offered = arraysOf[offer[K, V]](v); backward != nil {
			p.backward = backward.tables.Get(v)
		}
		return p
	})
	cuts, _, alerts := follow(seedIndex, locals, (*propagator[K, V, E]).seedsChanged)
	followEdges := func(x *index[K, E]) {
		edgeCuts, trials, _ := follow(x, locals, func(p *propagator[K, V, E], w *workspace[K, E], n *notices[K, V, E]) {
			p.edgesChanged(w, n, x == forward, x == backward)
		})
		// Both phases wait for these, and so for the index, even if nothing is sent.
		cuts = cuts.Concat(edgeCuts)
		if x == forward {
			alerts = alerts.Concat(tryEdges(trials, locals))
		}
	}
	if followEdges(forward); backward != nil && backward != forward {
		followEdges(backward)
	}
	withdrawn, lossAlerts := withdrawLoop(holdCuts(cuts), locals)
	return of(withdrawn.Concat(spreadLoop(alerts.Concat(lossAlerts), locals)), all)
}

// follow shows an index's changes to the propagator.
func follow[K, V, E, X comparable](x *index[K, X], locals *scope.Local[*propagator[K, V, E]],
	changed func(*propagator[K, V, E], *workspace[K, X], *notices[K, V, E]),
) (timely.Stream[note[K]], timely.Stream[trial[K, V, E]], timely.Stream[alert]) {
	cuts, trials, alerts := scope.AddOutput[note[K]](x.stage), scope.AddOutput[trial[K, V, E]](x.stage), scope.AddOutput[alert](x.stage)
	x.listeners = append(x.listeners, func(v *timely.Vertex) listener[K, X] {
		p, alerts := locals.Get(v), alerts.Open(v)
		n := &notices[K, V, E]{cuts: newOutbox(cuts.Open(v)), trials: newOutbox(trials.Open(v))}
		return listener[K, X]{
			after: func(_ timely.Time, w *workspace[K, X]) { changed(p, w, n) },
			flush: func() {
				n.cuts.flush()
				if n.trials.flush(); n.work {
					n.work = false
					alerts.Send(alert{})
				}
			},
		}
	})
	return cuts.Stream(), trials.Stream(), alerts.Stream()
}

func tryEdges[K, V, E comparable](trials timely.Stream[trial[K, V, E]], locals *scope.Local[*propagator[K, V, E]]) timely.Stream[alert] {
	return timely.Unary(trials, "try edges", exchange.ByLeading[trial[K, V, E], K](), func(v *timely.Vertex, alerts *timely.Output[alert]) timely.Recv[trial[K, V, E]] {
		v.Stateless()
		p := locals.Get(v)
		return func(_ timely.Time, batch []trial[K, V, E]) error {
			if p.try(batch) {
				alerts.Send(alert{})
			}
			return nil
		}
	})
}

// holdCuts passes an epoch's cuts on once all the indexes are up to date, so that the two ends
// of an edge agree on whether it exists.
func holdCuts[K comparable](cuts timely.Stream[note[K]]) timely.Stream[note[K]] {
	return timely.Unary(cuts, "hold cuts", exchange.Pipeline[note[K]](), func(v *timely.Vertex, out *timely.Output[note[K]]) timely.Recv[note[K]] {
		v.Stateless()
		var held []note[K]
		v.OnNotify(func(timely.Time) error {
			out.Forward(held)
			held = emptied(held)
			return nil
		})
		return func(t timely.Time, batch []note[K]) error {
			held = append(held, batch...)
			v.NotifyAt(t)
			return nil
		}
	})
}

func withdrawLoop[K, V, E comparable](cuts timely.Stream[note[K]], locals *scope.Local[*propagator[K, V, E]]) (timely.Stream[Change[K, V]], timely.Stream[alert]) {
	l := loop.New(cuts.Scope(), "withdraw").Limit(progress.MaxIteration)
	notes, pleas, stage := loop.NewFeedback[note[K]](l), loop.NewFeedback[plea[K, V, E]](l), scope.NewStage(l.Scope(), "withdraw")
	notesIn := scope.AddInput(stage, loop.Enter(l, cuts).Concat(notes.Stream()), exchange.ByLeading[note[K], K]())
	pleasIn := scope.AddInput(stage, pleas.Stream(), exchange.ByLeading[plea[K, V, E], K]())
	notesOut, pleasOut := scope.AddOutput[note[K]](stage), scope.AddOutput[plea[K, V, E]](stage)
	changes, alerts := scope.AddOutput[Change[K, V]](stage), scope.AddOutput[alert](stage)
	notes.Connect(notesOut.Stream())
	pleas.Connect(pleasOut.Stream())
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		w := &withdrawer[K, V, E]{
			propagator: locals.Get(v), alerts: alerts.Open(v),
			notes: newOutbox(notesOut.Open(v)), pleas: newOutbox(pleasOut.Open(v)), changes: newOutbox(changes.Open(v)),
		}
		notesIn.OnRecv(v, w.takeNotes)
		pleasIn.OnRecv(v, w.takePleas)
	})
	return loop.Leave(l, changes.Stream()), loop.Leave(l, alerts.Stream())
}

func spreadLoop[K, V, E comparable](alerts timely.Stream[alert], locals *scope.Local[*propagator[K, V, E]]) timely.Stream[Change[K, V]] {
	l := loop.New(alerts.Scope(), "spread").Limit(progress.MaxIteration)
	again, requests := loop.NewFeedback[alert](l), loop.NewFeedback[request[K, E]](l)
	spread, byTarget := scope.NewStage(l.Scope(), "spread"), exchange.ByLeading[offer[K, V], K]()
	alertsIn := scope.AddInput(spread, loop.Enter(l, alerts).Concat(again.Stream()), exchange.Pipeline[alert]())
	requestsIn := scope.AddInput(spread, requests.Stream(), exchange.ByLeading[request[K, E], K]())
	offersOut := scope.AddOutput[offer[K, V]](spread)
	requestsOut, changes := scope.AddOutput[request[K, E]](spread), scope.AddOutput[Change[K, V]](spread)
	requests.Connect(requestsOut.Stream())
	floors, floorsOut := loop.NewFeedback[V](l), scope.AddOutput[V](spread)
	floorsIn := scope.AddInput(spread, floors.Stream(), exchange.Broadcast[V]())
	floors.Connect(floorsOut.Stream())
	spread.Build(func(v *timely.Vertex) {
		s := &spreader[K, V, E]{
			propagator: locals.Get(v), vertex: v,
			offers: offersOut.Open(v), requests: requestsOut.Open(v), floors: floorsOut.Open(v), changes: changes.Open(v),
		}
		v.Keep("values", scope.ByGroup, &s.winners)
		v.ReportSize(s.bytes)
		alertsIn.OnRecv(v, s.heed)
		requestsIn.OnRecv(v, s.answer)
		floorsIn.OnRecv(v, s.lowerFloor)
		v.OnNotify(s.round)
	})

	// Offers go forwards, to a stage of their own, so that credit bounds them.
	take := scope.NewStage(l.Scope(), "take offers")
	offersIn, alertsOut, taken := scope.AddInput(take, offersOut.Stream(), byTarget), scope.AddOutput[alert](take), scope.AddOutput[Change[K, V]](take)
	again.Connect(alertsOut.Stream())
	take.Build(func(v *timely.Vertex) {
		v.Stateless()
		p, alerts, changes, alerted := locals.Get(v), alertsOut.Open(v), taken.Open(v), timely.Time{}
		offersIn.OnRecv(v, func(t timely.Time, batch []offer[K, V]) error {
			switch {
			case !p.takeOffers(batch, changes) || t == alerted:
			case p.thin():
				alerts.Send(alert{Thin: true})
			default:
				alerts.Send(alert{})
				alerted = t
			}
			return nil
		})
	})
	return loop.Leave(l, changes.Stream().Concat(taken.Stream()))
}
