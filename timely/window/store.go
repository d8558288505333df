package window

import (
	"reflect"
	"runtime"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// A store is keyed state in which each key may ask to be visited at a watermark.
// Alarms are derived from the state, so they are saved and moved with it, and a
// checkpoint writes only the keys that have changed.
type store[K comparable, S any] struct {
	key *exchange.Key[K]
	// due returns the least watermark that could give a state something to do, or never.
	due    func(*S) Instant
	table  exchange.Table[K, entry[S]]
	vacant int // entries
	alarms alarms
	keys   [run]K

	log      journal[storeRecord[K, S]]
	changed  []K // with repeats, and keys since deleted
	tracking bool
}

// never is the due time of a state that needs no visit.
const never = Beginning

type entry[S any] struct {
	state   S
	armed   Instant // of its alarm, or never; alarms at other times are stale
	changed bool
	// A deleted key keeps its entry until the store is tidied, since alarms go by number.
	use use
}

type use uint8

const (
	fresh use = iota
	occupied
	vacated
)

type storeRecord[K, S any] struct {
	Key     K
	State   S
	Deleted bool
}

// slack keeps the upkeep of a small store rare.
const slack = 1024

func newStore[K comparable, S any](v *timely.Vertex, key *exchange.Key[K], due func(*S) Instant) *store[K, S] {
	s := &store[K, S]{key: key, due: due}
	s.log.forget()
	v.Keep("keys", scope.ByGroup, s)
	v.ReportSize(func() int {
		return s.table.Bytes() + s.alarms.len*int(reflect.TypeFor[alarm]().Size())
	})
	return s
}

func (s *store[K, S]) len() int { return s.table.Len() - s.vacant }

// at returns an entry and its key.
func (s *store[K, S]) at(number uint32) (K, *entry[S]) {
	return s.table.Keys()[number], &s.table.Values()[number]
}

// put returns the number of each key's entry, adding those that it must. Numbers last
// until the next call of visit.
func (s *store[K, S]) put(keys []K) []uint32 {
	numbers := exchange.NumberLeading(&s.table, keys)
	entries := s.table.Values()
	for _, number := range numbers {
		if e := &entries[number]; e.use != occupied {
			if e.use == vacated {
				s.vacant--
			}
			e.use, e.armed = occupied, never
		}
	}
	return numbers
}

// find is put for a run of events.
func find[K comparable, S, V any](s *store[K, S], batch []keyed[K, V]) []uint32 {
	for i := range batch {
		s.keys[i] = batch[i].Value.Key
	}
	return s.put(s.keys[:len(batch)])
}

// edit returns an entry's state for changing. Whatever makes it due sooner must be followed by arm.
func (s *store[K, S]) edit(number uint32) *S {
	e := &s.table.Values()[number]
	if s.tracking && !e.changed {
		e.changed, s.changed = true, append(s.changed, s.table.Keys()[number])
	}
	return &e.state
}

// arm has an entry visited no later than at.
func (s *store[K, S]) arm(number uint32, at Instant) {
	if e := &s.table.Values()[number]; at < e.armed || e.armed == never {
		if e.armed = at; at != End { // or stale ones would pile up until then
			s.alarms.add(alarm{at, number})
		}
	}
}

func (s *store[K, S]) rearm(number uint32) {
	if at := s.due(&s.table.Values()[number].state); at != never {
		s.arm(number, at)
	}
}

func (s *store[K, S]) delete(number uint32) {
	s.table.Values()[number] = entry[S]{armed: never, use: vacated}
	s.vacant++
}

// visit calls f for each key that is due at a watermark, and perhaps for some that
// were put off. Afterwards the state must be due later. If f returns false, the key
// is deleted.
func (s *store[K, S]) visit(watermark Instant, f func(k K, state *S) (keep bool)) {
	keys, entries := s.table.Keys(), s.table.Values()
	for number := 0; watermark == End && number < len(entries); number++ {
		if entries[number].armed == End {
			s.alarms.add(alarm{End, uint32(number)})
		}
	}
	s.alarms.advance(watermark, func(due []alarm) {
		var loaded Instant
		for _, a := range due {
			loaded |= entries[a.entry].armed
		}
		runtime.KeepAlive(loaded)
		for _, a := range due {
			e := &entries[a.entry]
			if e.armed != a.at {
				continue
			}
			if e.armed = never; f(keys[a.entry], s.edit(a.entry)) {
				s.rearm(a.entry)
			} else {
				s.delete(a.entry)
			}
		}
	})
	s.tidy()
}

// tidy keeps memory in proportion to the keys that there are now.
func (s *store[K, S]) tidy() {
	limit := 4*s.len() + slack
	if len(s.changed) > limit {
		s.changed, s.tracking = nil, false
		s.log.forget()
	}
	if s.vacant <= s.len()+slack && s.alarms.len <= limit {
		return
	}
	s.table.DeleteFunc(func(_ K, e *entry[S]) bool { return e.use == vacated })
	s.vacant, s.alarms = 0, alarms{now: s.alarms.now}
	entries := s.table.Values()
	for number := range entries {
		if at := entries[number].armed; at != never && at != End {
			s.alarms.add(alarm{at, uint32(number)})
		}
	}
}

func (s *store[K, S]) Save(w scope.StateWriter) error {
	write := func(k K, e *entry[S]) {
		e.changed = false
		s.log.add(s.key.Hash(k), storeRecord[K, S]{Key: k, State: e.state})
	}
	if s.log.begin(w, s.len()) {
		for number, k := range s.table.Keys() {
			if e := &s.table.Values()[number]; e.use == occupied {
				write(k, e)
			}
		}
	} else {
		for _, k := range s.changed {
			if e := s.table.Find(k); e == nil || e.use == vacated {
				s.log.add(s.key.Hash(k), storeRecord[K, S]{Key: k, Deleted: true})
			} else if e.changed {
				write(k, e)
			}
		}
	}
	s.changed, s.tracking = nil, true
	return s.log.commit(w)
}

func (s *store[K, S]) Load(group int, chunk []byte) error {
	records, err := s.log.load(group, chunk)
	for i := range records {
		r := &records[i]
		s.keys[0] = r.Key
		number := s.put(s.keys[:1])[0]
		if r.Deleted {
			s.delete(number)
			continue
		}
		s.table.Values()[number].state = r.State
		s.rearm(number)
	}
	s.tracking, s.log.whole = true, false
	return err
}
