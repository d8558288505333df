package window

import (
	"cmp"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// sessions is the operator for session windows.
type sessions[K comparable, V, A any] struct {
	Kind
	store   *store[K, openSessions[A]]
	fold    func(*A, V)
	merge   func(*A, *A)
	send    sender[K, A]
	touched []uint32          // entries, if there are early results
	joined  Event[session[A]] // here so that it does not escape for each result
}

// A session is held in an Event whose time is its start.
type session[A any] struct {
	total A
	end   Instant
	fresh bool // changed since its last early result
}

// openSessions is one key's. Events in order only ever extend latest. The others
// may overlap it and each other, and are joined when one is due or their number has
// doubled, so that no order of events is slow.
type openSessions[A any] struct {
	latest Event[session[A]]
	others *otherSessions[A]
	begun  bool // latest is in use
}

type otherSessions[A any] struct {
	heap   heap[session[A]]
	joined int // how many there were when last joined
}

func (s *openSessions[A]) due() Instant {
	if s.others == nil {
		return s.latest.Value.end
	}
	return min(s.latest.Value.end, s.others.heap[0].Value.end)
}

func newSessions[K comparable, V, A any](v *timely.Vertex, key *exchange.Key[K], kind Kind, fold func(*A, V), merge func(*A, *A), send sender[K, A]) operator[K, V] {
	return &sessions[K, V, A]{Kind: kind, store: newStore(v, key, (*openSessions[A]).due), fold: fold, merge: merge, send: send}
}

func (o *sessions[K, V, A]) add(batch []keyed[K, V]) {
	for i, number := range find(o.store, batch) {
		s, at := o.store.edit(number), batch[i].Time
		latest, end := &s.latest, at+o.gap
		if o.early && !latest.Value.fresh {
			o.touched = append(o.touched, number)
		}
		if s.begun && at < latest.Value.end && end > latest.Time {
			latest.Time, latest.Value.end = min(latest.Time, at), max(latest.Value.end, end)
		} else {
			if s.begun {
				o.setAside(s)
			}
			s.begun, *latest = true, Event[session[A]]{session[A]{end: end}, at}
			o.store.arm(number, end)
		}
		latest.Value.fresh = true
		o.fold(&latest.Value.total, batch[i].Value.Value)
	}
}

// setAside moves a key's latest session among its others.
func (o *sessions[K, V, A]) setAside(s *openSessions[A]) {
	if s.others == nil {
		s.others = new(otherSessions[A])
	}
	if s.others.heap.push(s.latest); len(s.others.heap) > 2*s.others.joined+8 {
		o.join(s.others)
	}
}

// join sorts sessions, and makes one of those that overlap.
func (o *sessions[K, V, A]) join(others *otherSessions[A]) {
	all := others.heap
	slices.SortFunc(all, func(a, b Event[session[A]]) int { return cmp.Compare(a.Time, b.Time) })
	last := 0
	for i := 1; i < len(all); i++ {
		if all[i].Time < all[last].Value.end {
			o.absorb(&all[last].Value, &all[i].Value)
		} else {
			last++
			all[last] = all[i]
		}
	}
	clear(all[last+1:])
	others.heap, others.joined = all[:last+1], last+1
}

func (o *sessions[K, V, A]) absorb(s, later *session[A]) {
	s.end, s.fresh = max(s.end, later.end), s.fresh || later.fresh
	o.merge(&s.total, &later.total)
}

func (o *sessions[K, V, A]) complete(_, watermark Instant) {
	for _, number := range o.touched {
		o.sendEarly(number, watermark)
	}
	o.touched = o.touched[:0]
	o.store.visit(watermark, func(k K, s *openSessions[A]) bool {
		if s.others != nil {
			return o.closeSeveral(k, s, watermark)
		}
		if s.latest.Value.end > watermark {
			return true
		}
		o.sendSession(k, &s.latest, false)
		return false
	})
}

func (o *sessions[K, V, A]) closeSeveral(k K, s *openSessions[A], watermark Instant) (open bool) {
	all, first := &s.others.heap, &o.joined
	for all.push(s.latest); len(*all) > 0; o.sendSession(k, first, false) {
		for *first = all.pop(); all.next() < first.Value.end; all.pop() {
			o.absorb(&first.Value, &(*all)[0].Value)
		}
		if first.Value.end > watermark {
			if s.latest = *first; len(*all) == 0 {
				s.others = nil
			}
			return true
		}
	}
	return false
}

func (o *sessions[K, V, A]) sendEarly(number uint32, watermark Instant) {
	k, e := o.store.at(number)
	s := &e.state
	preview := func(session *Event[session[A]]) {
		if session.Value.fresh && session.Value.end > watermark {
			o.sendSession(k, session, true)
		}
		session.Value.fresh = false
	}
	if s.others != nil {
		s.others.heap.push(s.latest)
		o.join(s.others)
		all := s.others.heap
		for i := range all {
			preview(&all[i])
		}
		last := len(all) - 1
		s.latest, all[last] = all[last], Event[session[A]]{}
		if s.others.heap = all[:last]; last == 0 {
			s.others = nil
		}
	}
	preview(&s.latest)
}

func (o *sessions[K, V, A]) sendSession(k K, s *Event[session[A]], early bool) {
	o.send(k, Window{s.Time, s.Value.end}, &s.Value.total, early)
}
