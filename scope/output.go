package scope

import (
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/vertex"
)

// An Output sends a vertex's records, from that vertex's callbacks only.
//
// Nothing needs flushing. Vertices downstream may run before a send returns, and
// a send waits while they are backed up, so a callback can send any amount in
// bounded memory. If the computation stops meanwhile, the send unwinds the
// callback with a panic that the engine recovers.
type Output[T any] struct {
	records []T
	port    *vertex.Port
}

// Send sends a record at the time of the call.
func (o *Output[T]) Send(record T) {
	o.inline(func() {
		if n := len(o.records); n < cap(o.records) {
			o.records = o.records[:n+1]
			o.records[n] = record
		} else {
			o.spill(record)
		}
	})
}

// inline gets Send inlined whole: the compiler charges little for a call to a parameter,
// and has a large budget for a literal that is called once.
func (*Output[T]) inline(f func()) { f() }

//go:noinline
func (o *Output[T]) spill(record T) {
	o.port.Spill()
	o.records = append(o.records, record)
}

// SendAll copies records and sends them at the time of the call.
func (o *Output[T]) SendAll(records []T) { o.port.SendAll(shape.Erase(records)) }

// Forward is [Output.SendAll] without the copy, for a batch or scratch slice that
// the caller will not read again: consumers may overwrite it.
func (o *Output[T]) Forward(records []T) { o.port.Forward(shape.Erase(records)) }

// SendAt copies records and sends them at t, which must be at or after the time
// of the call or of a [Hold].
func (o *Output[T]) SendAt(t Time, records ...T) { o.port.SendAt(t, shape.Erase(records)) }
