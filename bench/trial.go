package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

// trialVariable holds the request of a process that is to make one run.
const trialVariable = "GYRE_BENCH_TRIAL"

// A request describes one run of one case.
type request struct {
	Case                    string
	Launch                  launch.Flags
	Sizes                   map[string]int
	Small, RMAT, ShareCores bool
	Profile                 string
	Timeout                 time.Duration
}

// A sample is the outcome of one run.
type sample struct {
	Case      string             `json:"case"`
	Metrics   map[string]float64 `json:"metrics"`
	Workers   int                `json:"workers"`
	Processes int                `json:"processes"`
	Sizes     map[string]int     `json:"sizes,omitempty"`
	RMAT      bool               `json:"rmat,omitempty"`
	Answer    Answer             `json:"answer,omitempty"`
}

// spawnTrial makes a run in new processes, whose heaps owe nothing to earlier runs.
func spawnTrial(ctx context.Context, r request, stderr io.Writer) (sample, error) {
	self, err := os.Executable()
	encoded, encodeErr := json.Marshal(r)
	if err := cmp.Or(err, encodeErr); err != nil {
		return sample{}, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), trialVariable+"="+string(encoded))
	return readSample(cmd, stderr)
}

// readSample runs a command, and decodes the last line that it prints.
func readSample(cmd *exec.Cmd, stderr io.Writer) (s sample, err error) {
	cmd.Stderr, cmd.WaitDelay = stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return s, err
	}
	out = bytes.TrimSpace(out)
	line := out[bytes.LastIndexByte(out, '\n')+1:]
	if err := json.Unmarshal(line, &s); err != nil {
		return s, fmt.Errorf("its last line, %.80q, is not a result: %w", line, err)
	}
	return s, nil
}

// serveTrial makes the run and exits, if that is what this process is for.
func serveTrial() {
	encoded := os.Getenv(trialVariable)
	if encoded == "" {
		return
	}
	var r request
	var s sample
	err := json.Unmarshal([]byte(encoded), &r)
	if err == nil {
		err = launch.Run(context.Background(), r.Launch, func(ctx context.Context, config timely.Config) (err error) {
			s, err = runTrial(ctx, r, config)
			return err
		})
	}
	if err == nil {
		err = printJSON(os.Stdout, s)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "bench: %s: %v\n", r.Case, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runTrial is one process's part. Only process 0 returns a sample.
func runTrial(ctx context.Context, r request, config timely.Config) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	cases, err := choose([]string{r.Case})
	if err != nil {
		return sample{}, err
	}
	if r.ShareCores && r.Launch.Processes > 1 {
		runtime.GOMAXPROCS(max(config.Workers, runtime.GOMAXPROCS(0)/r.Launch.Processes))
	}
	t := &Trial{Config: config, request: r, sample: sample{
		Case: r.Case, Workers: config.Workers, Processes: config.Cluster.Processes(),
		Metrics: map[string]float64{}, Sizes: map[string]int{},
	}}
	if err := t.profile(func() error { return cases[0].Run(ctx, t) }); err != nil {
		return sample{}, err
	}
	const peak = "peak bytes"
	*t.Tally(peak) = peakBytes()
	totals, err := t.addTallies(ctx, config)
	if err != nil || !t.First() {
		return sample{}, err
	}
	if totals[peak] > 0 {
		t.Report("peak_mib", float64(totals[peak])/(1<<20))
	}
	delete(totals, peak)
	t.sample.Answer = totals
	return t.sample, t.check(totals)
}

func (t *Trial) profile(work func() error) error {
	name := t.request.Profile
	if name == "" {
		return work()
	}
	if !t.First() {
		name = fmt.Sprint(name, ".", t.Config.Cluster.Process)
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

// addTallies gives process 0 the totals over all processes.
func (t *Trial) addTallies(ctx context.Context, config timely.Config) (Answer, error) {
	type count = timely.Pair[string, int64]
	g, totals := timely.NewGraph(), Answer{}
	counts := timely.Generate(g, "tallies", func(_ *timely.Vertex, out *timely.Output[count]) error {
		for _, counter := range t.tallies {
			out.Send(count{Key: counter.name, Value: counter.count})
		}
		return nil
	})
	timely.Subscribe(counts, func(_ uint64, counts []count) error {
		for _, c := range counts {
			totals[c.Key] += c.Value
		}
		return nil
	})
	config.Workers = 1
	return totals, timely.Run(ctx, g, config)
}

func (t *Trial) check(got Answer) error {
	if t.oracle == nil || len(got) == 0 {
		return errors.New("it does not check its answer: call Trial.Tally and Trial.Expect")
	}
	if want := t.oracle(); !maps.Equal(got, want) {
		return fmt.Errorf("wrong answer: got %v, want %v", got, want)
	}
	return nil
}
