package track

import "github.com/gyre/gyre/progress"

// Frontier is an antichain: the least times that may still occur, in order of
// epoch. An empty frontier means that nothing more will.
type Frontier []progress.Time

// Reaches reports whether t may still occur.
func (f Frontier) Reaches(t progress.Time) bool {
	for _, least := range f {
		if least.LessEqual(t) {
			return true
		}
	}
	return false
}

// Epoch returns the oldest epoch that may still occur, or [progress.Never].
func (f Frontier) Epoch() uint64 {
	if len(f) == 0 {
		return progress.Never
	}
	return f[0].Epoch
}

// FirstComplete returns the map's earliest time that is complete under the frontier,
// and its value or nil.
func FirstComplete[V any](m *progress.TimeMap[V], f Frontier) (progress.Time, *V) {
	t, value := m.First()
	for value != nil && f.Reaches(t) {
		// The rest of this epoch is behind t, but a later epoch may be at an
		// earlier iteration than the frontier.
		if last := &f[len(f)-1]; startsEpoch(last) && last.Epoch <= t.Epoch+1 {
			return progress.Time{}, nil
		}
		t, value = m.Seek(progress.Time{Epoch: t.Epoch + 1})
	}
	return t, value
}
