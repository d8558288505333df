package vertex

import (
	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/progress"
)

// Port is one output of a vertex. It owns buffers only during a callback.
type Port struct {
	// Face is the public value that wraps this port.
	Face any
	// Bytes, if set, grows by the memory that the records sent hold.
	Bytes *int

	vertex  *Vertex
	cache   *cache
	senders []*sender
	records *shape.Slice // sent at the time of the call
	other   shape.Slice  // sent at otherAt
	otherAt progress.Time
}

// NewPort makes the vertex's next output. Its face appends to records, calling Spill
// first when that is full.
func NewPort(v *Vertex, record *shape.Record, face any, records *shape.Slice) *Port {
	p := apart.New(Port{Face: face, vertex: v, cache: cacheOf(v.Host, record), records: records})
	v.Outputs = append(v.Outputs, p)
	return p
}

// Spill makes room for records.
func (p *Port) Spill() {
	if p.records.Cap > 0 {
		p.push(p.vertex.now, *p.records)
		p.cache.wipe(p.records)
		return
	}
	p.begin()
	*p.records, p.vertex.written = p.cache.get(), true
}

func (p *Port) begin() progress.Time {
	v := p.vertex
	if v.Host.current != v {
		v.checkTime("send at", v.now)
	}
	return v.Now()
}

// SendAll copies records that are to bear the time of the call.
func (p *Port) SendAll(records shape.Slice) {
	for records = p.cache.record.Extend(p.records, records); records.Len > 0; {
		p.Spill()
		records = p.cache.record.Extend(p.records, records)
	}
}

// SendAt copies records that are to bear a time at or after the call's.
func (p *Port) SendAt(t progress.Time, records shape.Slice) {
	if p.other.Cap == 0 || p.otherAt != t {
		p.vertex.checkRight("send at", t)
		p.empty(p.otherAt, &p.other)
		p.other, p.otherAt, p.vertex.written = p.cache.get(), t, true
	}
	for records = p.cache.record.Extend(&p.other, records); records.Len > 0; {
		p.push(t, p.other)
		p.cache.wipe(&p.other)
		records = p.cache.record.Extend(&p.other, records)
	}
}

// Forward sends records at the time of the call without copying them. Consumers
// may overwrite them before it returns.
func (p *Port) Forward(records shape.Slice) {
	t := p.begin()
	if p.records.Len > 0 {
		p.Spill()
	}
	if records.Len <= p.cache.size {
		p.push(t, records)
		return
	}
	for from := 0; from < records.Len; from += p.cache.size {
		p.push(t, p.cache.record.Sub(records, from, min(records.Len, from+p.cache.size)))
	}
}

func (p *Port) flush() {
	p.empty(p.vertex.now, p.records)
	p.empty(p.otherAt, &p.other)
}

// empty pushes a buffer's records, and gives the buffer up.
func (p *Port) empty(t progress.Time, buffer *shape.Slice) {
	if b := *buffer; b.Cap > 0 {
		*buffer = shape.Slice{}
		p.push(t, b)
		p.cache.put(b)
	}
}

// push gives at most a batch of records to every consumer. Each may edit what it
// gets, so all but the last get a copy.
func (p *Port) push(t progress.Time, records shape.Slice) {
	if records.Len == 0 {
		return
	}
	v := p.vertex
	v.Host.CheckStopped()
	v.RecordsOut += uint64(records.Len)
	if p.Bytes != nil {
		*p.Bytes += p.cache.record.Bytes(records)
	}
	t = v.Summary.Apply(t)
	for i, s := range p.senders {
		if i == len(p.senders)-1 || !s.mayShare {
			s.push(t, records)
			continue
		}
		b := p.cache.clone(records)
		s.push(t, b)
		p.cache.put(b)
	}
}
