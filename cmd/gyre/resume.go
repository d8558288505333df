package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/zeebo/xxh3"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// suspendGrace is how long an interrupted job waits for a last checkpoint.
const suspendGrace = 5 * time.Second

// idsParameter is the kind of id that a graph job computes with.
const idsParameter = "id width"

// recoveryFlags are the flags that let a job survive crashes.
type recoveryFlags struct {
	checkpoint string
	every      time.Duration
	health     string
}

func (f *recoveryFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.checkpoint, "checkpoint", "", "keep checkpoints at `DIR-or-URL`, and resume from the one there")
	flags.DurationVar(&f.every, "checkpoint-every", 10*time.Second, "take a checkpoint this `often`")
	flags.StringVar(&f.health, "health", "", "serve /healthz and /readyz at `ADDR`")
}

func (f *recoveryFlags) check(flags *pflag.FlagSet) error {
	switch {
	case f.checkpoint == "" && flags.Changed("checkpoint"):
		return errors.New("--checkpoint is empty")
	case f.checkpoint == "" && flags.Changed("checkpoint-every"):
		return errors.New("--checkpoint-every needs --checkpoint")
	case f.every <= 0:
		return fmt.Errorf("--checkpoint-every is %v and must be more than 0", f.every)
	}
	return nil
}

// resumption is what a session knows of its checkpoints.
type resumption struct {
	saved map[string]string // the parameters of the one that it found
	grown map[string]bool   // the parameters of inputs that have only been appended to
}

func (s *session) checkpointed() bool { return s.recovery.checkpoint != "" }

// delivers reports that rows go to the file of -o exactly once, whatever crashes.
func (s *session) delivers() bool { return s.checkpointed() && s.output != "" && s.output != "-" }

// openCheckpoints readies the session for --checkpoint, if it is given.
func (s *session) openCheckpoints(ctx context.Context, inputs []string) error {
	s.parameters["job"] = s.name
	if !s.checkpointed() {
		return s.noteCopies(inputs)
	}
	store, err := openStore(ctx, s.recovery.checkpoint)
	if err != nil {
		return err
	}
	info, err := checkpoint.Describe(ctx, store)
	if err != nil && !errors.Is(err, checkpoint.ErrNone) {
		return fmt.Errorf("%s: %w", s.recovery.checkpoint, err)
	}
	s.resumption.saved, s.resumption.grown = info.Parameters, map[string]bool{}
	s.launch.Checkpoints = timely.Checkpoints{Store: store, Every: s.recovery.every}
	return s.noteInputs(inputs)
}

// checkReplayable refuses, with --checkpoint, an input that cannot be read twice.
func (s *session) checkReplayable(path string) error {
	if info, err := os.Stat(path); !s.checkpointed() || path != "-" && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
		return nil
	}
	_, name := s.copies.path(path)
	return fmt.Errorf("%s cannot be read again after a crash: with --checkpoint, give a regular file", name)
}

// noteInputs makes the contents of some files parameters of the job.
func (s *session) noteInputs(paths []string) error {
	if !s.checkpointed() {
		return nil
	}
	r := &s.resumption
	for i, path := range paths {
		if err := s.checkReplayable(path); err != nil {
			return err
		}
		name := fmt.Sprintf("input %d (%s)", i+1, filepath.Base(path))
		var known int64
		_, _ = fmt.Sscan(r.saved[name], &known) // 0 if there is none
		start, whole, err := digest(path, known)
		if err != nil {
			return err
		}
		s.parameters[name], r.grown[name] = whole, start == r.saved[name]
	}
	return nil
}

// noteCopies makes the sizes and ends of the files that each host reads parameters of the job,
// so that a stale or half-copied one is refused.
func (s *session) noteCopies(paths []string) error {
	const end = 64 << 10
	if len(s.launch.Hosts) == 0 {
		return nil
	}
	for i, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue // the reader reports a missing one
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		hash := xxh3.New()
		_, err = io.Copy(hash, io.MultiReader(io.NewSectionReader(file, 0, end), io.NewSectionReader(file, max(0, info.Size()-end), end)))
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		s.parameters[fmt.Sprint("input ", i+1)] = fmt.Sprintf("%d bytes whose ends hash to %016x", info.Size(), hash.Sum64())
	}
	return nil
}

