package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// Recompute runs a computation on plain streams afresh in each epoch in which c changes,
// for algorithms in which a small change moves every answer. The body gets one copy of
// each record that is present, and what it returns in that epoch is the whole result.
func Recompute[K, V, K2, V2 comparable](c Collection[K, V], body func(timely.Stream[timely.Pair[K, V]]) timely.Stream[timely.Pair[K2, V2]]) Collection[K2, V2] {
	needTopLevel(c.scope, "Recompute")
	x := c.indexed()
	outlet := scope.AddOutput[alert](x.stage)
	x.listeners = append(x.listeners, func(v *timely.Vertex) listener[K, V] {
		out := outlet.Open(v)
		return listener[K, V]{flush: func() { out.Send(alert{}) }}
	})
	everyone, alerts := exchange.Broadcast[alert](), outlet.Stream()
	records := timely.Unary(alerts, "replay", everyone, func(v *timely.Vertex, out *timely.Output[timely.Pair[K, V]]) timely.Recv[alert] {
		v.Stateless()
		table := x.tables.Get(v)
		v.OnNotify(func(timely.Time) error {
			table.scan(func(k K, e entry[V]) {
				if e.weight > 0 {
					out.Send(timely.Pair[K, V]{Key: k, Value: e.value})
				}
			})
			return nil
		})
		return func(t timely.Time, _ []alert) error { v.NotifyAt(t); return nil }
	})
	records.Stage().Beside(x.stage)
	results := timely.Map(body(records), func(p timely.Pair[K2, V2]) Change[K2, V2] { return Change[K2, V2]{p.Key, p.Value, 1} })
	return of(replace(results, alerts), c.traits.settled())
}

// replace turns whole results into changes: at each alert, it retracts what it has sent.
func replace[K, V comparable](results timely.Stream[Change[K, V]], alerts timely.Stream[alert]) timely.Stream[Change[K, V]] {
	s := results.Scope()
	keys, values, none := identityOf[K](s), identityOf[V](s), identityOf[Unit](s)
	return timely.Binary(results, alerts, "replace", byKey[K, V](), exchange.Broadcast[alert](),
		func(v *timely.Vertex, out *timely.Output[Change[K, V]]) (timely.Recv[Change[K, V]], timely.Recv[alert]) {
			sent := newTable(v, keys, values, none)
			v.Keep("results", scope.ByGroup, sent)
			v.ReportSize(sent.bytes)
			send := []listener[K, V]{{flush: func() {}, after: func(_ timely.Time, w *workspace[K, V]) { w.sendTo(out) }}}
			in := newIntake(v, keys, values, func(t timely.Time, w *workspace[K, V]) { store(sent, t, w, send) })
			next := uint64(0)
			return in.recv, func(t timely.Time, _ []alert) error {
				if t.Epoch >= next {
					next = t.Epoch + 1
					sent.scan(func(k K, e entry[V]) { in.add(t, Change[K, V]{k, e.value, -e.weight}) })
				}
				return nil
			}
		})
}
