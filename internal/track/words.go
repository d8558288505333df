package track

import (
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/progress"
)

// words is a time as it lies in memory. After the epoch come four 32-bit fields,
// outermost first, each a loop counter plus one or 0 if absent.
type words struct{ _, hi, lo uint64 }

func wordsOf(t *progress.Time) *words { return shape.View[words](t) }

// before is the order of [progress.Time.Compare].
func before(t, u progress.Time) bool {
	return t.Epoch < u.Epoch || t.Epoch == u.Epoch && !u.LessEqual(t)
}

// startsEpoch reports whether every counter is 0, so that t precedes every
// time of its depth in this epoch and later ones.
func startsEpoch(t *progress.Time) bool {
	const ones = 1<<32 | 1
	w := wordsOf(t)
	return (w.hi|w.lo)&^ones == 0
}

// place returns the words that hold value in one level's field.
func place(level int, value uint64) (hi, lo uint64) {
	var fields [progress.MaxDepth]uint64
	fields[level] = value
	return fields[0]<<32 | fields[1], fields[2]<<32 | fields[3]
}
