package vertex

import (
	"fmt"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/route"
)

// scatter divides records among the lanes.
func (s *sender[T]) scatter(records []T) {
	switch s.rule.Kind {
	case route.Keyed:
		s.scatterByKey(records)
	case route.RoundRobin:
		for share := (len(records) + len(s.lanes) - 1) / len(s.lanes); len(records) > 0; {
			n := min(share, len(records))
			s.next = (s.next + 1) % len(s.lanes)
			s.fill(s.next, records[:n])
			records = records[n:]
		}
	case route.Broadcast:
		b := s.cache.get()
		for i := range s.lanes {
			b.records = s.cache.codec.Clone(b.records[:0], records)
			s.fill(i, b.records)
		}
		s.cache.put(b)
	default:
		for j, record := range records {
			i := s.rule.Choose(record, len(s.lanes))
			if uint(i) >= uint(len(s.lanes)) {
				s.ends.From.Fail(fmt.Errorf("a custom partition chose worker %d of %d", i, len(s.lanes)))
			}
			s.fill(i, records[j:j+1])
		}
	}
}

func (s *sender[T]) scatterByKey(records []T) {
	h, lanes := s.host, s.lanes
	if len(h.hashes) < len(records) {
		h.hashes = make([]uint64, s.cache.size)
	}
	hashes := h.hashes[:len(records)]
	s.rule.Hash(records, hashes)
	for j, hash := range hashes {
		i := route.Owner(exchange.Group(hash), len(lanes))
		l := &lanes[i]
		if len(l.records) == cap(l.records) {
			s.renew(i)
		}
		l.records = append(l.records, records[j])
	}
}

// nearest picks the lane for a local-first batch of n records.
func (s *sender[T]) nearest(n int) int {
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
		if s.rule.Detail == route.Confined || s.cache.codec.Portable() != nil {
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
