package window

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// A journal saves keyed state as a log of changes for each key group, and starts
// the logs afresh once most of their records are out of date.
type journal[R any] struct {
	groups  [exchange.Groups][]R
	written [exchange.Groups]bool // the group has a log
	logged  int
	whole   bool
}

// begin starts a save of state that has this many records. It reports whether all
// of them must be added, rather than the changes.
func (j *journal[R]) begin(w scope.StateWriter, live int) (whole bool) {
	if j.whole = j.whole || w.Full() || j.logged > 2*live; j.whole {
		j.logged = 0
	}
	return j.whole
}

// forget makes the next save a whole one.
func (j *journal[R]) forget() { j.whole = true }

func (j *journal[R]) add(hash uint64, record R) {
	j.groups[hash>>56] = append(j.groups[hash>>56], record)
}

func (j *journal[R]) commit(w scope.StateWriter) error {
	codec := exchange.CodecFor[R]()
	for group, records := range j.groups {
		if len(records) == 0 {
			if j.whole && j.written[group] {
				j.written[group] = false
				w.Replace(group, nil)
			}
			continue
		}
		chunk, err := codec.Append(nil, records)
		if err != nil {
			return err
		}
		if j.whole {
			w.Replace(group, chunk)
		} else {
			w.Append(group, chunk)
		}
		j.logged += len(records)
		j.groups[group], j.written[group] = nil, true
		if len(records) <= keptRecords {
			clear(records)
			j.groups[group] = records[:0]
		}
	}
	j.whole = false
	return nil
}

// keptRecords bounds the buffer that a group keeps between saves.
const keptRecords = 1024

func (j *journal[R]) load(group int, chunk []byte) ([]R, error) {
	records, _, err := exchange.CodecFor[R]().Decode(nil, chunk)
	j.logged += len(records)
	j.written[group] = true
	return records, err
}
