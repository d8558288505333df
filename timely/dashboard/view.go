package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

const (
	// A worker that is busy for the part loaded of the time has a bottleneck, if one
	// stage takes the part dominant of that.
	loaded, dominant = 0.5, 0.2
	// A stage is skewed if one vertex gets this many times the mean, once there are
	// so many records to a vertex that chance would not do that.
	skewed, enoughRecords = 1.5, 100
	// An epoch is worth pointing out after this long.
	lingering = 3 * time.Second
)

// view is what the page draws. Rates are a second, and times in seconds.
type view struct {
	Title      string        `json:"title"`
	State      string        `json:"state"` // running, waiting, stuck or ended
	Sentence   string        `json:"sentence"`
	Notes      []note        `json:"notes"`
	Uptime     float64       `json:"uptime"`
	Checkpoint *float64      `json:"checkpoint"` // its age
	Epochs     float64       `json:"epochs"`
	Stages     []stageView   `json:"stages"`
	Edges      []edgeView    `json:"edges"`
	Loops      []loopView    `json:"loops"`
	Workers    []workerView  `json:"workers"`
	Processes  []processView `json:"processes"`
	Points     []point       `json:"points"`
	Selected   int           `json:"selected"`
	Vertices   []workView    `json:"vertices"` // of the selected stage
	Elastic    *elasticView  `json:"elastic"`
}

type note struct {
	Kind  string `json:"kind"`
	Stage int    `json:"stage"`
	Text  string `json:"text"`
}

type workView struct {
	In     float64 `json:"in"`
	Out    float64 `json:"out"`
	Busy   float64 `json:"busy"` // of a stage: on its busiest worker
	Queued int     `json:"queued"`
	Bytes  int     `json:"queuedBytes"`
	State  int     `json:"state"`
}

type stageView struct {
	workView
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	Site       string  `json:"site"`
	Kind       string  `json:"kind"`
	Loop       int     `json:"loop"`
	Frontier   string  `json:"frontier"`
	Total      uint64  `json:"total"` // records received, or sent if none were
	Skew       float64 `json:"skew"`
	Skewed     bool    `json:"skewed"`
	Bottleneck bool    `json:"bottleneck"`
}

type edgeView struct {
	From      int     `json:"from"`
	To        int     `json:"to"`
	Partition string  `json:"partition"`
	Rate      float64 `json:"rate"`
}

type loopView struct {
	Name       string `json:"name"`
	Parent     int    `json:"parent"`
	Iterations int    `json:"iterations"`
}

type workerView struct {
	Process int     `json:"process"`
	Busy    float64 `json:"busy"`
	Stuck   int     `json:"stuck"`
}

type processView struct {
	Stale    bool    `json:"stale"`
	Memory   uint64  `json:"memory"`
	Sent     float64 `json:"sent"`
	Progress float64 `json:"progress"`
}

type elasticView struct {
	Status    string         `json:"status"`
	Decisions []decisionView `json:"decisions"` // newest first
}

type decisionView struct {
	Time int64  `json:"time"`
	Text string `json:"text"`
}

// newView selects the bottleneck, or the busiest stage, if selected is no stage.
func newView(r recording, options Options, selected int) view {
	s := r.lately
	v := view{
		Title: cmp.Or(options.Title, "Dataflow"), Uptime: r.total.Elapsed().Seconds(), Points: r.points,
		Epochs: perSecond(s, uint64(s.Epochs.Latency.Count)),
	}
	if !s.Checkpointed.IsZero() {
		v.Checkpoint = new(s.Taken.Sub(s.Checkpointed).Seconds())
	}
	for i, stage := range s.Stages {
		total := r.total.Stages[i]
		v.Stages = append(v.Stages, stageView{
			workView: newWorkView(s, stage.Work), ID: stage.ID, Name: stage.Name, Site: stage.Site, Kind: stage.Kind,
			Loop: stage.Loop, Frontier: brief(stage.Frontier), Total: cmp.Or(total.RecordsIn, total.RecordsOut), Skew: stage.Skew(),
		})
		v.Stages[i].Busy = 0
		for _, work := range stage.Vertices {
			v.Stages[i].Busy = max(v.Stages[i].Busy, fraction(s, work.Busy))
		}
	}
	for _, c := range s.Connectors {
		v.Edges = append(v.Edges, edgeView{c.From, c.To, c.Partition, perSecond(s, c.Records)})
	}
	for _, l := range s.Loops {
		v.Loops = append(v.Loops, loopView{l.Name, l.Parent, l.Iterations})
	}
	for _, w := range s.Workers {
		v.Workers = append(v.Workers, workerView{w.Process, fraction(s, w.Busy), w.Stuck})
	}
	for _, p := range s.Processes {
		v.Processes = append(v.Processes, processView{p.Stale, p.MemoryBytes, perSecond(s, p.BytesSent), perSecond(s, p.ProgressBytes)})
	}
	v.explain(s, max(s.Epochs.Waiting, s.Taken.Sub(r.openSince)))
	v.markBottleneck(s)
	v.markSkew(s)
	v.choose(s, selected)
	if c := options.Elastic; c != nil {
		v.Elastic = &elasticView{Status: c.Status()}
		for _, d := range slices.Backward(c.Decisions()) {
			v.Elastic.Decisions = append(v.Elastic.Decisions, decisionView{d.Time.UnixMilli(), d.String()})
		}
	}
	return v
}

