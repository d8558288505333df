package engine

import (
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"sync"
	"time"

	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// gauge is where a worker leaves its newest reading for other goroutines.
type gauge struct {
	mu      sync.Mutex
	wanted  time.Time // when a newer reading was first asked for
	reading workerReading
	others  reportBox // on the first worker only
}

// workerReading's slices are never changed once it is published.
type workerReading struct {
	taken       time.Time
	vertices    []vertex.Reading // by stage
	overhead    time.Duration
	oldest      uint64
	outstanding []track.Pointstamp
}

// processReport is one process's share of the statistics, as it crosses the network.
type processReport struct {
	Process api.ProcessStats
	Workers []workerReport
}

type workerReport struct {
	Vertices []vertex.Reading
	Overhead time.Duration
	Stuck    int
	StuckFor time.Duration
}

// observe labels the worker's goroutine for profiles and starts its meter. The
// result must run before the worker forgets its vertices.
func (w *worker) observe() (finish func()) {
	h := &w.host
	pprof.SetGoroutineLabels(pprof.WithLabels(h.Context, pprof.Labels(
		"gyre_process", strconv.Itoa(h.Process), "gyre_worker", strconv.Itoa(h.Index))))
	h.Meter.Clock, h.Meter.Report = &w.process.graph.Clock, w.publishReading
	h.Meter.Delivers = w.local == 0
	return func() {
		h.Meter.Passed(h.Oldest)
		w.read(false)
	}
}

func (w *worker) publishReading() {
	if w.host.Meter.Wanted.Swap(false) {
		w.read(w.host.Tracker != nil)
	}
}

// read publishes a reading. State must be left alone until the factories have
// finished, and at the end, when a failure may have left it broken.
func (w *worker) read(state bool) {
	h := &w.host
	r := workerReading{
		taken: time.Now(), overhead: h.Overhead(), oldest: h.Oldest,
		vertices: make([]vertex.Reading, len(h.Vertices)),
	}
	for i, v := range h.Vertices {
		if v != nil {
			r.vertices[i] = v.Read(state)
		}
	}
	if h.Tracker != nil {
		for p := range h.Tracker.Outstanding() {
			r.outstanding = append(r.outstanding, p)
		}
	}
	w.gauge.mu.Lock()
	defer w.gauge.mu.Unlock()
	w.gauge.reading, w.gauge.wanted = r, time.Time{}
}

// report reads this process's workers, and also returns the reading that knows most
// about progress.
func (p *attempt) report() (report processReport, view workerReading) {
	for _, w := range p.workers {
		w.gauge.mu.Lock()
		if w.gauge.wanted.IsZero() {
			w.gauge.wanted = time.Now()
		}
		w.gauge.mu.Unlock()
		w.host.Meter.Wanted.Store(true)
	}
	ask(p, func(w *worker) struct{} { w.publishReading(); return struct{}{} })
	for _, w := range p.workers {
		w.gauge.mu.Lock()
		r, wanted := w.gauge.reading, w.gauge.wanted
		w.gauge.mu.Unlock()
		entry := workerReport{Vertices: r.vertices, Overhead: r.overhead, Stuck: -1}
		if running := w.host.Running(); running > 0 && !wanted.IsZero() && time.Since(wanted) >= patience && p.Err() == nil {
			entry.Stuck, entry.StuckFor = int(running-1), time.Since(wanted)
			w.host.Meter.Suspect.Store(running)
		}
		if r.oldest > view.oldest || r.oldest == view.oldest && r.taken.After(view.taken) {
			view = r
		}
		report.Workers = append(report.Workers, entry)
	}
	if len(view.outstanding) == 0 && view.oldest != progress.Never {
		// No worker has started, or answered.
		for _, stage := range p.graph.Stages {
			view.outstanding = append(view.outstanding, firstRight(stage, view.oldest))
		}
	}
	report.Process = p.usage()
	return report, view
}

func (p *attempt) usage() (s api.ProcessStats) {
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	s.MemoryBytes = memory[0].Value.Uint64() - memory[1].Value.Uint64()
	_, s.ProgressBytes = p.progressSent()
	if p.network == nil {
		return s
	}
	if joined, ok := p.network.transport.(*mesh.Mesh); ok {
		for _, lane := range joined.Stats() {
			s.BytesSent += lane.BytesSent
			s.BytesReceived += lane.BytesReceived
		}
	}
	return s
}
