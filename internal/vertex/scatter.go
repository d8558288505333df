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
	h := s.host
	if len(h.hashes) < records.Len {
		h.hashes = make([]uint64, s.cache.size)
	}
	hashes := h.hashes[:records.Len]
	if err := s.rule.Hash(records, len(s.lanes), hashes); err != nil {
		s.ends.From.Fail(err)
	}
	for len(hashes) > 0 {
		if i := route.Owner(exchange.Group(hashes[0]), len(s.lanes)); s.batches[i].Room() == 0 {
			s.renew(i)
		}
		done := s.rule.Scatter(records, hashes, s.batches)
		records, hashes = s.cache.record.Sub(records, done, records.Len), hashes[done:]
	}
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
