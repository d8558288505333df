package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// A result is a case's medians, beside the peer's.
type result struct {
	sample
	Repeats int                   `json:"repeats,omitempty"`
	WarmUp  int                   `json:"warm_up,omitempty"`
	Range   map[string][2]float64 `json:"range,omitempty"` // least and greatest
	Peer    *result               `json:"peer,omitempty"`
	// Ratios say how many times better than the peer each metric is.
	Ratios map[string]float64 `json:"ratios,omitempty"`
}

// peerCase returns what the peer calls a case's work, or "" if there is none to compare with.
func (o *options) peerCase(c Case) string {
	if name := cmp.Or(o.peerCases[c.Name], c.Peer, c.Name); len(o.peer) > 0 && name != "-" {
		return name
	}
	return ""
}

// groups puts together the cases that have the same peer.
func (o *options) groups() (groups [][]Case) {
	for _, c := range o.cases {
		name := o.peerCase(c)
		if i := slices.IndexFunc(groups, func(g []Case) bool { return name != "" && o.peerCase(g[0]) == name }); i >= 0 {
			groups[i] = append(groups[i], c)
		} else {
			groups = append(groups, []Case{c})
		}
	}
	return groups
}

// A series is the runs of one case so far, warm-up included.
type series struct {
	Case
	ours, theirs []sample
	err, peerErr error
}

// measure has a group's cases take turns with their peer, so that all meet the same
// machine. If only the peer fails, the results stand beside the error.
func measure(ctx context.Context, o *options, group []Case, stderr io.Writer) (results []result, err error) {
	all := make([]series, len(group))
	for i, c := range group {
		all[i].Case = c
	}
	for range o.warmUp + o.repeats {
		peer := peerRuns{}
		for i := range all {
			all[i].extend(ctx, o, peer, stderr)
		}
	}
	for _, s := range all {
		if s.err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.Name, s.err))
			continue
		}
		r := summarize(s.ours[o.warmUp:])
		if r.Repeats, r.WarmUp = o.repeats, o.warmUp; s.peerErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: the peer: %w", s.Name, s.peerErr))
		} else if s.theirs != nil {
			r.compare(summarize(s.theirs[o.warmUp:]))
		}
		if len(r.Metrics) > 0 { // not so in the other processes of a cluster
			results = append(results, r)
		}
	}
	return results, err
}

// peerRuns are those of one turn, by their arguments. Cases that do the same work share one.
type peerRuns map[string]func() (sample, error)

func (s *series) extend(ctx context.Context, o *options, peer peerRuns, stderr io.Writer) {
	if s.err != nil {
		return
	}
	r := o.trial
	r.Case = s.Name
	var ours, theirs sample
	ours, s.err = spawnTrial(ctx, r, stderr)
	if s.ours = append(s.ours, ours); s.err != nil || s.peerErr != nil || o.peerCase(s.Case) == "" {
		return
	}
	args := peerArgs(o.peerCase(s.Case), ours)
	work := strings.Join(args, " ")
	if peer[work] == nil {
		peer[work] = sync.OnceValues(func() (sample, error) { return runPeer(ctx, o, args, stderr) })
	}
	theirs, s.peerErr = peer[work]()
	theirs.Workers, theirs.Processes = ours.Workers, ours.Processes
	s.theirs = append(s.theirs, theirs)
}

// peerArgs asks for the work that one of our runs did.
func peerArgs(name string, ours sample) []string {
	args := append(strings.Fields(name), "--workers", strconv.Itoa(ours.Workers), "--processes", strconv.Itoa(ours.Processes))
	if ours.RMAT {
		args = append(args, "--rmat")
	}
	for _, size := range slices.Sorted(maps.Keys(ours.Sizes)) {
		args = append(args, "--set", fmt.Sprint(size, "=", ours.Sizes[size]))
	}
	return args
}

func runPeer(ctx context.Context, o *options, args []string, stderr io.Writer) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, o.trial.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, o.peer[0], slices.Concat(o.peer[1:], args)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // it may have children to stop
	return readSample(cmd, stderr)
}

func summarize(samples []sample) result {
	values := map[string][]float64{}
	for _, s := range samples {
		for metric, value := range s.Metrics {
			values[metric] = append(values[metric], value)
		}
	}
	r := result{sample: samples[0], Range: map[string][2]float64{}}
	r.Metrics = map[string]float64{}
	for metric, runs := range values {
		r.Metrics[metric] = rounded(median(runs))
		r.Range[metric] = [2]float64{rounded(slices.Min(runs)), rounded(slices.Max(runs))}
	}
	return r
}

func (r *result) compare(peer result) {
	r.Peer, r.Ratios = &peer, map[string]float64{}
	for metric, ours := range r.Metrics {
		switch theirs := peer.Metrics[metric]; {
		case ours <= 0 || theirs <= 0:
		case moreIsBetter(metric):
			r.Ratios[metric] = rounded(ours / theirs)
		default:
			r.Ratios[metric] = rounded(theirs / ours)
		}
	}
}

func moreIsBetter(metric string) bool { return strings.HasSuffix(metric, "_per_s") }

// median sorts values, of which there must be some.
func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// rounded keeps four significant digits.
func rounded(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64)
	return x
}