func newWorkView(s timely.Stats, w worker.Work) workView {
	return workView{perSecond(s, w.RecordsIn), perSecond(s, w.RecordsOut), fraction(s, w.Busy), w.QueuedRecords, w.QueuedBytes, w.StateBytes}
}

// brief writes a frontier as its epoch and counters, such as "12:3.0".
func brief(t progress.Time) string {
	if t.Epoch == progress.Never {
		return "done"
	}
	text, separator := strconv.FormatUint(t.Epoch, 10), ":"
	for level := range t.Depth() {
		text, separator = text+separator+strconv.Itoa(t.Counter(level)), "."
	}
	return text
}

func (v *view) explain(s timely.Stats, open time.Duration) {
	v.State, v.Sentence = "running", fmt.Sprintf("Epoch %d is the oldest open: %s.", s.Oldest, s.Stall)
	switch {
	case s.Ended || s.Oldest == progress.Never:
		v.State, v.Sentence = "ended", strings.ToUpper(s.Stall[:min(1, len(s.Stall))])+s.Stall[min(1, len(s.Stall)):]+"."
		return
	case open >= lingering:
		v.Sentence = fmt.Sprintf("Epoch %d has been the oldest open for %v: %s.", s.Oldest, open.Round(time.Second), s.Stall)
		if slices.ContainsFunc(s.Connectors, func(c worker.ConnectorStats) bool { return c.Records > 0 }) {
			break
		}
		if v.State = "waiting"; slices.ContainsFunc(s.Workers, func(w worker.Activity) bool { return w.Stuck >= 0 }) {
			v.State = "stuck"
		}
	}
	for i, p := range s.Processes {
		if p.Stale {
			v.Notes = append(v.Notes, note{"silent", -1, fmt.Sprintf("Process %d did not answer, so its figures are old.", i)})
		}
	}
}

// markBottleneck finds the stage that takes most of the busiest worker's time.
func (v *view) markBottleneck(s timely.Stats) {
	busiest, stage := 0, -1
	for i, w := range s.Workers {
		if w.Busy > s.Workers[busiest].Busy {
			busiest = i
		}
	}
	var most time.Duration
	for i, candidate := range s.Stages {
		if busiest < len(candidate.Vertices) && candidate.Vertices[busiest].Busy > most {
			stage, most = i, candidate.Vertices[busiest].Busy
		}
	}
	if stage >= 0 && v.Workers[busiest].Busy >= loaded && most.Seconds() >= dominant*s.Workers[busiest].Busy.Seconds() {
		v.Stages[stage].Bottleneck = true
		v.Notes = append(v.Notes, note{"bottleneck", stage, fmt.Sprintf("%s takes %.0f%% of worker %d, which is %.0f%% busy.",
			s.Stages[stage].ID, 100*fraction(s, most), busiest, 100*v.Workers[busiest].Busy)})
	}
}

// markSkew looks where records are dealt out by their contents, not at every stage
// downstream that inherits the result.
func (v *view) markSkew(s timely.Stats) {
	const mostNotes = 2
	var found []int
	for _, c := range s.Connectors {
		stage := s.Stages[c.To]
		if (c.Partition == "by key" || c.Partition == "custom") && !v.Stages[c.To].Skewed &&
			stage.Skew() >= skewed && stage.RecordsIn >= uint64(enoughRecords*len(stage.Vertices)) {
			v.Stages[c.To].Skewed, found = true, append(found, c.To)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(v.Stages[b].Busy, v.Stages[a].Busy) })
	for _, i := range found[:min(len(found), mostNotes)] {
		stage := s.Stages[i]
		fullest := slices.MaxFunc(stage.Vertices, func(a, b worker.Work) int { return cmp.Compare(a.RecordsIn, b.RecordsIn) })
		v.Notes = append(v.Notes, note{"skew", i, fmt.Sprintf("%s gets %.0f%% of its records on worker %d, one of %d.",
			stage.ID, 100*float64(fullest.RecordsIn)/float64(stage.RecordsIn), slices.Index(stage.Vertices, fullest), len(stage.Vertices))})
	}
}

func (v *view) choose(s timely.Stats, selected int) {
	if len(s.Stages) == 0 {
		v.Selected = -1
		return
	}
	if selected < 0 || selected >= len(s.Stages) {
		selected = 0
		for i, stage := range v.Stages {
			if best := v.Stages[selected]; stage.Bottleneck || !best.Bottleneck && stage.Busy > best.Busy {
				selected = i
			}
		}
	}
	v.Selected = selected
	for _, work := range s.Stages[selected].Vertices {
		v.Vertices = append(v.Vertices, newWorkView(s, work))
	}
}
