// Package elastic sizes a computation to a latency target.
//
// A [Model] is fitted to measured statistics, and predicts the latency with any
// number of workers. A [Controller] does that again and again, and rescales the
// computation to the fewest workers that meet the target. The approach is Resa's (Tan
// et al., SIGMOD 2013): the dataflow is an open network of queues.
package elastic

import (
	"errors"
	"math"
	"slices"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

// A Model is a dataflow as an open network of queues. Each worker is one server, for
// the records of every stage that runs on it; a loop is a route that leads back.
type Model struct {
	stations  []station // by stage
	groups    []int     // by stage: one of the stages that must run on the same workers
	processes int

	// Epochs end gap seconds apart. Each has size records, which came over span seconds.
	gap, size law
	span      float64
}

// law is a gamma distribution, given by its mean and its variance over the mean squared.
type law struct{ mean, variation float64 }

func lawOf(m worker.Moments) law {
	if m.Mean() == 0 {
		return law{}
	}
	return law{m.Mean(), m.Variance() / (m.Mean() * m.Mean())}
}

// station is a stage.
type station struct {
	id      string
	limit   int
	service law     // seconds a record
	rate    float64 // records a second, as measured
	routes  []route
	fixed   bool // its group cannot be narrowed
	// A part hot of its records goes to one worker, at position in the range of key groups.
	hot, position float64
	// A source or input gives this part of all input, on these workers or else on all.
	supply  float64
	senders []place
}

// place is the first worker of a process, and the part of a stage's records that it sends.
type place struct {
	process int
	part    float64
}

// route is a connector. Gain is the records that take it for each one served.
type route struct {
	to        int
	partition string
	gain      float64
}

// ErrNoEpochs is the error for statistics in which too few epochs ended to fit a model.
var ErrNoEpochs = errors.New("fewer than two epochs ended in the interval")

// Fit returns the model of a computation, from an interval of steady load. See
// [worker.Stats.Since].
func Fit(s timely.Stats) (*Model, error) {
	if s.Epochs.Gaps.Count < 2 || s.Epochs.Gaps.Sum <= 0 {
		return nil, ErrNoEpochs
	}
	m := &Model{
		stations: make([]station, len(s.Stages)), processes: len(s.Processes),
		gap: lawOf(s.Epochs.Gaps), size: lawOf(s.Epochs.Sizes), span: s.Epochs.Spans.Mean(),
	}
	fed := make([]bool, len(s.Stages))
	for _, c := range s.Connectors {
		fed[c.To] = true
	}
	// The engine's own time is charged to the stages, in proportion.
	var busy, overhead float64
	for _, w := range s.Workers {
		busy, overhead = busy+w.Busy.Seconds(), overhead+w.Overhead.Seconds()
	}
	served := make([]float64, len(s.Stages))
	for i, stage := range s.Stages {
		if served[i] = float64(stage.RecordsIn); !fed[i] {
			served[i] = float64(stage.RecordsOut)
		}
		st := station{id: stage.ID, limit: stage.Limit, rate: served[i] / s.Elapsed().Seconds()}
		if served[i] > 0 && busy > overhead {
			st.service = law{stage.Busy.Seconds() / served[i] * busy / (busy - overhead), stage.Variation}
		}
		if steady(s) {
			st.hot, st.position = hotSpot(stage)
		}
		m.stations[i] = st
	}
	m.fitRoutes(s, served)
	m.fitInput(s, fed)
	m.fitGroups(s, fed)
	return m, nil
}

// fitRoutes goes by what stages sent, since what was delivered lags or leads that while
// queues change. Deliveries only say how a stage divides records among its outputs.
func (m *Model) fitRoutes(s timely.Stats, served []float64) {
	byOutput, byStage := map[[2]int]float64{}, make([]float64, len(s.Stages))
	for _, c := range s.Connectors {
		output, records := [2]int{c.From, c.Output}, float64(c.Records)
		if c.Partition == "broadcast" {
			records /= float64(len(s.Stages[c.To].Vertices))
		}
		if records = max(records, 1e-9); records > byOutput[output] {
			byStage[c.From] += records - byOutput[output]
			byOutput[output] = records
		}
	}
	for _, c := range s.Connectors {
		if sent := float64(s.Stages[c.From].RecordsOut); sent > 0 && served[c.From] > 0 {
			from, part := &m.stations[c.From], byOutput[[2]int{c.From, c.Output}]/byStage[c.From]
			from.routes = append(from.routes, route{c.To, c.Partition, part * sent / served[c.From]})
		}
	}
}

// steady reports whether about as many epochs were completed as ended. If not, queues
// have changed, and each worker has got to a different point in its own.
func steady(s timely.Stats) bool {
	return math.Abs(s.Epochs.Latency.Count-s.Epochs.Gaps.Count) <= max(2, s.Epochs.Gaps.Count/4)
}

// hotSpot explains skew that chance does not as one heavy key.
func hotSpot(stage worker.StageStats) (hot, position float64) {
	workers, records := float64(len(stage.Vertices)), float64(stage.RecordsIn)
	if workers < 2 || (stage.Skew()-1)*math.Sqrt(records/workers) < 4 {
		return 0, 0
	}
	fullest := 0
	for i, v := range stage.Vertices {
		if v.RecordsIn > stage.Vertices[fullest].RecordsIn {
			fullest = i
		}
	}
	return (stage.Skew() - 1) / (workers - 1), (float64(fullest) + 0.5) / workers
}

// fitInput finds where records enter. Their number is what this process offered, which
// may be more than the workers took, scaled up by what the other processes sent.
func (m *Model) fitInput(s timely.Stats, fed []bool) {
	var all, local float64
	each := len(s.Workers) / len(s.Processes)
	for i, stage := range s.Stages {
		if fed[i] || stage.RecordsOut == 0 {
			continue
		}
		st, everywhere := &m.stations[i], stage.Kind != "input" && each == 1
		for w, v := range stage.Vertices {
			if w/each == s.Process {
				local += float64(v.RecordsOut)
			}
			if v.RecordsOut > 0 {
				everywhere = everywhere || w%each != 0
				st.senders = append(st.senders, place{w / each, float64(v.RecordsOut) / float64(stage.RecordsOut)})
			}
		}
		if everywhere {
			st.senders = nil
		}
		st.supply = float64(stage.RecordsOut)
		all += st.supply
	}
	for i := range m.stations {
		m.stations[i].supply /= max(all, 1)
	}
	if local > 0 {
		m.size.mean *= all / local
	} else if all > 0 {
		m.size = law{all / s.Epochs.Gaps.Count, s.Epochs.Gaps.Count / all}
	}
}

// fitGroups joins the stages that pass records on in place. A group can be narrowed
// only if all that enters it goes by key or in turn.
func (m *Model) fitGroups(s timely.Stats, fed []bool) {
	m.groups = make([]int, len(s.Stages))
	for i := range m.groups {
		m.groups[i] = i
	}
	find := func(i int) int {
		for ; m.groups[i] != i; i = m.groups[i] {
			m.groups[i] = m.groups[m.groups[i]]
		}
		return i
	}
	for _, c := range s.Connectors {
		if c.Partition == "pipeline" {
			m.groups[find(c.To)] = find(c.From)
		}
	}
	for i := range m.groups {
		if m.groups[i] = find(i); !fed[i] {
			m.stations[m.groups[i]].fixed = true
		}
	}
	for _, c := range s.Connectors {
		if !slices.Contains([]string{"pipeline", "by key", "round-robin"}, c.Partition) {
			m.stations[m.groups[c.To]].fixed = true
		}
	}
}

// Rate returns the records a second that enter the dataflow.
func (m *Model) Rate() float64 { return m.size.mean / m.gap.mean }
