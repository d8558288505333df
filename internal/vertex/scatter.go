package vertex

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
)

// scatter divides records among the lanes.
func (s *sender) scatter(records shape.Slice) {
	switch s.rule.Kind {
	case route.RoundRobin:
		share := (records.Len + len(s.lanes) - 1) / len(s.lanes)
		for from := 0; from < records.Len; from += share {
			s.next = (s.next + 1) % len(s.lanes)
			s.fill(s.next, s.cache.record.Sub(records, from, min(records.Len, from+share)))
		}
	case route.Broadcast:
		for i := range s.lanes {
			b := s.cache.clone(records)
			s.fill(i, b)
			s.cache.put(b)
		}
	default:
		s.scatterByHash(records)
	}
}

func (s *sender) scatterByHash(records shape.Slice) {
	record, few := s.cache.record, records.Len < len(s.lanes)
	var hashes []uint64
	if few || s.rule.Deal == nil {
		hashes = s.hash(records)
	}
	if few {
		for i, hash := range hashes {
			s.fill(exchange.Owner(exchange.Group(hash), len(s.lanes)), record.Sub(records, i, i+1))
		}
		return
	}
	for from, to := 0, 0; from < records.Len; from = to {
		to = min(records.Len, from+s.makeRoom())
		if run := record.Sub(records, from, to); hashes == nil {
			s.rule.Deal(run, s.batches)
		} else {
			s.rule.Scatter(run, hashes[from:to], s.batches)
		}
	}
}

// hash returns the records' hashes, in scratch that all the worker's senders share.
func (s *sender) hash(records shape.Slice) []uint64 {
	h := s.host
	if len(h.hashes) < records.Len {
		h.hashes = make([]uint64, s.cache.size)
	}
	hashes := h.hashes[:records.Len]
	if err := s.rule.Hash(records, len(s.lanes), hashes); err != nil {
		s.ends.From.Fail(err)
	}
	return hashes
}

// makeRoom ships the lanes that are nearly full, and returns how many records every
// lane can then take.
func (s *sender) makeRoom() int {
	room := s.cache.size
	for i := range s.batches {
		if s.batches[i].Room() <= s.cache.size/8 {
			s.renew(i)
		}
		room = min(room, s.batches[i].Room())
	}
	return room
}

// nearest picks the lane for a local-first batch of n records.
func (s *sender) nearest(n int) int {
	h := s.host
	own := h.Index % len(s.lanes)
	if n < s.cache.size/2 {
		return own
	}
	// A lane over budget stops the sender, so one that is half full counts as busy.
	for _, local := range [...]bool{true, false} {
		for range s.lanes {
			s.next = (s.next + 1) % len(s.lanes)
			if l := &s.lanes[s.next]; h.IsLocal(s.next) == local && l.debt < l.budget/2 {
				return s.next
			}
		}
		if s.rule.Detail == route.Confined || s.cache.record.Err != nil {
			break
		}
	}
	for i, l := range s.lanes {
		if h.IsLocal(i) && l.debt < s.lanes[own].debt {
			own = i
		}
	}
	return own
}
