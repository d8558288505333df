package collection

import (
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Join gives f's result for each two records that have the same key. Their weights
// multiply.
func Join[K, A, B, K2, V2 comparable](a Collection[K, A], b Collection[K, B], f func(key K, a A, b B) (K2, V2)) Collection[K2, V2] {
	product := func(dst []Change[K2, V2], k K, as []entry[A], bs []entry[B]) []Change[K2, V2] {
		for _, a := range as {
			dst = slices.Grow(dst, len(bs))
			for _, b := range bs {
				key, value := f(k, a.value, b.value)
				dst = append(dst, Change[K2, V2]{key, value, times(a.weight, b.weight)})
			}
		}
		return dst
	}
	stage := scope.NewStage(a.scope, "join")
	// Where a and b are one index, a change meets itself on the second side only.
	first := joinSide(stage, a, b.indexed(), false, product)
	second := joinSide(stage, b, a.indexed(), true, func(dst []Change[K2, V2], k K, bs []entry[B], as []entry[A]) []Change[K2, V2] {
		return product(dst, k, as, bs)
	})
	outlet := scope.AddOutput[Change[K2, V2]](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		first(v, outlet.Open(v))
		second(v, outlet.Open(v))
	})
	return of(outlet.Stream(), a.traits.and(b.traits).settled())
}

// postdated is a result that belongs to a later iteration than the change that caused it.
type postdated[K, V any] struct {
	time   timely.Time
	change Change[K, V]
}

// joinSide joins one side's changes with the other's index, and feeds the results to
// the join's stage. It returns what sets that stage's callbacks.
func joinSide[K, A, B, K2, V2 comparable](stage scope.Stage, side Collection[K, A], other *index[K, B], after bool,
	product func([]Change[K2, V2], K, []entry[A], []entry[B]) []Change[K2, V2],
) func(*timely.Vertex, *timely.Output[Change[K2, V2]]) {
	x := side.indexed()
	now, later := scope.AddOutput[Change[K2, V2]](x.stage), scope.AddOutput[postdated[K2, V2]](x.stage)
	x.listeners = append(x.listeners, func(v *timely.Vertex) listener[K, A] {
		p := &prober[K, A, B, K2, V2]{
			other: other.tables.Get(v), product: product, readings: poolOf[reading[B]](),
			now: newOutbox(now.Open(v)), later: newOutbox(later.Open(v)),
		}
		if after {
			return listener[K, A]{after: p.probe, flush: p.flush}
		}
		return listener[K, A]{before: p.probe, flush: p.flush}
	})
	nowIn := scope.AddInput(stage, fromIndex(side.node, now.Stream()), exchange.Pipeline[Change[K2, V2]]())
	laterIn := scope.AddInput(stage, fromIndex(side.node, later.Stream()), exchange.Pipeline[postdated[K2, V2]]())
	return func(v *timely.Vertex, out *timely.Output[Change[K2, V2]]) {
		nowIn.OnRecv(v, func(_ timely.Time, batch []Change[K2, V2]) error {
			out.Forward(batch)
			return nil
		})
		laterIn.OnRecv(v, func(t timely.Time, batch []postdated[K2, V2]) error {
			slices.SortFunc(batch, func(p, q postdated[K2, V2]) int { return p.time.Compare(q.time) })
			for _, p := range batch {
				out.SendAt(t.Join(p.time), p.change)
			}
			return nil
		})
	}
}

// prober looks one index's changes up in another.
type prober[K, A, B, K2, V2 comparable] struct {
	other    *table[K, B, Unit]
	product  func([]Change[K2, V2], K, []entry[A], []entry[B]) []Change[K2, V2]
	now      *outbox[Change[K2, V2]]
	later    *outbox[postdated[K2, V2]]
	readings pool[reading[B]]
	deferred []pairing[K, A, B]
	ids      [runKeys]number
}

// mostHeld is how many results a prober computes before it may send them. Past that it
// keeps what they will be made from, which for a large product is far less.
const mostHeld = 1 << 16

type pairing[K, A, B any] struct {
	key     K
	changes []entry[A]
	matches []entry[B]
}

func (p *prober[K, A, B, K2, V2]) flush() {
	p.now.flush()
	p.later.flush()
	for _, d := range p.deferred {
		for changes := range slices.Chunk(d.changes, 1+mostHeld/len(d.matches)) {
			results := p.now.open()
			*results = p.product(*results, d.key, changes, d.matches)
			p.now.flush()
		}
	}
	p.deferred = nil
}

func (p *prober[K, A, B, K2, V2]) probe(t timely.Time, w *workspace[K, A]) {
	group := exchange.Group(w.hashes[0])
	if w.bulk && len(p.other.keys.items[group]) == 0 {
		return
	}
	swept := w.bulk && p.other.sweep(group, len(w.keys), true)
	clock, scratch, results := &p.other.clock, p.readings.get(), p.now.open()
	for i, k := range w.keys {
		if i%runKeys == 0 {
			end := min(i+runKeys, len(w.keys))
			if p.other.keys.locate(w.hashes[i:end], w.keys[i:end], p.ids[:]); !swept {
				p.other.in.warm(w.hashes[i:end], p.ids[:])
			}
		}
		id := p.ids[i%runKeys]
		if id == absent {
			continue
		}
		h, changes := p.other.in.of(exchange.Group(w.hashes[i])), w.changes(i)
		matches := h.gather(scratch.entries[:0], id)
		if scratch.entries = matches; h.removed > 0 && len(changes) > 1 && h.mayCancel(id) {
			matches = p.other.in.merge(matches)
		}
		if len(clock.times) > 1 {
			reached := matches[:0]
			for j, e := range matches {
				if clock.reached(e.tick, t) {
					reached = append(reached, e)
					continue
				}
				n := len(*results)
				*results = p.product(*results, k, changes, matches[j:j+1])
				for _, change := range (*results)[n:] {
					p.later.add(postdated[K2, V2]{t.Join(clock.times[e.tick]), change})
				}
				*results = (*results)[:n]
			}
			matches = reached
		}
		if n := len(changes) * len(matches); n > 4*(len(changes)+len(matches)) && len(*results)+n > mostHeld {
			p.deferred = append(p.deferred, pairing[K, A, B]{k, slices.Clone(changes), slices.Clone(matches)})
		} else {
			*results = p.product(*results, k, changes, matches)
		}
	}
	p.readings.put(scratch)
}

// Semijoin keeps the records of c whose key is in keys: the weights of its records there add
// up to more than 0.
func Semijoin[K, V, U comparable](c Collection[K, V], keys Collection[K, U]) Collection[K, V] {
	return Join(c, distinctKeys(keys), func(k K, v V, _ Unit) (K, V) { return k, v })
}

// Antijoin keeps the records of c whose key is not in keys.
func Antijoin[K, V, U comparable](c Collection[K, V], keys Collection[K, U]) Collection[K, V] {
	return c.Concat(Semijoin(c, keys).Negate())
}

// LeftJoin is [Join], but a record of a whose key is not in b still gives one result:
// f gets a zero B and matched false.
func LeftJoin[K, A, B, K2, V2 comparable](a Collection[K, A], b Collection[K, B], f func(key K, a A, b B, matched bool) (K2, V2)) Collection[K2, V2] {
	matched := Join(a, b, func(k K, a A, b B) (K2, V2) { return f(k, a, b, true) })
	return matched.Concat(Map(Antijoin(a, Keys(b)), func(k K, a A) (K2, V2) {
		var none B
		return f(k, a, none, false)
	}))
}
