// Package metrics exports a computation's statistics to Prometheus, as gyre_*.
//
// One process reports the whole cluster, so scrape only one. Counters start again
// when the computation restarts or is rescaled.
package metrics

import (
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

// A Computation gives statistics, as a [timely.Computation] does.
type Computation interface{ Stats() timely.Stats }

// Handler serves a computation's metrics and no others.
func Handler(computation Computation) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(computation))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// NewCollector returns a collector for a program's own registry. To register several
// computations, tell them apart with [prometheus.WrapRegistererWith].
func NewCollector(computation Computation) prometheus.Collector { return collector{computation} }

type collector struct{ computation Computation }

// family is a metric of some part of the statistics.
type family[T any] struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(T) float64
}

type families[T any] struct {
	labels []string
	all    []family[T]
}

func (f families[T]) with(kind prometheus.ValueType, name, help string, value func(T) float64) families[T] {
	f.all = append(f.all, family[T]{prometheus.NewDesc("gyre_"+name, help, f.labels, nil), kind, value})
	return f
}

func (f families[T]) describe(out chan<- *prometheus.Desc) {
	for _, m := range f.all {
		out <- m.desc
	}
}

func (f families[T]) collect(out chan<- prometheus.Metric, of T, labels ...string) {
	for _, m := range f.all {
		out <- prometheus.MustNewConstMetric(m.desc, m.kind, m.value(of), labels...)
	}
}

func labelled[T any](labels ...string) families[T] { return families[T]{labels: labels} }

const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue

var (
	whole = labelled[*timely.Stats]().
		with(gauge, "running", "Whether the computation has yet to finish or fail.",
			func(s *timely.Stats) float64 { return truth(!s.Ended) }).
		with(gauge, "workers", "Workers in all processes.",
			func(s *timely.Stats) float64 { return float64(len(s.Workers)) }).
		with(gauge, "epoch_waiting_seconds", "Time since the oldest incomplete epoch ended, or 0 if it has not.",
			func(s *timely.Stats) float64 { return s.Epochs.Waiting.Seconds() })
	unfinished = labelled[*timely.Stats]().
			with(gauge, "oldest_epoch", "The oldest epoch that is not complete.",
			func(s *timely.Stats) float64 { return float64(s.Oldest) })
	checkpointed = labelled[*timely.Stats]().
			with(gauge, "checkpoint_age_seconds", "Time since the newest checkpoint was committed.",
			func(s *timely.Stats) float64 { return s.Taken.Sub(s.Checkpointed).Seconds() })
	vertices = labelled[worker.Work]("stage", "worker").
			with(counter, "stage_records_in_total", "Records received.",
			func(w worker.Work) float64 { return float64(w.RecordsIn) }).
		with(counter, "stage_records_out_total", "Records sent.",
			func(w worker.Work) float64 { return float64(w.RecordsOut) }).
		with(counter, "stage_busy_seconds_total", "Time in the stage's own callbacks.",
			func(w worker.Work) float64 { return w.Busy.Seconds() }).
		with(gauge, "stage_queued_records", "Records that wait for the stage.",
			func(w worker.Work) float64 { return float64(w.QueuedRecords) }).
		with(gauge, "stage_queued_bytes", "Credit held by the records that wait for the stage.",
			func(w worker.Work) float64 { return float64(w.QueuedBytes) }).
		with(gauge, "stage_state_bytes", "Size of the stage's state.",
			func(w worker.Work) float64 { return float64(w.StateBytes) })
	stages = labelled[worker.StageStats]("stage").
		with(gauge, "stage_skew", "Records received by the stage's busiest worker, over the mean.", worker.StageStats.Skew)
	openStages = labelled[worker.StageStats]("stage").
			with(gauge, "stage_frontier_epoch", "The oldest epoch that the stage holds or may still receive.",
			func(s worker.StageStats) float64 { return float64(s.Frontier.Epoch) })
	loops = labelled[worker.LoopStats]("loop").
		with(gauge, "loop_iterations", "Rounds made in the newest complete epoch that went round.",
			func(l worker.LoopStats) float64 { return float64(l.Iterations) })
	workers = labelled[worker.Activity]("worker").
		with(counter, "worker_busy_seconds_total", "Time in which the worker did not wait.",
			func(w worker.Activity) float64 { return w.Busy.Seconds() }).
		with(gauge, "worker_stuck", "Whether a callback has neither returned nor sent for 100 ms.",
			func(w worker.Activity) float64 { return truth(w.Stuck >= 0) })
	processes = labelled[worker.ProcessStats]("process").
			with(gauge, "process_stale", "Whether the process failed to answer, so that its figures are old.",
			func(p worker.ProcessStats) float64 { return truth(p.Stale) }).
		with(gauge, "process_memory_bytes", "Memory that the Go runtime holds.",
			func(p worker.ProcessStats) float64 { return float64(p.MemoryBytes) }).
		with(counter, "network_sent_bytes_total", "Bytes sent to other processes, before compression.",
			func(p worker.ProcessStats) float64 { return float64(p.BytesSent) }).
		with(counter, "network_received_bytes_total", "Bytes received from other processes, after decompression.",
			func(p worker.ProcessStats) float64 { return float64(p.BytesReceived) }).
		with(counter, "progress_sent_bytes_total", "Bytes of progress sent to other processes.",
			func(p worker.ProcessStats) float64 { return float64(p.ProgressBytes) })
	latency = prometheus.NewDesc("gyre_epoch_latency_seconds", "Time from the end of an epoch's input to its completion.", nil, nil)
)

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Describe implements [prometheus.Collector].
func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, describe := range []func(chan<- *prometheus.Desc){
		whole.describe, unfinished.describe, checkpointed.describe, vertices.describe,
		stages.describe, openStages.describe, loops.describe, workers.describe, processes.describe,
	} {
		describe(out)
	}
	out <- latency
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(out chan<- prometheus.Metric) {
	s := c.computation.Stats()
	whole.collect(out, &s)
	if s.Oldest != progress.Never {
		unfinished.collect(out, &s)
	}
	if !s.Checkpointed.IsZero() {
		checkpointed.collect(out, &s)
	}
	for _, stage := range s.Stages {
		id := label(stage.ID)
		stages.collect(out, stage, id)
		if stage.Frontier.Epoch != progress.Never {
			openStages.collect(out, stage, id)
		}
		for i, work := range stage.Vertices {
			vertices.collect(out, work, id, strconv.Itoa(i))
		}
	}
	for _, loop := range s.Loops {
		loops.collect(out, loop, label(loop.ID))
	}
	for i, w := range s.Workers {
		workers.collect(out, w, strconv.Itoa(i))
	}
	for i, p := range s.Processes {
		processes.collect(out, p, strconv.Itoa(i))
	}
	out <- histogram(s.Epochs)
}

// label returns a name as it is, or as a Go literal if it is not UTF-8.
func label(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return strconv.Quote(name)
}

// histogram has a bucket for each doubling from about a microsecond to 18 minutes.
func histogram(epochs worker.EpochStats) prometheus.Metric {
	buckets := map[float64]uint64{}
	for _, b := range epochs.Histogram {
		if b.Below&(b.Below-1) == 0 && b.Below >= 1<<10 && b.Below <= 1<<40 {
			buckets[b.Below.Seconds()] = b.Epochs
		}
	}
	return prometheus.MustNewConstHistogram(latency, uint64(epochs.Latency.Count), epochs.Latency.Sum, buckets)
}
