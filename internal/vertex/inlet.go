package vertex

import (
	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// Inlet is one input of a vertex.
type Inlet struct {
	OnRecv func(progress.Time, shape.Slice) error

	vertex    *Vertex
	cache     *cache
	rule      route.Rule
	connector int32
	owed      []int // credit not yet returned, by sending worker

	received uint64 // records
}

func (in *Inlet) connected() bool { return in.OnRecv != nil }

func (in *Inlet) call(t progress.Time, records shape.Slice) {
	v := in.vertex
	v.RecordsIn += uint64(records.Len)
	in.received += uint64(records.Len)
	v.Begin(t.Epoch)
	records.Cap = records.Len
	outer := v.enter(t, true)
	v.leave(outer, in.OnRecv(t, records))
}

func (in *Inlet) deliver(m *Message) {
	in.call(m.Time, m.Batch)
	in.cache.put(m.Batch)
	in.vertex.Host.Counts.Add(track.Pointstamp{Location: track.Inbox(in.vertex.Stage), Time: m.Time}, -int64(m.Batch.Len))
	in.settle(m)
}

// settle returns a message's credit: at once to this worker, and in lumps to others.
func (in *Inlet) settle(m *Message) {
	h, from := in.vertex.Host, int(m.From)
	if m.Cost == 0 { // settled already, or restored
		return
	}
	if from == h.Index {
		h.Links[m.Connector].Sender.Repay(from, int(m.Cost))
		return
	}
	if in.owed == nil {
		in.owed = apart.Make[int](h.Peers())
	}
	if in.owed[from] += int(m.Cost); in.owed[from] >= h.budget(from)/4 {
		h.Runtime.Repay(from, m.Connector, in.owed[from])
		in.owed[from] = 0
	}
}
