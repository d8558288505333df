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
	Sizes   Moments // records in complete epochs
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
			c.timed.At(i).at = now
			c.timed.At(i).records += records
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
	if epoch >= c.reached && c.timed.Len() < maxTimed {
		c.timed.Push(c.last)
		c.due.Store(c.timed.At(0).epoch + 1)
	}
}

// Reached notes that all epochs before oldest are complete.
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
		c.totals.Sizes.add(e.records, e.weight)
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
