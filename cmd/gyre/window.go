package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

func init() {
	commands = append(commands, func(in *invocation) *cobra.Command {
		w := new(windowJob)
		command := &cobra.Command{
			Use:   "window FILE --time COL [--key COL] [--sum COL] (--tumble 1h | --slide 1h --step 15m | --session 30m)",
			Short: "Count and sum the rows of a CSV or JSON Lines file in windows of time",
			Args: func(_ *cobra.Command, args []string) error {
				if len(args) != 1 {
					return errors.New("window needs one FILE, a quoted glob, or - for standard input")
				}
				return nil
			},
			DisableFlagsInUseLine: true,
		}
		w.register(command.Flags())
		return in.job(command, job{check: w.check, run: w.run})
	})
}

// windowEvent is a row of the input.
type windowEvent struct {
	Time time.Time
	Key  string
	Sum  float64 `csv:",omitempty" json:",omitempty"`
}

// Validate has the reader name the line of a time that is out of range.
func (e *windowEvent) Validate() error {
	_, err := window.At(e.Time)
	return err
}

type (
	windowTotals = window.Two[int64, float64]
	windowRow    = window.Result[string, windowTotals]
)

func (w *windowJob) run(ctx context.Context, s *session, args []string) error {
	w.describe(s.parameters)
	info, err := os.Stat(args[0])
	live := w.read.Follow || args[0] == "-" || err == nil && !info.Mode().IsRegular()
	if !w.read.Follow {
		// The windows that the end of the input closed would be wrong for a longer one.
		paths, _ := filepath.Glob(args[0]) // the reader reports a bad pattern
		if err == nil || args[0] == "-" {
			paths = args
		}
		if err := s.noteInputs(paths); err != nil {
			return err
		}
	}

	g := timely.NewGraph()
	rows, timeOf := connect.Read[windowEvent](g, args[0], w.read), func(e windowEvent) time.Time { return e.Time }
	var events window.Stream[windowEvent]
	var late window.Late[windowEvent]
	if w.lateness.set {
		events, late = window.AssignInOrder(rows, timeOf, w.lateness.span)
	} else {
		events, late = window.Assign(rows, timeOf, window.Unbounded)
	}
	// Sessions close in order of their ends, and are written in order of their starts.
	kind, reorder := w.kind, w.session.set && w.lateness.set
	if reorder && live {
		kind = kind.Early()
	} else if reorder {
		events, _ = window.FromEvents(events.Events(), window.Unbounded)
	}
	values := window.KeyBy(events, func(e windowEvent) (string, float64) { return e.Key, e.Sum })
	var results timely.Stream[windowRow]
	if w.sum == "" {
		count := window.Count[float64]()
		results = window.Aggregate(values, kind, window.Aggregator[float64, int64, windowTotals]{
			Add: count.Add, Merge: count.Merge, Result: func(n *int64) windowTotals { return windowTotals{First: *n} },
		}).Values()
	} else {
		results = window.Aggregate(values, kind, window.Both(window.Count[float64](), window.FloatSum())).Values()
	}
	if reorder && live {
		results = inOrderOfStart(results)
	}
	if w.read.Follow && !s.delivers() {
		emitFollowed(s, results, w.writeRows)
	} else {
		emit(s, results, w.writeRows)
	}
	// A followed file's job ends only by an interrupt, which must not hide the rows left out.
	if err = s.compute(ctx, g, nil); w.lateness.set && s.first() && (err == nil || late.Count() > 0) {
		fmt.Fprintf(s.stderr, "window: %s left out, more than %v behind an earlier row\n", counted(int(late.Count()), "late row"), &w.lateness)
	}
	if err != nil {
		return withWindowFlags(err)
	}
	return nil
}

// withWindowFlags makes a reader's advice name our flags in place of its options.
func withWindowFlags(err error) error {
	text := plainest(err).Error()
	if advised := optionFlags.Replace(text); advised != text {
		return errors.New(advised)
	}
	return err
}
