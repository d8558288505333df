package mail

import "sync/atomic"

// Depth is how soundly a Bell's owner sleeps.
type Depth = int32

// The depths.
const (
	Awake Depth = iota
	Light       // Tap and Ring wake it
	Deep        // only Ring does
)

// Bell lets one goroutine sleep until others have news. Ringing it while the
// owner is awake costs one load of a line that rarely changes.
type Bell struct {
	_     pad
	depth atomic.Int32
	wake  chan struct{}
	_     pad
}

// NewBell returns a bell whose owner is awake.
func NewBell() *Bell { return &Bell{wake: make(chan struct{}, 1)} }

// Doze reports whether the owner must now receive from Rung: it need not if news
// finds something to do already. Others publish their news atomically, then ring.
func (b *Bell) Doze(depth Depth, news func() bool) bool {
	b.depth.Store(depth)
	return !news() || !b.depth.CompareAndSwap(depth, Awake)
}

// Rung delivers one value each time that the owner is woken.
func (b *Bell) Rung() <-chan struct{} { return b.wake }

// Ring wakes the owner, and reports whether it was asleep.
func (b *Bell) Ring() bool { return b.depth.Load() != Awake && b.rouse(Deep) }

// Tap wakes an owner that sleeps lightly, and reports whether it did.
func (b *Bell) Tap() bool { return b.depth.Load() == Light && b.rouse(Light) }

func (b *Bell) rouse(deepest Depth) bool {
	for {
		depth := b.depth.Load()
		if depth == Awake || depth > deepest {
			return false
		}
		if b.depth.CompareAndSwap(depth, Awake) {
			b.wake <- struct{}{}
			return true
		}
	}
}
