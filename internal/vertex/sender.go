package vertex

import (
	"fmt"
	"math"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// MaxRecordBytes is the largest encoded record that can cross between processes.
const MaxRecordBytes = 63 << 20

// breathBytes is how much a sender ships before it lets the vertices downstream run, so
// that they find their batches in the cache and other workers soon have their credit back.
const breathBytes = 128 << 10

// sender stages records by destination, and ships them as messages.
type sender struct {
	host  *Host
	rule  route.Rule
	ends  Ends
	cache *cache
	inlet *Inlet    // on this worker, or nil
	stops []*Vertex // not scheduled while a lane is out of credit

	lanes    []lane
	batches  []shape.Slice // staged, by lane
	first    int           // the worker of lanes[0]
	time     progress.Time // of all staged records
	message  Message       // the one being shipped
	staged   bool
	mayShare bool // a consumer could see the memory that push is given
	next     int  // the lane whose turn it is
	spent    int  // lanes at twice their budget
	shipped  int  // bytes, since it last let other vertices run
}

// lane is the way to one worker.
type lane struct {
	debt   int
	budget int
}

func newSender(h *Host, record *shape.Record, rule route.Rule, ends Ends, inlet *Inlet) *sender {
	s := apart.New(sender{host: h, rule: rule, ends: ends, cache: cacheOf(h, record), inlet: inlet, stops: []*Vertex{ends.From}})
	if ends.Back {
		s.stops = ends.Ingress
	}
	lanes := ends.Workers
	switch {
	case rule.Kind == route.Direct:
		s.first, lanes = rule.Worker, 1
	case rule.Kind == route.GatherLocal:
		s.first, lanes = h.Process*h.Workers%ends.Workers, 1
		s.rule.Kind = route.Direct
	case rule.Kind == route.Pipeline, lanes == 1 && rule.Kind != route.Custom:
		s.first, lanes = h.Index%ends.Workers, 1
		s.rule.Kind = route.Pipeline
	}
	s.lanes, s.batches = apart.Make[lane](lanes), apart.Make[shape.Slice](lanes)
	for i := range s.lanes {
		s.lanes[i].budget = h.budget(s.first + i)
	}
	s.next = h.Index % lanes
	s.mayShare = lanes == 1 || rule.Kind == route.LocalFirst || s.cache.record.Deep
	return s
}

// push routes at most a batch of records. It keeps no reference to the slice.
func (s *sender) push(t progress.Time, records shape.Slice) {
	if s.host.Repeating {
		return
	}
	// The engine's own stages stop by themselves when starved, since a cut may be waiting for them.
	if (s.spent > 0 || s.shipped >= breathBytes) && !s.ends.Back && !s.ends.From.Internal && s.host.started() {
		s.breathe()
	}
	switch s.rule.Kind {
	case route.Pipeline, route.Direct:
		s.send(0, t, records)
	case route.LocalFirst:
		s.send(s.nearest(records.Len), t, records)
	default:
		s.stage(t)
		s.scatter(records)
	}
}

// breathe runs the vertices downstream: once, and then for as long as credit is spent.
func (s *sender) breathe() {
	s.shipped = 0
	s.host.Runtime.Step(s.ends.From.Stage, false)
	for s.spent > 0 {
		s.host.Runtime.Step(s.ends.From.Stage, true)
	}
}

// send gives all the records to one lane, by a direct call if it can.
func (s *sender) send(i int, t progress.Time, records shape.Slice) {
	if s.first+i == s.host.Index && !s.ends.Back && s.batches[i].Cap == 0 && s.inlet.vertex.ready(t) {
		s.inlet.call(t, records)
		return
	}
	s.stage(t)
	s.fill(i, records)
}

func (s *sender) stage(t progress.Time) {
	if from := s.ends.From; from.using != nil {
		from.Begin(from.now.Epoch)
	}
	if !s.staged {
		s.staged = true
		s.host.staged = append(apart.Ready(s.host.staged), s)
	} else if s.time != t {
		s.shipAll()
		s.staged = true
	}
	s.time = t
}

func (s *sender) fill(i int, records shape.Slice) {
	for records = s.cache.record.Extend(&s.batches[i], records); records.Len > 0; {
		s.renew(i)
		records = s.cache.record.Extend(&s.batches[i], records)
	}
}

// renew ships a full lane and gives it an empty batch.
func (s *sender) renew(i int) {
	s.ship(i)
	s.batches[i] = s.cache.get()
}

func (s *sender) shipAll() {
	s.staged = false
	for i := range s.lanes {
		s.ship(i)
	}
}

func (s *sender) ship(i int) {
	h, b, to := s.host, s.batches[i], s.first+i
	if b.Cap == 0 {
		return
	}
	s.batches[i] = shape.Slice{}
	if b.Len == 0 {
		s.cache.put(b)
		return
	}
	h.Counts.Add(track.Pointstamp{Location: track.Inbox(s.ends.Stage), Time: s.time}, int64(b.Len))
	if s.ends.Back {
		s.ends.From.wentRound(s.time)
	}
	if !h.IsLocal(to) {
		s.transmit(i, b)
		s.cache.put(b)
		return
	}
	m := s.charge(i, b)
	if to == h.Index {
		s.inlet.vertex.Enqueue(m)
	} else {
		h.Runtime.Post(to, m)
	}
}

func (s *sender) transmit(i int, records shape.Slice) {
	h := s.host
	body, err := s.cache.record.Append(h.encoded[:0], records)
	switch {
	case len(body) <= MaxRecordBytes && err == nil:
		if cap(body) <= 1<<20 {
			h.encoded = body
		}
		h.Runtime.Transmit(s.first+i, s.charge(i, records), body)
	case records.Len > 1:
		s.transmit(i, s.cache.record.Sub(records, 0, records.Len/2))
		s.transmit(i, s.cache.record.Sub(records, records.Len/2, records.Len))
	case err != nil:
		s.ends.From.Fail(err)
	default:
		s.ends.From.Fail(fmt.Errorf("a record of %d bytes is over the limit of %d between processes", len(body), MaxRecordBytes))
	}
}

// charge takes the credit for a message. Even a short one occupies a whole batch,
// so each has a least cost.
func (s *sender) charge(i int, records shape.Slice) *Message {
	cost := min(max(s.cache.record.Bytes(records), s.host.BatchBytes/4, 1), math.MaxInt32)
	s.owe(&s.lanes[i], cost)
	s.shipped += cost
	m := &s.message
	m.Time, m.Batch, m.Connector, m.From, m.Cost = s.time, records, int32(s.ends.Connector), int32(s.host.Index), int32(cost)
	return m
}

// Repay takes back the credit of messages that a worker has consumed.
func (s *sender) Repay(worker, cost int) {
	if i := worker - s.first; uint(i) < uint(len(s.lanes)) {
		s.owe(&s.lanes[i], -cost)
	}
}

// owe changes a lane's debt. Over budget, the vertex starts no new callback; at
// twice the budget, a callback under way waits too.
func (s *sender) owe(l *lane, cost int) {
	before := l.debt
	l.debt += cost
	if before < l.budget && l.debt < l.budget {
		return
	}
	s.spent += crossing(before, l.debt, 2*l.budget)
	if change := crossing(before, l.debt, l.budget); change != 0 {
		for _, v := range s.stops {
			if v.starved += change; v.starved == 0 {
				v.activate()
			}
		}
	}
}

// crossing returns 1 if a value rose to the limit, -1 if it fell below, or 0.
func crossing(before, after, limit int) int {
	switch {
	case before < limit && after >= limit:
		return 1
	case before >= limit && after < limit:
		return -1
	}
	return 0
}
