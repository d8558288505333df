package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// winner is a key's least value and the key that it came from: itself, for a seed. A
// winner gives way only to a lesser value, so these links never form a cycle.
type winner[K, V any] struct {
	Value V
	From  K
}

// winners is the state of a propagation on one worker.
type winners[K, V comparable] struct {
	keys  identity[K]
	table exchange.Table[K, winner[K, V]]
	owned int                                            // key groups
	logs  *[exchange.Groups]changeLog[savedWinner[K, V]] // nil until there is a checkpoint
	owns  func(group int) bool
}

type savedWinner[K, V any] struct {
	Key    K
	Winner winner[K, V]
	Lost   bool
}

func (w *winners[K, V]) log(hash uint64, change savedWinner[K, V]) {
	if w.logs != nil {
		w.logs[hash>>56].add(w.table.Len()/w.owned, change)
	}
}

func (w *winners[K, V]) startLogs() {
	if w.logs == nil {
		w.logs = new([exchange.Groups]changeLog[savedWinner[K, V]])
		for group := range exchange.Groups {
			if w.owns(group) {
				w.owned++
			}
		}
	}
}

// Save implements scope.State.
func (w *winners[K, V]) Save(to scope.StateWriter) error {
	w.startLogs()
	var whole *[exchange.Groups][]savedWinner[K, V]
	for group := range exchange.Groups {
		if !w.owns(group) {
			continue
		}
		err := w.logs[group].save(to, group, func() []savedWinner[K, V] {
			if whole == nil {
				whole = new([exchange.Groups][]savedWinner[K, V])
				for k, won := range w.table.All() {
					if g := w.keys.Hash(k) >> 56; w.logs[g].needsWhole(to) {
						whole[g] = append(whole[g], savedWinner[K, V]{Key: k, Winner: *won})
					}
				}
			}
			return whole[group]
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Load implements scope.State.
func (w *winners[K, V]) Load(group int, chunk []byte) error {
	w.startLogs()
	saved, err := w.logs[group].load(chunk)
	if w.table.Len() == 0 {
		w.table.Reserve(len(saved) * w.owned)
	}
	for _, s := range saved {
		if hash := w.keys.Hash(s.Key); s.Lost {
			w.table.Delete(hash, s.Key)
		} else {
			won, _ := w.table.Put(hash, s.Key)
			*won = s.Winner
		}
	}
	return err
}
