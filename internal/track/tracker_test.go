package track_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/internal/timetest"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

// model is a random graph of nested loops, with what each stage does to a plain time.
type model struct {
	random  *rand.Rand
	stages  []track.Stage
	changes []func(plain) plain
}

func (m *model) add(loops []int, summary track.Summary, change func(plain) plain, from ...int) int {
	for _, source := range from {
		m.stages[source].Next = append(m.stages[source].Next, len(m.stages))
	}
	m.stages = append(m.stages, track.Stage{Loops: loops, Summary: summary, Watched: m.random.IntN(3) == 0})
	m.changes = append(m.changes, change)
	return len(m.stages) - 1
}

func (m *model) oneOf(stages []int) int { return stages[m.random.IntN(len(stages))] }

func unchanged(p plain) plain { return p }

// fill adds stages and loops that read the sources, and returns all that can be read.
func (m *model) fill(loops, sources []int) []int {
	for range 1 + m.random.IntN(5) {
		if len(loops) < progress.MaxDepth && len(m.stages) < 30 && m.random.IntN(3) == 0 {
			sources = append(sources, m.loop(loops, sources)...)
		} else {
			sources = append(sources, m.add(loops, track.Summary{}, unchanged, m.oneOf(sources), m.oneOf(sources)))
		}
	}
	return sources
}

func (m *model) loop(outer, sources []int) (egresses []int) {
	depth := len(outer) + 1
	var inside []int
	for range 1 + m.random.IntN(2) {
		inside = append(inside, m.add(outer, track.Ingress(depth), func(p plain) plain { return append(p, 0) }, m.oneOf(sources)))
	}
	first := len(m.stages)
	loops := append(slices.Clone(outer), first)
	inside = m.fill(loops, inside)
	for range m.random.IntN(4) {
		feedback := m.add(loops, track.Feedback(depth), func(p plain) plain { p[depth]++; return p }, m.oneOf(inside))
		if to := first + m.random.IntN(feedback+1-first); len(m.stages[to].Loops) == depth {
			m.stages[feedback].Next = append(m.stages[feedback].Next, to)
		}
		inside = append(inside, feedback)
	}
	for range 1 + m.random.IntN(2) {
		egresses = append(egresses, m.add(loops, track.Egress(depth), func(p plain) plain { return p[:depth] }, m.oneOf(inside)))
	}
	return egresses
}

type outstanding struct {
	at    track.Location
	time  plain
	count int64
}

// arrivals follows every path from the work, and returns times that reach each stage,
// the least among them.
func (m *model) arrivals(work []outstanding) [][]plain {
	reached := make([][]plain, len(m.stages))
	var arrive func(int, plain)
	leave := func(stage int, t plain) {
		for _, next := range m.stages[stage].Next {
			arrive(next, m.changes[stage](slices.Clone(t)))
		}
	}
	arrive = func(stage int, t plain) {
		if !slices.ContainsFunc(reached[stage], func(u plain) bool { return u.LessEqual(t) }) {
			reached[stage] = append(reached[stage], t)
			leave(stage, t)
		}
	}
	for _, w := range work {
		if w.count > 0 && w.at.IsInbox() {
			arrive(w.at.Stage(), w.time)
		} else if w.count > 0 {
			leave(w.at.Stage(), w.time)
		}
	}
	return reached
}

func TestTrackerAgreesWithASearchOfAllPaths(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 4))
		m := &model{random: r}
		m.fill(nil, []int{m.add(nil, track.Summary{}, unchanged)})
		tracker, before := track.NewTracker(m.stages), make([]track.Frontier, len(m.stages))
		var work []outstanding
		update := func(at track.Location, time plain, delta int64) {
			tracker.Update(track.Pointstamp{Location: at, Time: time.Time()}, delta)
			i := slices.IndexFunc(work, func(w outstanding) bool { return w.at == at && slices.Equal(w.time, time) })
			if i < 0 {
				work = append(work, outstanding{at, time, delta})
			} else if work[i].count += delta; work[i].count == 0 {
				work = slices.Delete(work, i, i+1)
			}
		}
		for step := 0; step < 30 || len(work) > 0; step++ {
			// Now and then, more times in one place than a tally keeps near.
			additions, span := r.IntN(3), 4
			if seed%10 == 0 && step == 5 {
				additions, span = 200, 100
			}
			at := track.Location(r.IntN(2 * len(m.stages)))
			for range additions * min(1, max(0, 30-step)) {
				update(at, timetest.Random(r, len(m.stages[at.Stage()].Loops), span), []int64{-1, 1, 2}[r.IntN(3)])
			}
			for range min(len(work), r.IntN(3)) {
				w := work[r.IntN(len(work))]
				update(w.at, w.time, -w.count)
			}
			moved, oldest := tracker.Propagate(), uint64(progress.Never)
			for stage, times := range m.arrivals(work) {
				want := antichain(times)
				if m.stages[stage].Watched && !slices.Equal(tracker.Frontier(stage), want) {
					t.Fatalf("seed %d, step %d: stage %d has %v, want %v", seed, step, stage, tracker.Frontier(stage), want)
				}
				if m.stages[stage].Watched && !slices.Equal(want, before[stage]) && !slices.Contains(moved, stage) {
					t.Fatalf("seed %d, step %d: stage %d moved unreported", seed, step, stage)
				}
				before[stage] = want
			}
			for _, w := range work {
				if w.count > 0 {
					oldest = min(oldest, uint64(w.time[0]))
				}
			}
			if tracker.Oldest() != oldest {
				t.Fatalf("seed %d, step %d: the oldest epoch is %d, want %d", seed, step, tracker.Oldest(), oldest)
			}
		}
	}
}
