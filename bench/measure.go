package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A result is a case's medians, beside the peer's.
type result struct {
	sample
	Range map[string][2]float64 `json:"range,omitempty"` // least and greatest
	Peer  *result               `json:"peer,omitempty"`
	// Ratios say how many times better than the peer each metric is.
	Ratios map[string]float64 `json:"ratios,omitempty"`
}

// measure takes turns with the peer, so that both meet the same machine. If only
// the peer fails, the result stands beside the error.
func measure(ctx context.Context, o *options, c Case, stderr io.Writer) (result, error) {
	r := o.trial
	r.Case = c.Name
	peerCase := cmp.Or(o.peerCases[c.Name], c.Peer, c.Name)
	var ours, theirs []sample
	var peerErr error
	for i := -o.warmUp; i < o.repeats; i++ {
		s, err := spawnTrial(ctx, r, stderr)
		if err != nil {
			return result{}, err
		}
		ours = append(ours, s)
		if len(o.peer) > 0 && peerCase != "-" && peerErr == nil {
			s, peerErr = runPeer(ctx, o, peerCase, s, stderr)
			theirs = append(theirs, s)
		}
	}
	summary := summarize(ours[o.warmUp:])
	if peerErr != nil {
		return summary, fmt.Errorf("the peer: %w", peerErr)
	}
	if theirs != nil {
		summary.compare(summarize(theirs[o.warmUp:]))
	}
	return summary, nil
}

// runPeer has the peer do the work that one of our runs did.
func runPeer(ctx context.Context, o *options, name string, ours sample, stderr io.Writer) (sample, error) {
	args := slices.Concat(o.peer[1:], strings.Fields(name),
		[]string{"--workers", strconv.Itoa(ours.Workers), "--processes", strconv.Itoa(ours.Processes)})
	if ours.RMAT {
		args = append(args, "--rmat")
	}
	for _, size := range slices.Sorted(maps.Keys(ours.Sizes)) {
		args = append(args, "--set", fmt.Sprint(size, "=", ours.Sizes[size]))
	}
	ctx, cancel := context.WithTimeout(ctx, o.trial.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, o.peer[0], args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // it may have children to stop
	s, err := readSample(cmd, stderr)
	s.Workers, s.Processes = ours.Workers, ours.Processes
	return s, err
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
