package engine

import (
	"time"

	"github.com/gyre/gyre/internal/mail"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
)

const (
	// maxUnread is how much progress may pile up for a worker that has no use for it.
	maxUnread = 1024
	// Frames that are postponed wait for groupFor as a rule, and for groupLimit at most.
	groupFor   = 50 * time.Microsecond
	groupLimit = time.Millisecond
)

type letterKind uint8

const (
	dataLetter letterKind = iota
	creditLetter
	progressLetter
	markerLetter
	controlLetter // only ever a frame
)

// letter is a message, returned credit, a progress update or a marker, in one cache line.
type letter struct {
	time   progress.Time
	batch  shape.Slice
	amount int64 // the cost, or an update's delta
	place  int32 // the connector, or an update's location
	from   int16
	count  uint8
	kind   letterKind
}

// outbox is the writing end of a worker's queue.
type outbox struct {
	queue   *mail.Queue[letter]
	pending bool
	urgent  bool // it holds more than progress
	rungAt  uint64
}

func (o *outbox) addMessage(m *vertex.Message) {
	l := o.queue.Add()
	l.time, l.batch, l.amount, l.place, l.from, l.kind = m.Time, m.Batch, int64(m.Cost), m.Connector, int16(m.From), dataLetter
	o.urgent = true
}

func (o *outbox) addCredit(from int, connector int32, cost int) {
	*o.queue.Add() = letter{amount: int64(cost), place: connector, from: int16(from), kind: creditLetter}
	o.urgent = true
}

func (o *outbox) addProgress(updates []track.Update) {
	for i := range updates {
		l, u := o.queue.Add(), &updates[i]
		l.time, l.amount, l.place, l.kind = u.Time, u.Delta, int32(u.Location), progressLetter
	}
}

// publish hands the letters over, and reports whether it woke their reader.
func (o *outbox) publish(reader *worker) bool {
	written := o.queue.Publish()
	if !o.urgent && written-o.rungAt < maxUnread {
		return reader.host.Bell.Tap()
	}
	o.urgent, o.rungAt = false, written
	return reader.host.Bell.Ring()
}

// box returns the outbox to a local worker, which the next flush publishes.
func (w *worker) box(local int) *outbox {
	o := &w.outbox[local]
	if !o.pending {
		o.pending = true
		w.posted = append(w.posted, local)
	}
	return o
}

// Post implements vertex.Runtime. A short message travels with the step's progress.
func (w *worker) Post(to int, m *vertex.Message) {
	w.box(to % w.host.Workers).addMessage(m)
	if int(m.Cost) > w.host.BatchBytes/2 {
		w.publish()
	}
}

// Repay implements vertex.Runtime.
func (w *worker) Repay(to int, connector int32, cost int) {
	if !w.host.IsLocal(to) {
		w.transmitCredit(to, connector, cost)
		return
	}
	w.box(to%w.host.Workers).addCredit(w.host.Index, connector, cost)
	w.publish()
}

func (w *worker) broadcast(updates []track.Update) {
	for local := range w.outbox {
		if local != w.local {
			w.box(local).addProgress(updates)
		}
	}
	if n := w.process.network; n != nil && n.broadcast(updates) {
		w.dirty = true
	}
}

func (w *worker) publish() {
	for _, local := range w.posted {
		o := &w.outbox[local]
		if o.pending = false; o.publish(w.process.workers[local]) {
			w.host.Roused = true
		}
	}
	w.posted = w.posted[:0]
}

func (w *worker) flush() {
	w.publish()
	if w.dirty && (!w.host.Hasty || !w.postpone()) {
		w.dirty = false
		w.process.network.transport.Flush()
	}
}

// postpone reports that frames should wait for the next step's. A write costs as much as
// many tiny epochs, so a source that is running ahead with those sends them in groups.
func (w *worker) postpone() bool {
	if w.pause != nil || w.host.Newest <= w.host.Oldest+1 {
		return false
	}
	since := time.Since(w.wrote)
	if since >= groupFor {
		w.wrote = w.wrote.Add(since)
		return false
	}
	if !w.guarded.Swap(true) { // in case the source's next call blocks
		time.AfterFunc(groupLimit, func() {
			w.guarded.Store(false)
			w.process.network.transport.Flush()
		})
	}
	return true
}

// receive reads the mail, and reports whether there was any.
func (w *worker) receive() (got bool) {
	h := &w.host
	for _, queue := range w.inbox {
		ready := queue.Ready()
		if ready == 0 || w.pause != nil && w.process.sim.delays() {
			continue
		}
		for got = true; ready > 0; ready-- {
			switch l := queue.Next(); l.kind {
			case progressLetter:
				h.Count(track.Pointstamp{Location: track.Location(l.place), Time: l.time}, l.amount)
			case markerLetter:
				w.marked(l)
			case creditLetter:
				h.Links[l.place].Sender.Repay(int(l.from), int(l.amount))
			case dataLetter:
				w.arrived = append(w.arrived, vertex.Message{})
				m := &w.arrived[len(w.arrived)-1]
				m.Time, m.Batch, m.Connector, m.From, m.Cost = l.time, l.batch, l.place, int32(l.from), int32(l.amount)
			}
		}
	}
	if got {
		// Progress first, so that a serial stage seldom has to put a message aside.
		h.Advance()
		for i := range w.arrived {
			m := &w.arrived[i]
			h.Vertices[w.process.graph.Connectors[m.Connector].To.Index].Enqueue(m)
		}
		clear(w.arrived)
		w.arrived = w.arrived[:0]
	}
	return got
}
