package worker

import "time"

// EpochStats describes epochs as this process sees them, across restarts. An epoch
// ends when the last of the process's inputs and sources has passed it, and its
// latency is the time from then until it is complete everywhere and the process's
// first worker, which delivers results, has acted on that.
//
// Of epochs that end less than 100 µs apart only a sample is timed, in which each
// also counts for those that were passed over.
type EpochStats struct {
	// Gaps is the seconds from the end of one epoch to the end of the next.
	Gaps Moments
	// Spans is the seconds from the first record that an input was given in an epoch
	// to the epoch's end.
	Spans Moments
	// Sizes is the records that this process put into each epoch.
	Sizes Moments
	// Latency is the seconds that each complete epoch took.
	Latency Moments
	// Waiting is how long ago the oldest incomplete epoch ended, or 0 if it has not.
	Waiting time.Duration
	// Histogram has rising latencies, four to each doubling from 320 ns.
	Histogram []Bucket
}

// A Bucket is a latency, with the number of epochs that took less.
type Bucket struct {
	Below  time.Duration
	Epochs uint64
}

// Moments sums up some values.
type Moments struct{ Count, Sum, Squares float64 }

// Mean returns the mean of the values, or 0 if there are none.
func (m Moments) Mean() float64 { return m.Sum / max(m.Count, 1) }

// Variance returns the variance of the values, or 0 if there are none.
func (m Moments) Variance() float64 { return max(0, m.Squares/max(m.Count, 1)-m.Mean()*m.Mean()) }

func (m *Moments) subtract(earlier Moments) {
	reduce(&m.Count, earlier.Count)
	reduce(&m.Sum, earlier.Sum)
	reduce(&m.Squares, earlier.Squares)
}

func (e EpochStats) since(earlier EpochStats) EpochStats {
	e.Gaps.subtract(earlier.Gaps)
	e.Spans.subtract(earlier.Spans)
	e.Sizes.subtract(earlier.Sizes)
	e.Latency.subtract(earlier.Latency)
	e.Histogram = subtract(e.Histogram, earlier.Histogram, func(a *Bucket, b Bucket) { reduce(&a.Epochs, b.Epochs) })
	return e
}

// Quantile returns the latency that a fraction q of the epochs stayed within, or 0
// if there are none. It is within 25% of the true value.
func (e EpochStats) Quantile(q float64) time.Duration {
	rank := min(max(q, 0), 1) * e.Latency.Count
	var lower Bucket
	for _, b := range e.Histogram {
		if b.Epochs > 0 && float64(b.Epochs) >= rank {
			return lower.Below + time.Duration(float64(b.Below-lower.Below)*(rank-float64(lower.Epochs))/float64(b.Epochs-lower.Epochs))
		}
		lower = b
	}
	return 0
}
