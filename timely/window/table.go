package window

import (
	"cmp"
	"errors"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection"
)

// Recent is the collection of a stream's latest events. Each is added in its own
// epoch, and removed when the watermark is span past it. When the input ends, the
// collection stays as it is.
func Recent[K, V comparable](in Keyed[K, V], span time.Duration) collection.Collection[K, V] {
	in.events.Scope().Refuse(checkSpan("the span", span))
	return during(in, "recent "+span.String(), func(at Instant) Window { return Window{Beginning, at.Add(span)} })
}

// Contents is the collection of the events in the last tumbling or sliding window
// that the watermark has closed. When the input ends, it stays as it is.
func Contents[K, V comparable](in Keyed[K, V], kind Kind) collection.Collection[K, V] {
	err := kind.Err()
	if kind.size == 0 || kind.early {
		err = cmp.Or(err, errors.New("only tumbling and sliding windows, without early results, have Contents"))
	}
	in.events.Scope().Refuse(err)
	return during(in, "contents of "+kind.name(), func(at Instant) Window {
		return Window{kind.firstAfter(at) + kind.size, (at.floor(kind.step) + kind.size).Add(time.Duration(kind.step))}
	})
}

// during keeps each event in a collection while the watermark is in the span for its time.
func during[K, V comparable](in Keyed[K, V], name string, span func(Instant) Window) collection.Collection[K, V] {
	type record = timely.Pair[K, V]
	records := KeyBy(in, func(r record) (record, struct{}) { return r, struct{}{} })
	return collection.Derived(operate(records, name, func(v *timely.Vertex, key *exchange.Key[record], out *timely.Output[collection.Change[K, V]]) operator[record, struct{}] {
		return &tenancy[K, V]{span, out, newStore(v, key, func(changes *heap[int64]) Instant { return changes.next() })}
	}))
}

// tenancy keeps, for each record, the changes of weight that are to come.
type tenancy[K, V comparable] struct {
	span  func(Instant) Window
	out   *timely.Output[collection.Change[K, V]]
	store *store[timely.Pair[K, V], heap[int64]]
}

func (o *tenancy[K, V]) send(record timely.Pair[K, V], weight int64) {
	o.out.Send(collection.Change[K, V]{Key: record.Key, Value: record.Value, Weight: weight})
}

func (o *tenancy[K, V]) add(batch []keyed[timely.Pair[K, V], struct{}]) {
	for i, number := range find(o.store, batch) {
		span, changes := o.span(batch[i].Time), o.store.edit(number)
		if changes.push(Event[int64]{-1, span.End}); span.Start == Beginning {
			o.send(batch[i].Value.Key, 1)
		} else {
			changes.push(Event[int64]{1, span.Start})
		}
		o.store.rearm(number)
	}
}

func (o *tenancy[K, V]) complete(_, watermark Instant) {
	if watermark == End {
		return
	}
	o.store.visit(watermark, func(record timely.Pair[K, V], changes *heap[int64]) bool {
		var weight int64
		for changes.next() <= watermark {
			weight += changes.pop().Value
		}
		if weight != 0 {
			o.send(record, weight)
		}
		return len(*changes) > 0
	})
}

// Table is the collection of each key's latest value, for a stream of upserts or of
// window results. Of values with the same time the later epoch's wins, and then the
// greater. A key is absent while deletes, which may be nil, is true of its value.
func Table[K, V comparable](in Keyed[K, V], deletes func(V) bool) collection.Collection[K, V] {
	order, err := exchange.NewOrder[V]()
	in.events.Scope().Refuse(err)
	return collection.Derived(operate(in, "table", func(v *timely.Vertex, key *exchange.Key[K], out *timely.Output[collection.Change[K, V]]) operator[K, V] {
		return &table[K, V]{v, order, deletes, out, newStore(v, key, (*version[V]).due)}
	}))
}

type table[K, V comparable] struct {
	vertex  *timely.Vertex
	order   func(a, b V) int
	deletes func(V) bool
	out     *timely.Output[collection.Change[K, V]]
	store   *store[K, version[V]]
}

type version[V any] struct {
	Event[V]
	epoch          uint64
	known, present bool
}

// due has a deletion remembered while an earlier value could still come.
func (v *version[V]) due() Instant {
	if v.present {
		return never
	}
	return v.Time + 1
}

func (o *table[K, V]) add(batch []keyed[K, V]) {
	epoch := o.vertex.Now().Epoch
	for i, number := range find(o.store, batch) {
		k, next, old := batch[i].Value.Key, Event[V]{batch[i].Value.Value, batch[i].Time}, o.store.edit(number)
		if old.known && (next.Time < old.Time || next.Time == old.Time && epoch == old.epoch && o.order(next.Value, old.Value) <= 0) {
			continue
		}
		if old.present {
			o.out.Send(collection.Change[K, V]{Key: k, Value: old.Value, Weight: -1})
		}
		if *old = (version[V]{next, epoch, true, o.deletes == nil || !o.deletes(next.Value)}); old.present {
			o.out.Send(collection.Change[K, V]{Key: k, Value: next.Value, Weight: 1})
		}
		o.store.rearm(number)
	}
}

func (o *table[K, V]) complete(_, watermark Instant) {
	o.store.visit(watermark, func(_ K, v *version[V]) bool { return v.present || v.Time >= watermark })
}
