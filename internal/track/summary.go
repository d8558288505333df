package track

import (
	"math"

	"github.com/gyre/gyre/progress"
)

// Summary is what a path does to a time: it keeps the outer counters, may
// advance the last of those, and appends fresh ones. The zero Summary changes
// nothing.
type Summary struct {
	dropHi, dropLo uint64
	addHi, addLo   uint64
}

// Ingress returns the summary of entering a loop whose times have this depth.
func Ingress(depth int) Summary {
	// An absent counter is stored as 0 and a fresh one as 1.
	return Feedback(depth)
}

// Feedback returns the summary of going once round a loop of this depth.
func Feedback(depth int) (s Summary) {
	s.addHi, s.addLo = place(depth-1, 1)
	return s
}

// Egress returns the summary of leaving a loop of this depth.
func Egress(depth int) (s Summary) {
	s.dropHi, s.dropLo = place(depth-1, math.MaxUint32)
	return s
}

// Apply returns the time at which work that starts at t ends the path.
func (s Summary) Apply(t progress.Time) progress.Time {
	w := wordsOf(&t)
	w.hi, w.lo = w.hi&^s.dropHi+s.addHi, w.lo&^s.dropLo+s.addLo
	return t
}

// Then returns the summary of s followed by next.
func (s Summary) Then(next Summary) Summary {
	return Summary{
		s.dropHi | next.dropHi, s.dropLo | next.dropLo,
		s.addHi&^next.dropHi + next.addHi, s.addLo&^next.dropLo + next.addLo,
	}
}

// covers reports that s never gives a later time than other does.
func (s Summary) covers(other Summary) bool {
	return s.dropHi == other.dropHi && s.dropLo == other.dropLo &&
		(s.addHi < other.addHi || s.addHi == other.addHi && s.addLo <= other.addLo)
}
