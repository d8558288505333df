package vertex

import (
	"errors"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
)

// Link is one worker's two ends of a connector. An end is nil where its stage is
// placed elsewhere.
type Link struct {
	Sender   *sender
	Receiver *Inlet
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

// Connector is how the records of a connector of the logical graph travel.
type Connector struct {
	Record *shape.Record
	Rule   route.Rule
}

// Open builds one worker's ends.
func (c Connector) Open(h *Host, ends Ends) (link Link) {
	var inlet *Inlet
	if ends.To != nil {
		inlet = apart.New(Inlet{vertex: ends.To, cache: cacheOf(h, c.Record), rule: c.Rule, connector: int32(ends.Connector)})
		ends.To.Inlets = append(ends.To.Inlets, inlet)
		link.Receiver = inlet
	}
	if ends.From != nil {
		s := newSender(h, c.Record, c.Rule, ends, inlet)
		port := ends.From.Outputs[ends.Output]
		port.senders = append(port.senders, s)
		link.Sender = s
	}
	return link
}

var errBatchSize = errors.New("a batch has the wrong size")

// Decoder returns a function that turns bytes from another process into the Batch of a
// Message. Calls must not overlap.
func (c Connector) Decoder(pools *Pools, layout Layout) func(body []byte) (shape.Slice, error) {
	cache := cache{pool: poolOf(pools, layout, c.Record)}
	return func(body []byte) (shape.Slice, error) {
		b, rest, err := c.Record.Decode(cache.get(), body)
		if err == nil && (len(rest) > 0 || b.Len == 0 || b.Len > cache.size) {
			err = errBatchSize
		}
		return b, err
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