// digest describes the first n bytes of a file, and all of it.
func digest(path string, n int64) (start, whole string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	hash, size := xxh3.New(), int64(0)
	add := func(r io.Reader) string {
		read, failure := io.Copy(hash, r)
		size, err = size+read, errors.Join(err, failure)
		return fmt.Sprintf("%d bytes with the hash %016x", size, hash.Sum64())
	}
	start = add(io.LimitReader(file, n))
	whole = add(file)
	return start, whole, err
}

// widerIDs names the empty object that says that a job has needed ids of a kind. Until its first
// checkpoint, nothing else would tell a process that replaces a lost one.
func widerIDs(kind graphio.IDKind) string { return fmt.Sprint("gyre-ids-", int(kind)) }

// savedIDs returns the narrowest ids that the store does not rule out.
func (s *session) savedIDs(ctx context.Context) (graphio.IDKind, error) {
	if !s.checkpointed() {
		return 0, nil
	}
	objects, err := s.launch.Checkpoints.Store.List(ctx)
	width, _ := strconv.Atoi(s.resumption.saved[idsParameter]) // 0 if there is none
	for kind := graphio.NameIDs; int(kind) > width; kind-- {
		if _, needed := objects[widerIDs(kind)]; needed {
			return kind, err
		}
	}
	return graphio.IDKind(width), err
}

// saveIDs notes that the job is about to start again with wider ids.
func (s *session) saveIDs(ctx context.Context, kind graphio.IDKind) error {
	if !s.checkpointed() {
		return nil
	}
	if err := s.launch.Checkpoints.Store.Create(ctx, widerIDs(kind)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// checkpoints returns the settings for the session's next computation. That runs
// again from the start if all that differs is longer inputs or wider ids.
func (s *session) checkpoints() timely.Checkpoints {
	settings, r := s.config.Checkpoints, &s.resumption
	if settings.Parameters = maps.Clone(s.parameters); settings.Store == nil {
		return settings
	}
	tolerable := func(name, _ string) bool { return name == idsParameter || r.grown[name] }
	then, now := maps.Clone(r.saved), maps.Clone(s.parameters)
	differs := !maps.Equal(then, now)
	maps.DeleteFunc(then, tolerable)
	maps.DeleteFunc(now, tolerable)
	settings.StartOver = r.saved != nil && differs && maps.Equal(then, now)
	if r.saved == nil { // whatever is there when ids next widen is this session's
		r.saved = settings.Parameters
	}
	return settings
}

// started notes that a computation is running, and says where it resumed.
func (s *session) started(c *timely.Computation) {
	s.running.Store(c)
	if epoch := c.Durable(); epoch > 0 && s.first() {
		s.bar.hide()
		fmt.Fprintf(s.stderr, "%s: resuming after epoch %d, from %s\n", s.name, epoch-1, s.recovery.checkpoint)
		if !s.delivers() {
			fmt.Fprintf(s.stderr, "%s: the rows up to there went to an earlier run's output, and are not written again\n", s.name)
		}
	}
}

// suspendOn returns a context that ends after interrupt does, once the running
// computation has had time for a last checkpoint.
func (s *session) suspendOn(interrupt context.Context) (_ context.Context, release func()) {
	if !s.checkpointed() {
		return interrupt, func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupt))
	stop := context.AfterFunc(interrupt, func() {
		defer cancel()
		if c := s.running.Load(); c != nil && !c.Recovery().Recovering {
			grace, over := context.WithTimeout(ctx, suspendGrace)
			defer over()
			_ = c.Suspend(grace) // without it, the checkpoint before serves
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// deliver is [emit] for a file that is to end the same whatever crashes.
func deliver[T any](s *session, result timely.Stream[T], write format[T]) *timely.Probe {
	file := connect.File(s.output, nil, func(w io.Writer, epoch timely.Epoch[T]) error {
		s.out.w = w
		return write(s.out, epoch.Number, epoch.Records)
	})
	return timely.Deliver(result, "output", file)
}

// withCheckpointAdvice says what to do about a checkpoint that cannot be resumed.
func (s *session) withCheckpointAdvice(err error) error {
	says := func(text string) bool { return err != nil && strings.Contains(err.Error(), text) } // from another process, only text
	switch {
	case says(timely.ErrIncompatible.Error()):
		return fmt.Errorf("%s: %w; to start afresh, give --checkpoint an empty place", s.recovery.checkpoint, err)
	case says("output is missing"), says("the output written before the checkpoint"):
		return fmt.Errorf("%s does not hold the rows written before the checkpoint in %s: restore it, or to start afresh, give --checkpoint an empty place",
			s.output, s.recovery.checkpoint)
	}
	return err
}
