package track

import (
	"iter"
	"slices"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/internal/bitset"
	"github.com/gyre/gyre/progress"
)

// Tracker is one worker's view of all outstanding work. It passes on only
// changes of frontier, so its cost follows what moved and not the graph's size.
type Tracker struct {
	locations []location
	nodes     []node
	stale     []Location // whose frontier may be out of date
	changes   []change   // to stages in loops: a heap in causal order
	due       bitset.Set // stages outside loops whose counts have changed
	firstDue  int        // the least of those, or the number of stages
	moved     []int
	epochs    tally // how many locations have each oldest epoch
	scratch   Frontier
}

type location struct {
	counts
	paths []path
	stale bool
}

// node counts the least times that each direct predecessor could bring to a stage.
type node struct {
	counts
	paths []path
	loops [progress.MaxDepth]int32 // as Stage.Loops, then -1
	moved bool
}

type change struct {
	time  progress.Time
	stage int32
	delta int32
}

// NewTracker returns a tracker with nothing outstanding.
func NewTracker(stages []Stage) *Tracker {
	t := apart.New(Tracker{
		locations: apart.Make[location](2 * len(stages)), nodes: apart.Make[node](len(stages)),
		stale: apart.Make[Location](0), changes: apart.Make[change](0), moved: apart.Make[int](0), firstDue: len(stages),
	})
	kept, onward := contract(stages)
	for s, stage := range stages {
		n := &t.nodes[s]
		n.paths, n.loops = onward[s], [progress.MaxDepth]int32{-1, -1, -1, -1}
		for level, first := range stage.Loops {
			n.loops[level] = int32(first)
		}
		t.locations[Rights(s)].paths = onward[s]
		t.locations[Inbox(s)].paths = onward[s]
		if kept[s] {
			t.locations[Inbox(s)].paths = []path{{stage: int32(s)}}
		}
	}
	return t
}

// Update changes a count. Frontiers stay as they were until [Tracker.Propagate].
func (t *Tracker) Update(p Pointstamp, delta int64) {
	if l := &t.locations[p.Location]; l.add(p.Time, delta) && !l.stale {
		l.stale = true
		t.stale = append(t.stale, p.Location)
	}
}

// Propagate brings the frontiers up to date. It returns the stages whose
// frontier may have moved, valid until the next call.
func (t *Tracker) Propagate() []int {
	t.moved = t.moved[:0]
	for _, id := range t.stale {
		l := &t.locations[id]
		l.stale = false
		before := l.frontier.Epoch()
		t.refresh(&l.counts, l.paths)
		if after := l.frontier.Epoch(); after != before {
			t.countEpoch(after, 1)
			t.countEpoch(before, -1)
		}
	}
	t.stale = t.stale[:0]
	for len(t.changes) > 0 || t.firstDue < len(t.nodes) {
		stage, changed := t.firstDue, true
		if len(t.changes) > 0 && int(t.changes[0].stage) <= stage {
			stage, changed = t.applyFirst()
		} else {
			t.due.Remove(stage)
			if t.firstDue = t.due.Next(stage); t.firstDue < 0 {
				t.firstDue = len(t.nodes)
			}
		}
		if n := &t.nodes[stage]; changed && t.refresh(&n.counts, n.paths) && !n.moved {
			n.moved = true
			t.moved = append(t.moved, stage)
		}
	}
	for _, s := range t.moved {
		t.nodes[s].moved = false
	}
	return t.moved
}

// applyFirst counts the heap's first changes, and reports whether their stage's frontier may have moved.
func (t *Tracker) applyFirst() (stage int, changed bool) {
	c := t.pop()
	for len(t.changes) > 0 && t.changes[0].stage == c.stage && t.changes[0].time == c.time {
		c.delta += t.pop().delta
	}
	return int(c.stage), c.delta != 0 && t.nodes[c.stage].add(c.time, int64(c.delta))
}

func (t *Tracker) countEpoch(epoch uint64, delta int64) {
	if epoch != progress.Never {
		t.epochs.add(progress.Time{Epoch: epoch}, delta)
	}
}

