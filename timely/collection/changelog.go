package collection

import (
	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
)

// changeLog saves one part of some state as a list of records that is replayed in
// order: first the whole state, then what has changed, until that outgrows the state.
type changeLog[T any] struct {
	scope.Journal
	pending []T
}

// logOf returns a group's log, making all of them on first use.
func logOf[T any](logs **[exchange.Groups]changeLog[T], group int) *changeLog[T] {
	if *logs == nil {
		*logs = new([exchange.Groups]changeLog[T])
	}
	return &(*logs)[group]
}

// add notes changes to a state that now has this many records.
func (l *changeLog[T]) add(size int, changes ...T) {
	if l.Note(len(changes), size/2) {
		l.pending = append(l.pending, changes...)
	} else {
		l.pending = nil
	}
}

func (l *changeLog[T]) save(to scope.StateWriter, part int, whole func() []T) error {
	var c chunkWriter
	if l.Whole(to) {
		write(&c, whole())
	} else if len(l.pending) > 0 {
		write(&c, l.pending)
	}
	l.Write(to, part, c.bytes)
	l.pending = nil
	return c.err
}

func (l *changeLog[T]) load(chunk []byte) ([]T, error) {
	c := chunkReader{bytes: chunk}
	records := read[T](&c)
	l.Loaded(len(records))
	return records, c.err
}
