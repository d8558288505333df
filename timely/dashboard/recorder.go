package dashboard

import (
	"slices"
	"sync"
	"time"

	"github.com/gyre/gyre/timely"
)

const (
	// freshFor is how long statistics serve all who ask, however many.
	freshFor = 400 * time.Millisecond
	// smoothing is how far back the rates on the graph reach.
	smoothing = 2 * time.Second
	// maxPoints bounds the plots, to five minutes of one viewer's polls.
	maxPoints = 300
)

// recorder keeps the statistics of recent requests.
type recorder struct {
	computation Computation

	mu       sync.Mutex
	gathered time.Time
	recent   []timely.Stats
	newest   recording
}

// recording is what is known at one moment.
type recording struct {
	total, lately timely.Stats
	points        []point
	// openSince is when the oldest epoch was first seen to be that.
	openSince time.Time
}

// point is one interval on the plots. Latencies are null where no epoch completed.
type point struct {
	Time      int64    `json:"time"` // Unix milliseconds
	Input     float64  `json:"input"`
	Processed float64  `json:"processed"`
	Median    *float64 `json:"median"`
	Tail      *float64 `json:"tail"`
	Memory    uint64   `json:"memory"`
	State     int      `json:"state"`
}

func (r *recorder) record() recording {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.gathered) < freshFor {
		return r.newest
	}
	s, before := r.computation.Stats(), r.newest
	r.gathered = time.Now()
	for len(r.recent) > 1 && s.Taken.Sub(r.recent[1].Taken) >= smoothing {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.newest.total, r.newest.lately = s, s
	if len(r.recent) > 0 {
		r.newest.lately = s.Since(r.recent[0])
	}
	r.recent = append(r.recent, s)
	if before.openSince.IsZero() || s.Oldest != before.total.Oldest {
		r.newest.openSince = s.Taken
	}
	if !before.total.Ended {
		// Requests under way still read the old points.
		kept := before.points[max(0, len(before.points)-maxPoints+1):]
		r.newest.points = append(slices.Clone(kept), newPoint(s.Since(before.total)))
	}
	return r.newest
}

func newPoint(s timely.Stats) point {
	p := point{Time: s.Taken.UnixMilli()}
	for _, stage := range s.Stages {
		p.State += stage.StateBytes
		p.Processed += perSecond(s, stage.RecordsIn)
	}
	fed := make([]bool, len(s.Stages))
	for _, c := range s.Connectors {
		fed[c.To] = true
	}
	for i, stage := range s.Stages {
		if !fed[i] {
			p.Input += perSecond(s, stage.RecordsOut)
		}
	}
	for _, process := range s.Processes {
		p.Memory += process.MemoryBytes
	}
	if s.Epochs.Latency.Count > 0 {
		p.Median, p.Tail = new(s.Epochs.Quantile(0.5).Seconds()), new(s.Epochs.Quantile(0.99).Seconds())
	}
	return p
}

func perSecond(s timely.Stats, count uint64) float64 {
	return float64(count) / max(s.Elapsed(), time.Microsecond).Seconds()
}

// fraction returns the part of the interval that a time took up.
func fraction(s timely.Stats, busy time.Duration) float64 {
	return min(1, perSecond(s, uint64(busy))/1e9)
}