// refresh recomputes a frontier, sends the difference along the paths, and
// reports whether there was any.
func (t *Tracker) refresh(c *counts, paths []path) (moved bool) {
	old, now := c.frontier, c.least(apart.Ready(t.scratch[:0]))
	c.frontier, t.scratch = now, old
	for len(old) > 0 || len(now) > 0 {
		switch {
		case len(now) == 0 || len(old) > 0 && before(old[0], now[0]):
			t.send(paths, old[0], -1)
			old, moved = old[1:], true
		case len(old) == 0 || old[0] != now[0]:
			t.send(paths, now[0], 1)
			now, moved = now[1:], true
		default:
			old, now = old[1:], now[1:]
		}
	}
	return moved
}

func (t *Tracker) send(paths []path, time progress.Time, delta int32) {
	for i := range paths {
		stage, arrival := paths[i].stage, paths[i].summary.Apply(time)
		switch n := &t.nodes[stage]; {
		case n.loops[0] >= 0:
			t.push(change{arrival, stage, delta})
		case n.add(arrival, int64(delta)):
			// Nothing leads back to a stage outside every loop, so it can take all its changes at once.
			t.due.Add(int(stage))
			t.firstDue = min(t.firstDue, int(stage))
		}
	}
}

// earlier orders changes so that each path leads to a later one: by outermost loop, by epoch, by
// the counters of the loops that both stages are in, then by stage. A retraction
// so goes round a cycle before the times that it alone supported can take over.
func (t *Tracker) earlier(a change, b *change) bool {
	if a.stage == b.stage {
		return before(a.time, b.time)
	}
	x, y := &t.nodes[a.stage].loops, &t.nodes[b.stage].loops
	if x[0] != y[0] {
		return x[0] < y[0]
	}
	if a.time.Epoch != b.time.Epoch {
		return a.time.Epoch < b.time.Epoch
	}
	for level := 0; level < progress.MaxDepth && x[level] >= 0 && x[level] == y[level]; level++ {
		if i, j := a.time.Counter(level), b.time.Counter(level); i != j {
			return i < j
		}
	}
	return a.stage < b.stage
}

func (t *Tracker) push(c change) {
	i := len(t.changes)
	for t.changes = append(t.changes, c); i > 0 && t.earlier(c, &t.changes[(i-1)/2]); i = (i - 1) / 2 {
		t.changes[(i-1)/2], t.changes[i] = c, t.changes[(i-1)/2]
	}
}

func (t *Tracker) pop() change {
	heap, last := t.changes, len(t.changes)-1
	first, moved, i := heap[0], heap[last], 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && t.earlier(heap[child+1], &heap[child]) {
			child++
		}
		if t.earlier(moved, &heap[child]) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i], t.changes = moved, heap[:last]
	return first
}

// Frontier returns the least times that may still arrive at a watched stage,
// valid until the next [Tracker.Propagate].
func (t *Tracker) Frontier(stage int) Frontier { return t.nodes[stage].frontier }

// Oldest returns the oldest epoch with work outstanding anywhere, or [progress.Never].
func (t *Tracker) Oldest() uint64 {
	if len(t.epochs.near) > 0 {
		return t.epochs.near[0].time.Epoch
	}
	return progress.Never
}

// Shadowed reports that work upstream is known to be able to result in p. A
// decrement of p can then move no frontier, and need not be shared yet.
func (t *Tracker) Shadowed(p Pointstamp) bool {
	n := &t.nodes[p.Location.Stage()]
	if !p.Location.IsInbox() {
		return n.frontier.Reaches(p.Time)
	}
	own := t.locations[p.Location].frontier
	for i := range n.byTime.near {
		if e := &n.byTime.near[i]; e.time.LessEqual(p.Time) && (e.count > 1 || !slices.Contains(own, e.time)) {
			return true
		}
	}
	return false
}

// Outstanding yields the least pointstamps of each location, with their counts.
func (t *Tracker) Outstanding() iter.Seq2[Pointstamp, int64] {
	return func(yield func(Pointstamp, int64) bool) {
		for id := range t.locations {
			l := &t.locations[id]
			for _, time := range l.frontier {
				if count := l.byTime.of(time); count != 0 && !yield(Pointstamp{Location(id), time}, count) {
					return
				}
			}
		}
	}
}
