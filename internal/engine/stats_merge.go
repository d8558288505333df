package engine

import (
	"fmt"
	"strings"
	"time"

	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// Stats gathers statistics from every worker of every process. It waits 100 ms for
// a worker that is stuck in a callback and a second for a process that is silent,
// and then reports them as such. After the end it returns the last figures.
func (j *Job) Stats() api.Stats {
	p := j.current.Load()
	collect := p.askOthers()
	own, view := p.report()
	s := api.Stats{
		Started: p.started, Taken: time.Now(), Process: p.layout.Process,
		Oldest: view.oldest, Checkpointed: j.Status().Taken, Epochs: epochStats(p.graph.Clock.Totals()),
	}
	s.Stall, s.Ended = j.outcome()
	reports := collect()
	reports[p.layout.Process] = own

	describe(&s, p.graph, p.layout.Peers(), p.graph.Earliest(view.outstanding))
	sums := make([]stageSums, len(s.Stages))
	for process, report := range reports {
		s.Processes = append(s.Processes, report.Process)
		for local := range p.layout.Workers {
			w := workerReport{Stuck: -1}
			if local < len(report.Workers) {
				w = report.Workers[local]
			}
			if w.Stuck < 0 || w.Stuck >= len(s.Stages) {
				w.Stuck = -1
			}
			addWorker(&s, p.graph, process, w, sums)
			if w.Stuck >= 0 && process != p.layout.Process && !s.Ended {
				s.Stall += fmt.Sprintf("; worker %d is still in a callback of %v", len(s.Workers)-1, p.graph.Stages[w.Stuck])
			}
		}
	}
	conclude(&s, sums)
	return s
}

// outcome says what holds the oldest epoch, or how the job ended. It leaves out
// errors, since a vertex's may quote a record.
func (j *Job) outcome() (sentence string, ended bool) {
	switch p := j.current.Load(); {
	case j.Err() != nil, p.Err() != nil && !j.recovers(p.Err()):
		return "the computation has stopped with an error", true
	case isClosed(j.done):
		return "the computation has finished", true
	case p.reshaped.Load():
		return "the computation is being rescaled", false
	}
	return j.Stall(), false
}

// describe sets out the graph.
func describe(s *api.Stats, graph *plan.Graph, peers int, frontiers []progress.Time) {
	loops := map[*plan.Scope]int{graph.Root: -1}
	var index func(*plan.Scope) int
	index = func(scope *plan.Scope) int {
		if _, known := loops[scope]; !known {
			loop := api.LoopStats{ID: scope.ID, Name: scope.ID, Parent: index(scope.Parent)}
			if loop.Parent >= 0 {
				loop.Name = strings.TrimPrefix(scope.ID, scope.Parent.ID+"/")
			}
			loops[scope], s.Loops = len(s.Loops), append(s.Loops, loop)
		}
		return loops[scope]
	}
	for i, stage := range graph.Stages {
		scope := stage.Scope
		if stage.Kind == plan.Ingress {
			scope = stage.Out
		}
		s.Stages = append(s.Stages, api.StageStats{
			ID: stage.ID, Name: stage.Name, Site: stage.Site, Kind: stage.Kind.String(), Loop: index(scope),
			Limit: stage.Placed, Frontier: frontiers[i], Vertices: make([]api.Work, stage.Workers(peers)),
		})
	}
	for _, c := range graph.Connectors {
		s.Connectors = append(s.Connectors, api.ConnectorStats{From: c.From.Stage.Index, To: c.To.Index, Output: c.From.Index, Partition: c.Route.String()})
	}
}

// stageSums is what a stage's vertices add up to, beyond their Work.
type stageSums struct {
	visits vertex.Visits
	rounds []vertex.Rounds
}

func addWorker(s *api.Stats, graph *plan.Graph, process int, w workerReport, sums []stageSums) {
	index, total := len(s.Workers), api.Activity{Process: process, Busy: w.Overhead, Overhead: w.Overhead, Stuck: w.Stuck}
	for i := range s.Stages {
		stage := &s.Stages[i]
		if index >= len(stage.Vertices) {
			continue
		}
		var r vertex.Reading
		if i < len(w.Vertices) {
			r = w.Vertices[i]
		}
		work := api.Work{RecordsOut: r.Sent, Busy: r.Busy, QueuedRecords: r.QueuedRecords, QueuedBytes: r.QueuedBytes, StateBytes: r.StateBytes}
		if i == w.Stuck {
			work.Busy += w.StuckFor
		}
		for input, c := range graph.Stages[i].Inputs {
			if input < len(r.Received) {
				work.RecordsIn += r.Received[input]
				s.Connectors[c.Index].Records += r.Received[input]
			}
		}
		stage.Vertices[index] = work
		addWork(&stage.Work, work)
		total.Busy += work.Busy
		a, b := sums[i].visits, r.Visits
		sums[i].visits = vertex.Visits{N: a.N + b.N, T: a.T + b.T, NN: a.NN + b.NN, NT: a.NT + b.NT, TT: a.TT + b.TT}
		sums[i].rounds = append(sums[i].rounds, r.Rounds...)
	}
	s.Workers = append(s.Workers, total)
}

// minVisited is how many records it takes to estimate a variance.
const minVisited = 30

func conclude(s *api.Stats, sums []stageSums) {
	newest := make([]vertex.Rounds, len(s.Loops))
	for i, sum := range sums {
		stage := &s.Stages[i]
		// A visit of n records takes n times the mean, with n times the variance.
		if v := sum.visits; v.N >= minVisited && v.T > 0 {
			mean := v.T / v.N
			stage.Variation = max(0, v.TT-2*mean*v.NT+mean*mean*v.NN) / v.N / (mean * mean)
		} else {
			stage.Variation = 1
		}
		for _, r := range sum.rounds {
			if stage.Loop < 0 || r.Epoch >= s.Oldest {
				continue
			}
			if best := &newest[stage.Loop]; r.Epoch > best.Epoch || r.Epoch == best.Epoch && r.Count > best.Count {
				*best, s.Loops[stage.Loop].Iterations = r, r.Count
			}
		}
	}
}

func addWork(w *api.Work, v api.Work) {
	w.RecordsIn += v.RecordsIn
	w.RecordsOut += v.RecordsOut
	w.Busy += v.Busy
	w.QueuedRecords += v.QueuedRecords
	w.QueuedBytes += v.QueuedBytes
	w.StateBytes += v.StateBytes
}

func epochStats(t vertex.EpochTotals) api.EpochStats {
	e := api.EpochStats{
		Gaps: api.Moments(t.Gaps), Spans: api.Moments(t.Spans), Sizes: api.Moments(t.Sizes), Latency: api.Moments(t.Latency),
		Waiting: t.Waiting, Histogram: make([]api.Bucket, len(t.Buckets)),
	}
	var epochs uint64
	for i, count := range t.Buckets {
		epochs += count
		e.Histogram[i] = api.Bucket{Below: vertex.BucketBound(i), Epochs: epochs}
	}
	return e
}
