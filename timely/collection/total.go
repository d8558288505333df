package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A verdict is a reduction that needs only the sum of each key's weights.
type verdict[O any] struct {
	// A key's level is its sum, kept within these bounds. At level 0 it has no result.
	least, most int64
	result      func(level int64) O
}

func (v verdict[O]) level(sum int64) int64 { return min(max(sum, v.least), v.most) }

// judge adds a verdict's stage.
func judge[K, O comparable](c Collection[K, Unit], name string, by verdict[O]) Collection[K, O] {
	if c.scope.Depth() > 1 {
		return reduce(c, name, nil, func() logic[K, Unit, O] {
			return func(results []entry[O], _ K, sum []entry[Unit]) []entry[O] {
				if level := by.level(sum[0].weight); level != 0 {
					return append(results, entry[O]{value: by.result(level), weight: 1})
				}
				return results
			}
		})
	}
	keys, none := identityOf[K](c.scope), identityOf[Unit](c.scope)
	return of(timely.Unary(c.Stream(), name, byKey[K, Unit](), func(v *timely.Vertex, out *timely.Output[Change[K, O]]) timely.Recv[Change[K, Unit]] {
		r := &totaller[K, O]{verdict: by, output: out}
		r.open(v, keys)
		v.Keep("sums", scope.ByGroup, &r.sums)
		v.ReportSize(r.bytes)
		r.intake = newIntake(v, keys, none, r.process)
		return r.intake.recv
	}), c.traits.settled())
}

// totaller is the vertex of a verdict outside nested loops. An epoch's times are then in a
// line, so it keeps no results: those that it gave in earlier epochs follow from the sums
// without this epoch's changes.
type totaller[K, O comparable] struct {
	sums[K]
	verdict[O]
	intake *intake[K, Unit]
	output *timely.Output[Change[K, O]]

	// What this epoch has added so far, for keys that change in later iterations too.
	shifts exchange.Table[K, int64]
}

func (r *totaller[K, O]) process(t timely.Time, w *workspace[K, Unit]) {
	var now uint32
	if t.Depth() > 0 {
		now = uint32(t.Iteration())
	}
	numberKeys(&r.dictionary, w, r.sweep)
	for i, k := range w.keys {
		change := w.total(i)
		old, next := r.add(exchange.Group(w.hashes[i]), w.ids[i], now, change)
		var shift int64
		if next != never || old.from != old.to && r.shifts.Len() > 0 {
			shift = r.shift(t, k, change, next)
		}
		if shift == 0 {
			r.send(k, r.level(old.to), r.level(old.to+change))
			continue
		}
		to, oldTo := r.level(old.to+change), r.level(minus(old.to, shift))
		from, oldFrom := r.level(old.from), r.level(minus(old.from, shift))
		// The step from one result to the next replaces the one that earlier epochs made here.
		if from != oldFrom && to != oldTo {
			from, oldTo = oldTo, from
		}
		r.send(k, oldTo, to)
		r.send(k, from, oldFrom)
	}
	for group := range w.groups() {
		if r.tidy(group); now > maxRevisions {
			r.checkRevisions(group)
		}
	}
}

// checkRevisions reads a group whenever it has grown by an eighth.
func (r *totaller[K, O]) checkRevisions(group int) {
	g := &r.groups[group]
	if g.live <= g.checked+g.checked/8 {
		return
	}
	g.checked = g.live
	for _, it := range r.items[group] {
		revisions := 0
		for t := it.Payload; t != (term{}); t = g.terms[t.earlier] {
			if r.level(t.sum) != r.level(g.terms[t.earlier].sum) {
				revisions++
			}
		}
		if revisions > maxRevisions {
			scope.Fail(errUnsettled)
		}
	}
}

// shift returns a key's shift before a change, adds the change, and plans to look again in the
// next iteration that has older changes.
func (r *totaller[K, O]) shift(t timely.Time, k K, change int64, next uint32) int64 {
	shift, _ := r.shifts.Put(k)
	before := *shift
	if *shift = plus(before, change); *shift != 0 && next != never {
		r.intake.add(t.WithIteration(int(next)), Change[K, Unit]{Key: k})
	} else {
		r.shifts.Delete(k)
	}
	return before
}

// send replaces the result of one level with that of another.
func (r *totaller[K, O]) send(k K, from, to int64) {
	if from != to && from != 0 {
		r.output.Send(Change[K, O]{k, r.result(from), -1})
	}
	if from != to && to != 0 {
		r.output.Send(Change[K, O]{k, r.result(to), 1})
	}
}
