package collection

import "github.com/gyre/gyre/scope"

// changeLog saves one part of some state as a list of records that is replayed in
// order: first the whole state, then what has changed, until that outgrows the state.
type changeLog[T any] struct {
	current  bool // the saved chunks and pending together give the state
	pending  []T
	appended int
	chunks   int
}

// add notes changes to a state that now has this many records.
func (l *changeLog[T]) add(size int, changes ...T) {
	if l.current && l.appended+len(l.pending)+len(changes) <= size/2 && l.chunks < maxChunks {
		l.pending = append(l.pending, changes...)
	} else if l.current {
		*l = changeLog[T]{}
	}
}

func (l *changeLog[T]) save(to scope.StateWriter, part int, whole func() []T) error {
	var c chunkWriter
	if !l.current || to.Full() {
		write(&c, whole())
		to.Replace(part, c.bytes)
		*l = changeLog[T]{current: true}
	} else if len(l.pending) > 0 {
		write(&c, l.pending)
		to.Append(part, c.bytes)
		*l = changeLog[T]{current: true, appended: l.appended + len(l.pending), chunks: l.chunks + 1}
	}
	return c.err
}

func (l *changeLog[T]) load(chunk []byte) ([]T, error) {
	c := chunkReader{bytes: chunk}
	records := read[T](&c)
	if l.current {
		l.appended, l.chunks = l.appended+len(records), l.chunks+1
	}
	l.current = true
	return records, c.err
}
