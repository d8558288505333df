package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/launch"
)

// A job is a command that takes the common flags and writes rows.
type job struct {
	// check, if set, reports wrong usage before anything is opened.
	check func(args []string) error
	// inputs, if set, lists the paths that every process reads. See [copies].
	inputs func(args []string) []string
	// run is called in every process.
	run func(ctx context.Context, s *session, args []string) error
}

// commonFlags are the flags of every job.
type commonFlags struct {
	launch    launch.Flags
	output    string
	recovery  recoveryFlags
	dashboard string
}

func (f *commonFlags) register(command *cobra.Command) {
	command.Flags().StringVarP(&f.output, "output", "o", "", "write to `FILE`, by way of FILE.partial")
	f.recovery.register(command.Flags())
	command.Flags().StringVar(&f.dashboard, "dashboard", "", "serve a live page and /metrics at `ADDR`, on loopback if it names no host")
	cluster := flag.NewFlagSet("", flag.ContinueOnError)
	f.launch.Register(cluster)
	command.Flags().AddGoFlagSet(cluster)
}

func (f *commonFlags) check() error {
	if f.launch.Workers > exchange.Groups/max(1, f.launch.Processes, len(f.launch.Hosts)) {
		return fmt.Errorf("--workers is %d, and all processes together may have at most %d", f.launch.Workers, exchange.Groups)
	}
	return f.launch.Validate()
}

// job makes a command run a job. Add the job's own flags first, to list them first.
func (in *invocation) job(command *cobra.Command, j job) *cobra.Command {
	flags := new(commonFlags)
	flags.register(command)
	command.Flags().SortFlags = false
	command.RunE = func(command *cobra.Command, args []string) error {
		err := cmp.Or(flags.check(), flags.recovery.check(command.Flags()))
		if err == nil && j.check != nil {
			err = j.check(args)
		}
		var inputs []string
		if j.inputs != nil {
			inputs = j.inputs(args)
		}
		if i := slices.Index(inputs, "-"); err == nil && i >= 0 && slices.Contains(inputs[i+1:], "-") {
			err = errStdinTwice
		}
		if err != nil {
			return err
		}
		in.started = true
		s := &session{invocation: in, commonFlags: flags, name: command.Name(), parameters: map[string]string{}}
		return s.launchAll(command.Context(), inputs, func(ctx context.Context) error { return j.run(ctx, s, args) })
	}
	return command
}

var errStdinTwice = errors.New("standard input (-) can be read only once")

// A session is one process's part in a job.
type session struct {
	*invocation
	*commonFlags
	name string
	// parameters is for the job to fill with the flags that its result depends on.
	parameters map[string]string
	config     timely.Config
	out        *output // discards, except in process 0
	bar        *bar
	resumption resumption
	running    atomic.Pointer[timely.Computation]
}

func (s *session) first() bool { return s.config.Cluster.Process == 0 }

// launchAll runs a job's program in every process. The output gets its name only
// once all local processes have succeeded.
func (s *session) launchAll(ctx context.Context, inputs []string, program func(context.Context) error) (err error) {
	began := time.Now()
	if err := s.openCheckpoints(ctx, inputs); err != nil {
		return err
	}
	ctx, release := s.suspendOn(ctx)
	defer release()
	if s.launch.Processes > 1 {
		defer s.copies.close()
		if err := s.copies.make(ctx, inputs); err != nil {
			return err
		}
		s.launch.Args = append(s.copies.flags(), s.args...)
	}
	s.out, s.bar = &output{w: io.Discard}, new(bar)
	err = launch.Run(ctx, s.launch, func(ctx context.Context, config timely.Config) (err error) {
		s.config = config
		stop, err := s.serveHealth(ctx)
		if err != nil {
			return err
		}
		defer stop()
		hide, err := s.serveDashboard()
		if err != nil {
			return err
		}
		defer hide()
		if s.first() && !s.delivers() {
			if err := s.out.open(ctx, s.output, s.stdout); err != nil {
				return err
			}
		}
		if s.first() {
			s.bar.show(s.stderr, s.name)
			defer s.bar.hide()
		}
		return program(ctx)
	})
	if err = errors.Join(err, s.out.close(err == nil)); err == nil && s.first() {
		workers := s.config.Workers * s.config.Cluster.Processes()
		fmt.Fprintf(s.stderr, "%s: %s in %v on %s\n", s.name, counted(s.out.rows, "row"), rounded(time.Since(began)), counted(workers, "worker"))
	}
	return err
}

// compute is where every job's computation starts and ends. Drive, if set, feeds it.
func (s *session) compute(ctx context.Context, g *timely.Graph, drive func(*timely.Computation) error) (err error) {
	defer func() { err = s.withCheckpointAdvice(err) }()
	config := s.config
	config.Checkpoints = s.checkpoints()
	computation, err := timely.Start(ctx, g, config)
	if err != nil {
		return err
	}
	defer computation.Close()
	s.started(computation)
	if drive != nil {
		if err := drive(computation); err != nil {
			return err
		}
	}
	return computation.Finish(ctx)
}

// plainest drops the stage and worker from a fault in a file, which names its place.
func plainest(err error) error {
	if fault, ok := errors.AsType[*textfile.Error](err); ok {
		return fault
	}
	return err
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// rounded keeps three digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
