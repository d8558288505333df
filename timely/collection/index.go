package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// index is a stage that keeps a collection by key. Operators that use it add
// listeners, which run inside its vertex and send on outputs of its stage. So a
// change meets another index exactly as that stands, and of any two changes the
// later one finds the earlier, with no versions to keep.
type index[K, V comparable] struct {
	stage     scope.Stage
	tables    *scope.Local[*table[K, V, Unit]]
	listeners []func(*timely.Vertex) listener[K, V]
}

// listener follows an index on one worker. It sees each workspace's changes before or
// after they are stored. It sends only in flush, since a send may run another index.
type listener[K, V comparable] struct {
	before, after func(t timely.Time, w *workspace[K, V])
	flush         func()
}

// indexed returns the collection's index, which for an entered one is outside the loop.
func (n *node[K, V]) indexed() *index[K, V] {
	if n.outer != nil {
		return n.outer.indexed()
	}
	if n.index == nil {
		n.index = newIndex(n.stream())
	}
	return n.index
}

// fromIndex brings what a listener sends into n's scope.
func fromIndex[K, V comparable, T any](n *node[K, V], sent timely.Stream[T]) timely.Stream[T] {
	if n.outer != nil {
		return loop.Enter(n.loop, sent)
	}
	return sent
}

func byKey[K, V comparable]() exchange.Partition[Change[K, V]] {
	return exchange.ByLeading[Change[K, V], K]()
}

func newIndex[K, V comparable](changes timely.Stream[Change[K, V]]) *index[K, V] {
	s := changes.Scope()
	keys, values, none := identityOf[K](s), identityOf[V](s), identityOf[Unit](s)
	x := &index[K, V]{
		stage:  scope.NewStage(s, "index"),
		tables: scope.NewLocal(func(v *timely.Vertex) *table[K, V, Unit] { return newTable(v, keys, values, none) }),
	}
	inlet := scope.AddInput(x.stage, changes, byKey[K, V]())
	x.stage.Build(func(v *timely.Vertex) {
		table := x.tables.Get(v)
		v.Keep("records", scope.ByGroup, table)
		v.ReportSize(table.bytes)
		var listeners []listener[K, V]
		for _, open := range x.listeners {
			listeners = append(listeners, open(v))
		}
		inlet.OnRecv(v, newIntake(v, keys, values, func(t timely.Time, w *workspace[K, V]) { store(table, t, w, listeners) }).recv)
	})
	return x
}

func store[K, V comparable](table *table[K, V, Unit], t timely.Time, w *workspace[K, V], listeners []listener[K, V]) {
	in := &table.in
	fresh := table.number(w, t)
	if !fresh || !w.bare(&in.merger) {
		w.settle(&in.merger, false)
	}
	if !fresh && !w.swept {
		for from, to := range runs(len(w.keys)) {
			in.warmCells(w.hashes[from:to], w.ids[from:to])
		}
	}
	for _, l := range listeners {
		if l.before != nil {
			l.before(t, w)
		}
	}
	switch table.note(w, nil); {
	case !fresh:
		in.insert(&w.keyList, &w.batch)
	case w.settled:
		in.of(exchange.Group(w.hashes[0])).adoptBatch(in, &w.batch, w.now)
	default:
		in.of(exchange.Group(w.hashes[0])).adopt(in, w.spans, w.values, w.now)
	}
	for _, l := range listeners {
		if l.after != nil {
			l.after(t, w)
		}
	}
	table.tidy(&w.keyList)
	for _, l := range listeners {
		l.flush()
	}
}

// outbox is an output with the records that a listener has yet to send.
type outbox[T any] struct {
	out     *timely.Output[T]
	spare   pool[[]T]
	records *[]T
}

func newOutbox[T any](out *timely.Output[T]) *outbox[T] {
	return &outbox[T]{out: out, spare: poolOf[[]T]()}
}

// open returns the records, to append to.
func (o *outbox[T]) open() *[]T {
	if o.records == nil {
		o.records = o.spare.get()
	}
	return o.records
}

func (o *outbox[T]) add(record T) { *o.open() = append(*o.open(), record) }

func (o *outbox[T]) flush() {
	if records := o.records; records != nil {
		if len(*records) < 64 {
			o.out.SendAll(*records)
		} else {
			o.out.Forward(*records)
		}
		*records, o.records = (*records)[:0], nil
		o.spare.put(records)
	}
}

// Consolidate adds up the changes to each record at each time, and drops those that
// come to nothing. The collection stays the same. Joins, reductions, loops and
// [Watch] do this for themselves.
func (c Collection[K, V]) Consolidate() Collection[K, V] {
	keys, values := identityOf[K](c.scope), identityOf[V](c.scope)
	return of(timely.Unary(c.Stream(), "consolidate", byKey[K, V](), func(v *timely.Vertex, out *timely.Output[Change[K, V]]) timely.Recv[Change[K, V]] {
		v.Stateless()
		m := merger[V]{is: values}
		return newIntake(v, keys, values, func(_ timely.Time, w *workspace[K, V]) {
			w.settle(&m, true)
			w.sendTo(out)
		}).recv
	}), c.traits.settled())
}
