package engine

import (
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/track"
	api "github.com/gyre/gyre/worker"
)

// TamperWithProgress lets change rewrite the progress batches that lead a link,
// before each delivery. It must leave at least one.
func TamperWithProgress(s *api.Simulation, change func([][]track.Update) [][]track.Update) {
	simulationOf(s).tamper = func(l *link) {
		var batches [][]track.Update
		for l.lane == mesh.Progress && l.frames.Len() > 0 && len(batches) < 8 && (*l.frames.At(0))[0] == byte(progressLetter) {
			updates, err := track.ReadUpdates(nil, l.frames.Pop()[1:])
			if err != nil {
				panic(err)
			}
			batches = append(batches, updates)
		}
		if len(batches) == 0 {
			return
		}
		behind := l.frames.Len()
		for _, updates := range change(batches) {
			l.frames.Push(track.AppendUpdates([]byte{byte(progressLetter)}, updates))
		}
		for range behind {
			l.frames.Push(l.frames.Pop())
		}
	}
}

// ProgressSent returns the frames and bytes of progress that the newest attempt has sent.
func (j *Job) ProgressSent() (frames, bytes uint64) { return j.current.Load().progressSent() }
