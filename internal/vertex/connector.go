package vertex

import (
	"errors"

	"github.com/gyre/gyre/internal/route"
)

// Link is one worker's two ends of a connector. An end is nil where its stage is
// placed elsewhere.
type Link struct {
	Sender   Sender
	Receiver Receiver
}

// Ends says what a connector joins on one worker.
type Ends struct {
	Connector int
	From, To  *Vertex
	Output    int
	// Stage is the consumer's, which runs on the first Workers workers.
	Stage, Workers int
	// Ingress is set if the connector leaves a feedback. It lists the vertices
	// that let records into the loop.
	Ingress []*Vertex
	Back    bool
}

// Connector is the typed part of a connector of the logical graph.
type Connector interface {
	// Open builds one worker's ends.
	Open(h *Host, ends Ends) Link
	// Decoder returns a function that turns bytes from another process into the
	// Batch of a Message, and counts its records. Calls must not overlap.
	Decoder(pools *Pools, layout Layout) func(body []byte) (batch any, count int, err error)
}

// NewConnector returns the Connector that routes by a rule.
func NewConnector[T any](rule route.Rule[T]) Connector { return connector[T]{rule} }

type connector[T any] struct{ rule route.Rule[T] }

func (c connector[T]) Open(h *Host, ends Ends) (link Link) {
	var inlet *Inlet[T]
	if ends.To != nil {
		inlet = &Inlet[T]{vertex: ends.To, cache: cacheOf[T](h), rule: c.rule, connector: int32(ends.Connector)}
		ends.To.Inlets = append(ends.To.Inlets, inlet)
		link.Receiver = inlet
	}
	if ends.From != nil {
		s := newSender(h, c.rule, ends, inlet)
		port := ends.From.Outputs[ends.Output].(*Port[T])
		port.senders = append(port.senders, s)
		link.Sender = s
	}
	return link
}

var errBatchSize = errors.New("a batch has the wrong size")

func (c connector[T]) Decoder(pools *Pools, layout Layout) func([]byte) (any, int, error) {
	cache := cache[T]{pool: poolOf[T](pools, layout)}
	return func(body []byte) (any, int, error) {
		b := cache.get()
		records, rest, err := cache.codec.Decode(b.records, body)
		if err != nil {
			return nil, 0, err
		}
		if len(rest) > 0 || len(records) == 0 || len(records) > cache.size {
			return nil, 0, errBatchSize
		}
		b.records = records
		return b, len(records), nil
	}
}

// budget returns the credit, in bytes, between two workers on one connector.
// Both ends work it out alike.
func (l Layout) budget(other int) int {
	bytes := max(l.QueueBytes/l.Peers(), 4*l.BatchBytes)
	if l.IsLocal(other) {
		// What a worker is about to read should still be in the cache.
		return max(bytes/4, 4*l.BatchBytes)
	}
	return bytes
}
