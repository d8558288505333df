package vertex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// What a worker has pending at a cut is saved as a list of entries. Each starts with
// its kind, its stage, the number of workers that ran the stage, the number in each
// process, and a time. A notification goes on with the time at which it sends. A
// message goes on with its connector, and the length and bytes of its batch.
const (
	savedNotification = iota
	savedCleanUp
	savedMessage
)

// saver is the worker that saved an entry.
type saver struct{ worker, workers, local int }

// SavePending returns the notifications and messages that wait behind the gate.
func (h *Host) SavePending() (saved []byte, err error) {
	for _, v := range h.Vertices {
		if v == nil || v.Internal {
			continue
		}
		entry := func(kind int, t progress.Time) {
			for _, field := range [...]int{kind, v.Stage, v.Workers, h.Workers} {
				saved = binary.AppendUvarint(saved, uint64(field))
			}
			saved = progress.AppendTime(saved, t)
		}
		for t, r := range v.requests.All() {
			if r.hasRight {
				entry(savedNotification, t)
				saved = progress.AppendTime(saved, r.right)
			} else {
				entry(savedCleanUp, t)
			}
		}
		for _, waiting := range v.later.All() {
			for _, m := range *waiting {
				body, err := h.Links[m.Connector].Receiver.encode(m)
				if err != nil {
					return nil, v.Blame(fmt.Errorf("saving records of %v: %w", m.Time, err))
				}
				entry(savedMessage, m.Time)
				saved = binary.AppendUvarint(saved, uint64(m.Connector))
				saved = append(binary.AppendUvarint(saved, uint64(len(body))), body...)
			}
		}
	}
	return saved, nil
}

var errPending = errors.New("the saved notifications and messages do not fit the graph")

// fields reads numbers and times, and remembers the first error.
type fields struct {
	rest []byte
	err  error
}

func (f *fields) number(limit int) int {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 || n >= uint64(limit) {
		f.err = errPending
		return 0
	}
	f.rest = f.rest[size:]
	return int(n)
}

func (f *fields) time() (t progress.Time) {
	if f.err == nil {
		t, f.rest, f.err = progress.ReadTime(f.rest)
	}
	return t
}

// LoadPending takes this worker's share of what another had pending. It comes after
// the factories and before the tracker.
func (h *Host) LoadPending(worker int, saved []byte) error {
	f := fields{rest: saved}
	for len(f.rest) > 0 && f.err == nil {
		kind, v := f.number(savedMessage+1), h.Vertices[f.number(len(h.Vertices))]
		from := saver{worker, f.number(exchange.Groups + 1), f.number(exchange.Groups + 1)}
		t := f.time()
		if kind != savedMessage {
			right := t
			if kind == savedNotification {
				right = f.time()
			}
			if f.err == nil && v != nil && v.inherits(from) {
				v.Call(func() error { v.Request(t, right, kind == savedNotification); return nil })
			}
			continue
		}
		link, size := h.Links[f.number(len(h.Links))], f.number(len(f.rest))
		if f.err != nil || size > len(f.rest) || from.local == 0 {
			return errPending
		}
		if link.Receiver != nil {
			f.err = link.Receiver.restore(t, f.rest[:size], from)
		}
		f.rest = f.rest[size:]
	}
	return f.err
}

func (v *Vertex) keeps(kinds ...StateKind) bool {
	return slices.ContainsFunc(v.States, func(s NamedState) bool { return slices.Contains(kinds, s.Kind) })
}

// inherits reports whether the vertex may have the state that a notification was for,
// or would have asked for it had it been there from the start.
func (v *Vertex) inherits(from saver) bool {
	return from.worker%v.Workers == v.Host.Index ||
		from.workers != v.Workers && v.OnNotify != nil && (v.asksAtStart || v.keeps(Keyed, Replicated, Splits))
}

func (in *Inlet) encode(m Message) ([]byte, error) {
	return in.cache.record.Append(nil, m.Batch)
}

var errUnroutable = errors.New("records for a later epoch wait on an input that is not partitioned by key, so its number of workers cannot change")

// movable reports whether waiting records can find their vertex on another number of workers.
func (in *Inlet) movable() bool { return in.rule.Kind != route.Pipeline || !in.vertex.keeps(Keyed) }

// CheckMovable fails if the messages behind the gate rule out a number of workers.
func (v *Vertex) CheckMovable(workers int) error {
	for _, waiting := range v.later.All() {
		for _, m := range *waiting {
			if workers != v.Workers && !v.Host.Links[m.Connector].Receiver.movable() {
				return v.Blame(errUnroutable)
			}
		}
	}
	return nil
}

// restore queues those of some saved records that are now this worker's.
func (in *Inlet) restore(t progress.Time, body []byte, from saver) error {
	v, h, record := in.vertex, in.vertex.Host, in.cache.record
	records, _, err := record.Decode(shape.Slice{}, body)
	if err != nil {
		return v.Blame(err)
	}
	to := from.worker % v.Workers
	switch in.rule.Kind {
	case route.Keyed, route.Custom:
		hashes, kept := make([]uint64, records.Len), record.Make(records.Len)
		if err := in.rule.Hash(records, v.Workers, hashes); err != nil {
			return v.Blame(err)
		}
		for i, hash := range hashes {
			if exchange.Owner(exchange.Group(hash), v.Workers) == h.Index {
				record.Extend(&kept, record.Sub(records, i, i+1))
			}
		}
		records, to = kept, h.Index
	case route.Broadcast:
		if to = h.Index; from.worker != 0 {
			return nil
		}
	case route.GatherLocal:
		to = from.worker / from.local % h.Processes * h.Workers % v.Workers
	case route.Pipeline:
		if from.workers != v.Workers && !in.movable() {
			return v.Blame(errUnroutable)
		}
	}
	if to != h.Index {
		return nil
	}
	for records.Len > 0 {
		b := in.cache.get()
		records = record.Extend(&b, records)
		h.Counts.Add(track.Pointstamp{Location: track.Inbox(v.Stage), Time: t}, int64(b.Len))
		v.Enqueue(&Message{Time: t, Batch: b, Connector: in.connector, From: int32(h.Index)})
	}
	return nil
}
