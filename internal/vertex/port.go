package vertex

import "github.com/gyre/gyre/progress"

// Output is a Port of any type.
type Output interface{ flush() }

// Port is one output of a vertex. It owns buffers only during a callback.
type Port[T any] struct {
	// Records holds what was sent at the time of the call. Senders append to it,
	// calling Spill first when it is full.
	Records []T
	// Face is the public value that wraps this port.
	Face any

	vertex  *Vertex
	cache   *cache[T]
	senders []*sender[T]
	batch   *Batch[T] // backs Records
	other   *Batch[T] // sent at otherAt
	otherAt progress.Time
}

// Attach makes p the vertex's next output.
func (p *Port[T]) Attach(v *Vertex) {
	p.vertex, p.cache = v, cacheOf[T](v.Host)
	v.Outputs = append(v.Outputs, p)
}

// Spill makes room in Records.
func (p *Port[T]) Spill() {
	if p.batch != nil {
		p.push(p.vertex.now, p.Records)
		p.cache.wipe(p.Records)
		p.Records = p.Records[:0]
		return
	}
	p.begin()
	p.batch = p.cache.get()
	p.Records, p.vertex.written = p.batch.records, true
}

func (p *Port[T]) begin() progress.Time {
	v := p.vertex
	if v.Host.current != v {
		v.checkTime("send at", v.now)
	}
	return v.Now()
}

// SendAt copies records that are to bear a time at or after the call's.
func (p *Port[T]) SendAt(t progress.Time, records []T) {
	if p.other == nil || p.otherAt != t {
		p.vertex.checkRight("send at", t)
		p.flushOther()
		p.other, p.otherAt, p.vertex.written = p.cache.get(), t, true
	}
	for b := p.other; len(records) > 0; {
		if len(b.records) == cap(b.records) {
			p.push(t, b.records)
			p.cache.wipe(b.records)
			b.records = b.records[:0]
		}
		n := min(len(records), cap(b.records)-len(b.records))
		b.records, records = append(b.records, records[:n]...), records[n:]
	}
}

// Forward sends records at the time of the call without copying them. Consumers
// may overwrite them before it returns.
func (p *Port[T]) Forward(records []T) {
	t := p.begin()
	if len(p.Records) > 0 {
		p.Spill()
	}
	for size := p.cache.size; len(records) > 0; {
		n := min(len(records), size)
		p.push(t, records[:n:n])
		records = records[n:]
	}
}

func (p *Port[T]) flush() {
	if b := p.batch; b != nil {
		b.records, p.Records, p.batch = p.Records, nil, nil
		p.push(p.vertex.now, b.records)
		p.cache.put(b)
	}
	p.flushOther()
}

func (p *Port[T]) flushOther() {
	if b := p.other; b != nil {
		p.other = nil
		p.push(p.otherAt, b.records)
		p.cache.put(b)
	}
}

// push gives at most a batch of records to every consumer. Each may edit what it
// gets, so all but the last get a copy.
func (p *Port[T]) push(t progress.Time, records []T) {
	if len(records) == 0 {
		return
	}
	v := p.vertex
	v.Host.CheckStopped()
	v.RecordsOut += uint64(len(records))
	t = v.Summary.Apply(t)
	for i, s := range p.senders {
		if i == len(p.senders)-1 || !s.mayShare {
			s.push(t, records)
			continue
		}
		b := p.cache.get()
		b.records = p.cache.codec.Clone(b.records, records)
		s.push(t, b.records)
		p.cache.put(b)
	}
}
