package scope

import "github.com/gyre/gyre/internal/vertex"

// An Output sends a vertex's records, from that vertex's callbacks only.
//
// Nothing needs flushing. Vertices downstream may run before a send returns, and
// a send waits while they are backed up, so a callback can send any amount in
// bounded memory. If the computation stops meanwhile, the send unwinds the
// callback with a panic that the engine recovers.
type Output[T any] struct {
	port  vertex.Port[T]
	spill func() // port.Spill, in the form that lets Send be inlined
}

// Send sends a record at the time of the call.
func (o *Output[T]) Send(record T) {
	if len(o.port.Records) == cap(o.port.Records) {
		o.spill()
	}
	o.port.Records = append(o.port.Records, record)
}

// SendAll copies records and sends them at the time of the call.
func (o *Output[T]) SendAll(records []T) {
	for p := &o.port; len(records) > 0; {
		if len(p.Records) == cap(p.Records) {
			p.Spill()
		}
		n := min(len(records), cap(p.Records)-len(p.Records))
		p.Records, records = append(p.Records, records[:n]...), records[n:]
	}
}

// Forward is [Output.SendAll] without the copy, for a batch or scratch slice that
// the caller will not read again: consumers may overwrite it.
func (o *Output[T]) Forward(records []T) { o.port.Forward(records) }

// SendAt copies records and sends them at t, which must be at or after the time
// of the call or of a [Hold].
func (o *Output[T]) SendAt(t Time, records ...T) { o.port.SendAt(t, records) }
