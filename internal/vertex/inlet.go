package vertex

import (
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/progress"
)

// Receiver is an Inlet of any type.
type Receiver interface {
	connected() bool
	deliver(m Message)
	settle(m Message)
	encode(m Message) ([]byte, error)
	restore(t progress.Time, body []byte, from saver) error
}

// Inlet is one input of a vertex.
type Inlet[T any] struct {
	OnRecv func(progress.Time, []T) error

	vertex    *Vertex
	cache     *cache[T]
	rule      route.Rule[T]
	connector int32
	owed      []int // credit not yet returned, by sending worker

	received uint64 // records
}

func (in *Inlet[T]) connected() bool { return in.OnRecv != nil }

func (in *Inlet[T]) call(t progress.Time, records []T) {
	v := in.vertex
	v.RecordsIn += uint64(len(records))
	in.received += uint64(len(records))
	v.Begin(t.Epoch)
	outer := v.enter(t, true)
	v.leave(outer, in.OnRecv(t, records[:len(records):len(records)]))
}

func (in *Inlet[T]) deliver(m Message) {
	b := m.Batch.(*Batch[T])
	in.call(m.Time, b.records)
	in.cache.put(b)
	in.vertex.Host.Counts.Add(progress.Pointstamp{Location: progress.Inbox(in.vertex.Stage), Time: m.Time}, -int64(m.Count))
	in.settle(m)
}

// settle returns a message's credit: at once to this worker, and in lumps to others.
func (in *Inlet[T]) settle(m Message) {
	h, from := in.vertex.Host, int(m.From)
	if m.Cost == 0 { // settled already, or restored
		return
	}
	if from == h.Index {
		h.Links[m.Connector].Sender.Repay(from, int(m.Cost))
		return
	}
	if in.owed == nil {
		in.owed = make([]int, h.Peers())
	}
	if in.owed[from] += int(m.Cost); in.owed[from] >= h.budget(from)/4 {
		h.Runtime.Repay(from, m.Connector, in.owed[from])
		in.owed[from] = 0
	}
}
