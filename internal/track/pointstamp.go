package track

import (
	"cmp"
	"slices"

	"github.com/gyre/gyre/internal/apart"
	"github.com/gyre/gyre/progress"
)

// Location is a place in the logical graph where work can be outstanding.
type Location int32

// Inbox returns the location of records on their way to a stage.
func Inbox(stage int) Location { return Location(2 * stage) }

// Rights returns the location of a stage's rights to send: its pending
// notifications and holds.
func Rights(stage int) Location { return Location(2*stage + 1) }

// Stage returns the stage that l belongs to.
func (l Location) Stage() int { return int(l / 2) }

// IsInbox reports whether l counts records rather than rights.
func (l Location) IsInbox() bool { return l%2 == 0 }

// Pointstamp is a time at a location.
type Pointstamp struct {
	Location Location
	Time     progress.Time
}

// Update changes the count of a pointstamp.
type Update struct {
	Pointstamp
	Delta int64
}

// Batch accumulates updates, so that those which cancel are never shared. The
// zero value is empty.
type Batch struct {
	updates []Update
	merged  int // its length when last fully merged
}

// nearby is how far back Add looks for the same pointstamp.
const nearby = 8

// Add changes the count of p.
func (b *Batch) Add(p Pointstamp, delta int64) {
	last := len(b.updates) - 1
	for i := last; i >= 0 && i > last-nearby; i-- {
		if u := &b.updates[i]; u.Location == p.Location && u.Time == p.Time {
			if u.Delta += delta; u.Delta == 0 {
				*u = b.updates[last]
				b.updates = b.updates[:last]
			}
			return
		}
	}
	// An Update that was built first and then copied would stall on its own stores.
	b.updates = append(apart.Ready(b.updates), Update{})
	u := &b.updates[last+1]
	u.Location, u.Time, u.Delta = p.Location, p.Time, delta
}

// Empty reports whether the batch is known to hold nothing.
func (b *Batch) Empty() bool { return len(b.updates) == 0 }

// Updates returns the updates, valid until the batch next changes. A pointstamp
// may appear twice, since a full merge waits until it can repay its cost.
func (b *Batch) Updates() []Update {
	if len(b.updates) < 2*b.merged+4*nearby {
		return b.updates
	}
	slices.SortFunc(b.updates, func(x, y Update) int {
		return cmp.Or(cmp.Compare(x.Location, y.Location), x.Time.Compare(y.Time))
	})
	net := b.updates[:0]
	for _, u := range b.updates {
		if last := len(net) - 1; last < 0 || net[last].Pointstamp != u.Pointstamp {
			net = append(net, u)
		} else if net[last].Delta += u.Delta; net[last].Delta == 0 {
			net = net[:last]
		}
	}
	b.updates, b.merged = net, len(net)
	return net
}

// Clear empties the batch and keeps its memory.
func (b *Batch) Clear() { b.updates, b.merged = b.updates[:0], 0 }
