package collection

import (
	"math"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// winner is a key's least value and the key that it came from: itself, for a seed. A
// winner gives way only to a lesser value, so these links never form a cycle.
type winner[K, V any] struct {
	Value V
	From  K
	Depth uint32 // of the links when it won: 1 for a seed, and 0 if there is no value
}

func (w *winner[K, V]) live() bool { return w.Depth > 0 }

// below returns the depth of a key that takes its value from this one.
func (w *winner[K, V]) below() uint32 { return min(w.Depth, math.MaxUint32-1) + 1 }

// winners is the state of a propagation on one worker.
type winners[K, V comparable] struct {
	dictionary[K, winner[K, V]]
	live   int
	liveIn [exchange.Groups]int
	logs   *[exchange.Groups]changeLog[item[K, winner[K, V]]] // nil until a checkpoint has them
}

// at returns the winner of a key that has this number, or nil. It is valid until the next change.
func (w *winners[K, V]) at(hash uint64, id number) *winner[K, V] {
	if items := w.items[exchange.Group(hash)]; int(id) < len(items) && items[id].Payload.live() {
		return &items[id].Payload
	}
	return nil
}

func (w *winners[K, V]) set(group int, it *item[K, winner[K, V]], won winner[K, V]) {
	switch was := it.Payload.live(); {
	case won.live() && !was:
		w.liveIn[group]++
		w.live++
	case was && !won.live():
		w.liveIn[group]--
		w.live--
	}
	if it.Payload = won; w.logs != nil {
		w.logs[group].add(w.liveIn[group], *it)
	}
}

// tidy forgets a group's keys that have no winner, once they are most. Key numbers do not survive it.
func (w *winners[K, V]) tidy(group int) {
	if items := w.items[group]; len(items) > 4*w.liveIn[group]+16 {
		w.shrink(group, len(appendLive(items[:0], items)))
	}
}

func appendLive[K, V any](dst, items []item[K, winner[K, V]]) []item[K, winner[K, V]] {
	for _, it := range items {
		if it.Payload.live() {
			dst = append(dst, it)
		}
	}
	return dst
}

// Save implements scope.State.
func (w *winners[K, V]) Save(to scope.StateWriter) error {
	for group, items := range w.items {
		if w.slots[group] == nil {
			continue
		}
		err := logOf(&w.logs, group).save(to, group, func() []item[K, winner[K, V]] {
			if len(items) == w.liveIn[group] {
				return items
			}
			return appendLive(make([]item[K, winner[K, V]], 0, w.liveIn[group]), items)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Load implements scope.State.
func (w *winners[K, V]) Load(group int, chunk []byte) error {
	saved, err := logOf(&w.logs, group).load(chunk)
	if w.slots[group] == nil {
		w.items[group], w.liveIn[group], w.live = saved, len(saved), w.live+len(saved)
		w.reindex(group, len(saved))
		return err
	}
	logs := w.logs
	w.logs = nil
	for _, s := range saved {
		id := w.intern(w.Hash(s.Key), s.Key)
		w.set(group, &w.items[group][id], s.Payload)
	}
	w.logs = logs
	return err
}
