package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

func printJSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// printRows prints a case's part of the table, so that it shows as soon as it is known.
func printRows(w io.Writer, o *options, r result, heading bool) {
	row := func(name, metric, ours, spread, theirs, theirSpread, ratio string) {
		line := fmt.Sprintf("%-*s  %-20s %9s %7s", o.nameWidth(), name, metric, ours, spread)
		if len(o.peer) > 0 {
			line += fmt.Sprintf(" %9s %7s %8s", theirs, theirSpread, ratio)
		}
		fmt.Fprintln(w, strings.TrimRight(line, " "))
	}
	if heading {
		fmt.Fprintf(w, "%s; spread is (greatest - least) / median\n\n", r.method())
		row("case", "metric", "median", "spread", "peer", "spread", "ratio")
	}
	for _, metric := range r.metricNames() {
		var theirs, theirSpread, ratio string
		if times, ok := r.Ratios[metric]; ok {
			theirs, theirSpread, ratio = figure(r.Peer.Metrics[metric]), r.Peer.spread(metric), fmt.Sprintf("%.2fx", times)
		}
		row(r.Case, metric, figure(r.Metrics[metric]), r.spread(metric), theirs, theirSpread, ratio)
	}
}

func (o *options) nameWidth() int {
	width := len("case")
	for _, c := range o.cases {
		width = max(width, len(c.Name))
	}
	return width
}

// metricNames has the case's own metrics first, and then its memory.
func (r *result) metricNames() []string {
	names := slices.Sorted(maps.Keys(r.Metrics))
	if i := slices.Index(names, "peak_mib"); i >= 0 {
		names = append(slices.Delete(names, i, i+1), "peak_mib")
	}
	return names
}

func (r *result) method() string {
	return fmt.Sprintf("processes: %d, workers in each: %d; medians of %d after %d to warm up", r.Processes, r.Workers, r.Repeats, r.WarmUp)
}

func (r *result) spread(metric string) string {
	bounds := r.Range[metric]
	if bounds[0] == bounds[1] || r.Metrics[metric] == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*(bounds[1]-bounds[0])/r.Metrics[metric])
}

// figure gives a number as 0.312, 1889 or 286M.
func figure(x float64) string {
	switch {
	case x >= 1e9:
		return fmt.Sprintf("%.4gG", x/1e9)
	case x >= 1e6:
		return fmt.Sprintf("%.4gM", x/1e6)
	case x >= 1e4:
		return fmt.Sprintf("%.4gk", x/1e3)
	}
	return fmt.Sprintf("%.4g", x)
}
