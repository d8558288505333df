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
	due     func(*S) Instant
	index   exchange.Table[K, int32]
	entries []entry[K, S]
	vacant  []int32
	alarms  alarms
	found   [run]int32

	log      journal[storeRecord[K, S]]
	changed  []K // with repeats, and keys since deleted
	tracking bool
}

// never is the due time of a state that needs no visit.
const never = Beginning

type entry[K, S any] struct {
	state   S
	key     K
	armed   Instant // of its alarm, or never; alarms at other times are stale
	changed bool
}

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
		return s.index.Bytes() + bytesOf(s.entries) + s.alarms.len*int(reflect.TypeFor[alarm]().Size())
	})
	return s
}

// put returns the number of k's entry, adding one if need be. Numbers last until
// the next call of visit.
func (s *store[K, S]) put(hash uint64, k K) int32 {
	number, added := s.index.Put(hash, k)
	if added {
		if last := len(s.vacant) - 1; last >= 0 {
			*number, s.vacant = s.vacant[last], s.vacant[:last]
		} else {
			*number, s.entries = int32(len(s.entries)), append(s.entries, entry[K, S]{})
		}
		e := &s.entries[*number]
		e.key, e.armed = s.key.Canonical(k), never
	}
	return *number
}

// find is put for a run of events. It also loads the entries, so that their cache
// misses overlap.
func find[K comparable, S, V any](s *store[K, S], batch []keyed[K, V], hashes []uint64) []int32 {
	s.index.Prefetch(hashes)
	found := s.found[:len(hashes)]
	for i, hash := range hashes {
		found[i] = s.put(hash, batch[i].Value.Key)
	}
	var loaded Instant
	for _, number := range found {
		loaded |= s.entries[number].armed
	}
	runtime.KeepAlive(loaded)
	return found
}

// edit returns an entry's state for changing. Whatever makes it due sooner must be followed by arm.
func (s *store[K, S]) edit(number int32) *S {
	e := &s.entries[number]
	if s.tracking && !e.changed {
		e.changed, s.changed = true, append(s.changed, e.key)
	}
	return &e.state
}

// arm has an entry visited no later than at.
func (s *store[K, S]) arm(number int32, at Instant) {
	if e := &s.entries[number]; at < e.armed || e.armed == never {
		if e.armed = at; at != End { // or stale ones would pile up until then
			s.alarms.add(alarm{at, number})
		}
	}
}

func (s *store[K, S]) rearm(number int32) {
	if at := s.due(&s.entries[number].state); at != never {
		s.arm(number, at)
	}
}

func (s *store[K, S]) delete(number int32) {
	e := &s.entries[number]
	s.index.Delete(s.key.Hash(e.key), e.key)
	*e = entry[K, S]{armed: never}
	s.vacant = append(s.vacant, number)
}

// visit calls f for each key that is due at a watermark, and perhaps for some that
// were put off. Afterwards the state must be due later. If f returns false, the key
// is deleted.
func (s *store[K, S]) visit(watermark Instant, f func(k K, state *S) (keep bool)) {
	for number := 0; watermark == End && number < len(s.entries); number++ {
		if s.entries[number].armed == End {
			s.alarms.add(alarm{End, int32(number)})
		}
	}
	s.alarms.advance(watermark, func(due []alarm) {
		var loaded Instant
		for _, a := range due {
			loaded |= s.entries[a.entry].armed
		}
		runtime.KeepAlive(loaded)
		for _, a := range due {
			e := &s.entries[a.entry]
			if e.armed != a.at {
				continue
			}
			if e.armed = never; f(e.key, s.edit(a.entry)) {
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
	limit := 4*s.index.Len() + slack
	if len(s.changed) > limit {
		s.changed, s.tracking = nil, false
		s.log.forget()
	}
	if len(s.entries) <= limit && s.alarms.len <= limit {
		return
	}
	old := s.entries
	s.entries, s.vacant, s.alarms = make([]entry[K, S], 0, s.index.Len()), nil, alarms{now: s.alarms.now}
	for _, number := range s.index.All() {
		e := old[*number]
		*number, s.entries = int32(len(s.entries)), append(s.entries, e)
		if e.armed != never && e.armed != End {
			s.alarms.add(alarm{e.armed, *number})
		}
	}
}

func (s *store[K, S]) Save(w scope.StateWriter) error {
	write := func(hash uint64, e *entry[K, S]) {
		e.changed = false
		s.log.add(hash, storeRecord[K, S]{Key: e.key, State: e.state})
	}
	if s.log.begin(w, s.index.Len()) {
		for k, number := range s.index.All() {
			write(s.key.Hash(k), &s.entries[*number])
		}
	} else {
		for _, k := range s.changed {
			hash := s.key.Hash(k)
			if number := s.index.Find(hash, k); number == nil {
				s.log.add(hash, storeRecord[K, S]{Key: k, Deleted: true})
			} else if e := &s.entries[*number]; e.changed {
				write(hash, e)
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
		number := s.put(s.key.Hash(r.Key), r.Key)
		if r.Deleted {
			s.delete(number)
			continue
		}
		s.entries[number].state = r.State
		s.rearm(number)
	}
	s.tracking, s.log.whole = true, false
	return err
}
