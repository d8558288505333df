package vertex

import (
	"math"
	"math/bits"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/ring"
)

const (
	// An EpochClock times every epoch while they end at least timedGap apart, and
	// otherwise as few as one in maxStride.
	timedGap  = 100 * time.Microsecond
	maxStride = 256
	// maxTimed bounds the ended epochs that are being timed.
	maxTimed = 1 << 14

	// LatencyBuckets is the number of buckets of latency, four to each doubling.
	LatencyBuckets = 4 * 40
)

// origin lets one reading of the monotonic clock stand for a time.
var origin = time.Now()

// EpochClock times epochs from the end of their input in this process to their
// completion. The zero value is ready, and it is safe for concurrent use.
type EpochClock struct {
	_    [64]byte
	mask atomic.Uint64 // epochs with none of these bits are timed
	due  atomic.Uint64 // one more than the oldest timed epoch, or 0
	_    [64]byte

	mu      sync.Mutex
	timed   ring.Ring[endedEpoch]
	last    endedEpoch // the newest that was timed
	reached uint64
	begun   endedEpoch // the newest whose first record was timed
	totals  EpochTotals
}

type endedEpoch struct {
	epoch, weight uint64
	records       float64
	at            time.Duration
}

// Moments is the weighted count, sum and sum of squares of some values.
type Moments struct{ Count, Sum, Squares float64 }

func (m *Moments) add(value float64, weight uint64) {
	w := float64(weight)
	m.Count, m.Sum, m.Squares = m.Count+w, m.Sum+w*value, m.Squares+w*value*value
}

// EpochTotals is what an EpochClock has seen. A timed epoch also counts for those
// that were passed over.
type EpochTotals struct {
	Gaps    Moments // seconds between the ends of epochs
	Spans   Moments // seconds from an epoch's first record to its end
	Sizes   Moments // records
	Latency Moments // seconds
	Buckets [LatencyBuckets]uint64
	// Waiting is how long ago the oldest incomplete epoch ended, or 0.
	Waiting time.Duration
}

// BucketBound returns the latency that those in a bucket are below.
func BucketBound(bucket int) time.Duration { return time.Duration(5+bucket%4) << (bucket/4 + 6) }

func bucketOf(latency time.Duration) int {
	n := uint64(min(max(latency, 256), BucketBound(LatencyBuckets-1)-1))
	doublings := bits.Len64(n) - 9
	return 4*doublings + int(n>>(doublings+6)&3)
}

// Begun notes that an input has been given the first record of an epoch.
func (c *EpochClock) Begun(epoch uint64) {
	if epoch&c.mask.Load() == 0 {
		c.mu.Lock()
		c.begun = endedEpoch{epoch: epoch, weight: 1, at: time.Since(origin)}
		c.mu.Unlock()
	}
}

// Ended notes that an input or source has sent the last of its records in an epoch.
// It must be called before the workers can find that out.
func (c *EpochClock) Ended(epoch, records uint64) {
	if epoch&c.mask.Load() == 0 {
		c.start(epoch, float64(records))
	}
}

func (c *EpochClock) start(epoch uint64, records float64) {
	now := time.Since(origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last.weight > 0 && epoch <= c.last.epoch {
		i := sort.Search(c.timed.Len(), func(i int) bool { return c.timed.At(i).epoch >= epoch })
		if i < c.timed.Len() && c.timed.At(i).epoch == epoch {
			e, sizes := c.timed.At(i), &c.totals.Sizes
			sizes.Sum += float64(e.weight) * records
			sizes.Squares += float64(e.weight) * records * (2*e.records + records)
			e.at, e.records = now, e.records+records
		}
		return
	}
	weight := uint64(1)
	if c.last.weight > 0 {
		weight = min(epoch-c.last.epoch, maxStride)
		gap, mask := now-c.last.at, c.mask.Load()
		c.totals.Gaps.add(gap.Seconds()/float64(weight), weight)
		if gap < timedGap {
			c.mask.Store((mask<<1 | 1) % maxStride)
		} else if mask > 0 && gap > 4*timedGap {
			c.mask.Store(mask >> bits.Len64(uint64(gap/(4*timedGap))))
		}
	}
	c.last = endedEpoch{epoch, weight, records, now}
	c.totals.Sizes.add(records, weight)
	if c.begun.weight > 0 && c.begun.epoch == epoch {
		c.totals.Spans.add((now - c.begun.at).Seconds(), weight)
	}
	if epoch >= c.reached && c.timed.Len() < maxTimed {
		c.timed.Push(c.last)
		c.due.Store(c.timed.At(0).epoch + 1)
	}
}

// Reached notes that all epochs before oldest are complete. The clock may be nil.
func (c *EpochClock) Reached(oldest uint64) {
	if c != nil && c.due.Load()-1 < oldest {
		c.stop(oldest)
	}
}

func (c *EpochClock) stop(oldest uint64) {
	now := time.Since(origin)
	c.mu.Lock()
	defer c.mu.Unlock()
	if oldest != math.MaxUint64 {
		c.reached = max(c.reached, oldest)
	}
	for c.timed.Len() > 0 && c.timed.At(0).epoch < oldest {
		e := c.timed.Pop()
		latency := max(now-e.at, 0)
		c.totals.Latency.add(latency.Seconds(), e.weight)
		c.totals.Buckets[bucketOf(latency)] += e.weight
	}
	if c.timed.Len() == 0 {
		c.due.Store(0)
	} else {
		c.due.Store(c.timed.At(0).epoch + 1)
	}
}

// Totals returns what the clock has seen so far.
func (c *EpochClock) Totals() EpochTotals {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A burst of epochs must not hide the slow ones that follow it.
	c.mask.Store(0)
	totals := c.totals
	if c.timed.Len() > 0 {
		totals.Waiting = time.Since(origin) - c.timed.At(0).at
	}
	return totals
}
