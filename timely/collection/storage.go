package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/collection/internal/arena"
)

// storage is the histories of all key groups, and what they share.
type storage[V comparable] struct {
	merger[V]
	groups [exchange.Groups]*history[V]

	values   arena.Of[V]
	words    arena.Of[uint32]
	segments arena.Of[segment]
	cells    arena.Of[cell[V]]

	rest, merged []entry[V]
	zeros        []uint32

	// What warming loads read ends here, so that the compiler keeps them.
	touchedWord  uint32
	touchedValue V
}

func (m *storage[V]) open(v *timely.Vertex, is identity[V]) {
	m.is, m.values, m.words = is, arraysOf[V](v), arraysOf[uint32](v)
	m.segments, m.cells = arraysOf[segment](v), arraysOf[cell[V]](v)
}

// of returns a group's history.
func (m *storage[V]) of(group int) *history[V] {
	if m.groups[group] == nil {
		m.groups[group] = new(history[V])
	}
	return m.groups[group]
}

// gaps returns n zeros, valid until the next call.
func (m *storage[V]) gaps(n int) []uint32 {
	m.zeros = sized(m.zeros, n)
	clear(m.zeros)
	return m.zeros
}

// insert stores a batch, whose spans go with the workspace's keys.
func (m *storage[V]) insert(keys *keyList, b *batch[V]) {
	if h := m.of(exchange.Group(keys.hashes[0])); keys.bulk && 4*len(b.entries) > h.live {
		h.reserve(m, keys.ids, b)
	}
	for i, s := range b.spans {
		if s.from == s.to {
			continue
		}
		h, id := m.of(exchange.Group(keys.hashes[i])), keys.ids[i]
		if int(id) >= len(h.segments) {
			h.extend(m, int(id)+1)
		}
		if keys.novel {
			h.push(m, id, b.entries[s.from:s.to])
		} else {
			h.add(m, id, b.entries[s.from:s.to])
		}
	}
}

// warmCells loads into the cache what storing changes to a run of keys will read.
func (m *storage[V]) warmCells(hashes []uint64, ids []number) {
	var sum uint32
	ids = ids[:len(hashes)]
	for i, hash := range hashes {
		if h, id := m.groups[exchange.Group(hash)], int(ids[i]); h != nil && h.live > 0 && id < len(h.segments) {
			sum += h.segments[id].at
		}
	}
	for i, hash := range hashes {
		if h, id := m.groups[exchange.Group(hash)], int(ids[i]); h != nil && h.live > 0 && id < len(h.segments) {
			s := h.segments[id]
			if end := int(s.at + s.size&^loose); end < len(h.cells) {
				sum += h.cells[s.at].Mark + h.cells[end].Mark
			}
		}
	}
	m.touchedWord = sum
}

// warmStarts loads the bounds of some keys' parts of the run.
func (m *storage[V]) warmStarts(hashes []uint64, ids []number) {
	var sum uint32
	for i, hash := range hashes {
		if h, id := m.groups[exchange.Group(hash)], int(ids[i]); h != nil && id < len(h.starts) {
			sum += h.starts[id]
		}
	}
	m.touchedWord = sum
}

// warm loads what gathering the entries of a run of keys will read.
func (m *storage[V]) warm(hashes []uint64, ids []number) {
	m.warmStarts(hashes, ids)
	m.warmCells(hashes, ids)
	for i, hash := range hashes {
		if h, id := m.groups[exchange.Group(hash)], int(ids[i]); h != nil && id+1 < len(h.starts) {
			if from, to := h.starts[id], h.starts[id+1]; from < to {
				if m.touchedValue = h.values[from]; from+1 < to {
					m.touchedValue = h.values[to-1]
				}
			}
		}
	}
}

func (m *storage[V]) bytes() (n int) {
	for _, h := range m.groups {
		if h != nil {
			n += h.bytes()
		}
	}
	return n
}
