package window

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// A journal saves keyed state as a log of changes for each key group, and starts
// the logs afresh once most of their records are out of date.
type journal[R any] struct {
	groups [exchange.Groups][]R
	parts  [exchange.Groups]scope.Journal
	logged int
	whole  bool
}

// begin starts a save of state that has this many records. It reports whether all
// of them must be added, rather than the changes.
func (j *journal[R]) begin(w scope.StateWriter, live int) (whole bool) {
	j.whole = j.whole || w.Full() || j.logged > 2*live
	for group := range j.parts { // one that has no log yet starts it with its changes
		j.whole = j.whole || j.parts[group].Current() && j.parts[group].Whole(w)
	}
	if j.whole {
		j.logged = 0
		clear(j.parts[:])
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
			if j.whole {
				w.Replace(group, nil)
			}
			continue
		}
		chunk, err := codec.Append(nil, records)
		if err != nil {
			return err
		}
		j.parts[group].Write(w, group, chunk)
		j.logged += len(records)
		j.groups[group] = nil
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
	j.parts[group].Loaded(len(records))
	return records, err
}
