// Bench measures Gyre through its public API, and checks every answer.
//
//	go run ./bench [--json] [--workers N] [--processes N] [CASE...]
//
// Each run of a case has fresh processes. With --hosts, give the same command on
// every machine; process 0 reports. To add a case, copy distinct.go.
// docs/benchmarks.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func main() {
	serveTrial()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type options struct {
	trial           request
	cases           []Case
	repeats, warmUp int
	json, list      bool
	charts          string
	peer            []string
	peerCases       map[string]string
}

func (o *options) flags() *flag.FlagSet {
	set := flag.NewFlagSet("bench", flag.ContinueOnError)
	o.trial.Launch.Register(set)
	set.BoolVar(&o.json, "json", false, "print one JSON object for each case")
	set.BoolVar(&o.list, "list", false, "list the cases")
	set.IntVar(&o.repeats, "repeats", 3, "report the median of `N` runs")
	set.IntVar(&o.warmUp, "warm-up", 1, "first make `N` runs that do not count")
	set.StringVar(&o.charts, "charts", "bench-charts", "draw an SVG chart of each metric in `DIR`, unless it is empty")
	set.BoolVar(&o.trial.Small, "small", false, "use tiny sizes, to check that the cases work")
	set.BoolVar(&o.trial.RMAT, "rmat", false, "use a skewed R-MAT graph in the cases that can")
	set.BoolVar(&o.trial.ShareCores, "share-cores", true, "limit each local process's GOMAXPROCS to its share of the cores")
	set.StringVar(&o.trial.Profile, "cpuprofile", "", "write one case's CPU profile to `FILE`, and process I's to FILE.I")
	set.DurationVar(&o.trial.Timeout, "timeout", 10*time.Minute, "fail a run that takes this long")
	set.Func("set", "override a size, as `NAME=N`; --json shows each case's sizes", func(text string) error {
		name, value, _ := strings.Cut(text, "=")
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 {
			return errors.New("want NAME=N, with N a whole number above 0")
		}
		o.trial.Sizes[name] = n
		return nil
	})
	set.Func("peer", "compare with `COMMAND`, which is given CASE --workers N --processes N [--rmat] [--set NAME=N]... and prints the same JSON", func(text string) error {
		o.peer = strings.Fields(text)
		return nil
	})
	set.Func("peer-case", "give the peer's name for a case, as `CASE=NAME`", func(text string) error {
		name, theirs, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want CASE=NAME")
		}
		o.peerCases[name] = theirs
		_, err := choose([]string{name})
		return err
	})
	return set
}

func parse(args []string, stderr io.Writer) (o *options, err error) {
	o = &options{trial: request{Sizes: map[string]int{}}, peerCases: map[string]string{}}
	set := o.flags()
	set.SetOutput(io.Discard)
	var names []string
	for ; ; args = set.Args()[1:] { // flags may follow cases
		if err := set.Parse(args); err != nil {
			if errors.Is(err, flag.ErrHelp) {
				fmt.Fprintln(stderr, "usage: bench [FLAG...] [CASE...]\nA CASE may be a pattern, such as 'window-*'.")
				set.SetOutput(stderr)
				set.PrintDefaults()
			}
			return nil, err
		}
		if set.NArg() == 0 {
			break
		}
		names = append(names, set.Arg(0))
	}
	switch o.cases, err = choose(names); {
	case err != nil:
		return nil, err
	case o.repeats < 1 || o.warmUp < 0:
		return nil, errors.New("--repeats must be at least 1, and --warm-up at least 0")
	case o.trial.Profile != "" && len(o.cases) > 1:
		return nil, errors.New("--cpuprofile takes one case")
	case len(o.peer) > 0 && len(o.trial.Launch.Hosts) > 0:
		return nil, errors.New("--peer runs on this machine alone, so it cannot be compared with --hosts")
	}
	return o, o.trial.Launch.Validate()
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parse(args, stderr)
	if err != nil {
		return err
	}
	if o.list {
		for _, c := range o.cases {
			fmt.Fprintf(stdout, "%-*s %s\n", o.nameWidth(), c.Name, c.About)
		}
		return nil
	}
	var results []result
	var failures []error
	for _, group := range o.groups() {
		measured, err := measure(ctx, o, group, stderr)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for _, r := range measured {
			if o.json {
				failures = append(failures, printJSON(stdout, r))
			} else {
				printRows(stdout, o, r, len(results) == 0)
			}
			results = append(results, r)
		}
		if failures = append(failures, err); err != nil && len(o.trial.Launch.Hosts) > 0 {
			break // the machines no longer agree on which run is next
		}
	}
	if len(results) == len(o.cases) {
		failures = append(failures, checkSizesUsed(o.trial.Sizes, results))
	}
	if o.charts != "" && len(results) > 0 {
		names, err := drawCharts(o.charts, results)
		if failures = append(failures, err); err == nil {
			fmt.Fprintf(stderr, "\ncharts in %s: %s\n", o.charts, names)
		}
	}
	return errors.Join(failures...)
}

func checkSizesUsed(sizes map[string]int, results []result) error {
	for name := range sizes {
		used := false
		for _, r := range results {
			used = used || r.Sizes[name] > 0
		}
		if !used {
			return fmt.Errorf("--set %s had no effect: none of these cases has that size", name)
		}
	}
	return nil
}
