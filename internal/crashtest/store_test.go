package crashtest

import (
	"errors"
	"maps"
	"slices"
	"syscall"
	"testing"

	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

var short = workload{epochs: 6, size: 1, flat: true}

// feed runs the short workload up to an epoch, with a checkpoint after every other one.
// It finishes the computation if that is the last.
func feed(t *testing.T, store checkpoint.Store, workers int, out *book, until int) error {
	config := alone(store, workers)
	config.Checkpoints.Every, config.BatchBytes = -1, 0
	g := timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	timely.Deliver(short.build(numbers), "book", &pen{book: out})
	c, err := timely.Start(t.Context(), g, config)
	if err != nil {
		return err
	}
	defer c.Close()
	for epoch := int(c.Epoch()); epoch < until && err == nil; epoch++ {
		for split := range splits {
			err = errors.Join(err, input.Send(t.Context(), short.numbers(epoch, split)...))
		}
		if c.Advance()%2 == 1 {
			err = errors.Join(err, c.Checkpoint(t.Context()))
		}
	}
	if err != nil || until < short.epochs {
		return err
	}
	return c.Finish(t.Context())
}

// resumes requires that a healthy store and a book lead to the right output.
func resumes(t *testing.T, store checkpoint.Store, out *book) {
	t.Helper()
	wantPrefix(t, out.String(), short.want())
	check(t, feed(t, store, 3, out, short.epochs))
	wantText(t, out.String(), short.want())
}

// That includes the very first checkpoint, with one worker's part of two written.
func TestAStoreThatFailsAtEveryStep(t *testing.T) {
	t.Parallel()
	views := []func(checkpoint.Store, int, storetest.Fault) *storetest.Faulty{
		func(s checkpoint.Store, step int, f storetest.Fault) *storetest.Faulty {
			return storetest.FailAt(s, step, f)
		},
		func(s checkpoint.Store, step int, f storetest.Fault) *storetest.Faulty {
			return storetest.CrashAt(s, step, f)
		},
	}
	failures := 0
	for _, view := range views {
		for _, fault := range storetest.Failures {
			for step, reached := 0, true; reached; step++ {
				store, out := checkpoint.Memory(), new(book)
				faulty := view(store, step, fault)
				err := feed(t, faulty, 2, out, 4)
				if err == nil {
					err = feed(t, faulty, 2, out, short.epochs)
				}
				if reached = step < faulty.Stats().Calls; err != nil && !errors.Is(err, storetest.ErrInjected) {
					t.Fatalf("%v at step %d: %v", fault, step, err)
				} else if err != nil {
					failures++
				}
				resumes(t, store, out)
			}
		}
	}
	if t.Log(failures, "runs failed and resumed"); failures == 0 {
		t.Error("no fault was noticed")
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	for capacity := int64(1); ; capacity += 1 + capacity/4 {
		store, out := checkpoint.Memory(), new(book)
		err := feed(t, &storetest.Faulty{Store: store, Capacity: capacity}, 2, out, short.epochs)
		if resumes(t, store, out); err == nil && capacity > 1 {
			return
		} else if !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("with room for %d bytes: %v", capacity, err)
		}
	}
}

func TestFlippedBitsAndCutFiles(t *testing.T) {
	t.Parallel()
	sound, before := checkpoint.Memory(), new(book)
	check(t, feed(t, sound, 2, before, 4))
	contents, refused := storetest.Contents(t, sound), 0
	for name, data := range contents {
		for at := 0; at < len(data); at += 1 + len(data)/6 {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			for _, damaged := range [][]byte{flipped, data[:at]} {
				store, out := checkpoint.Memory(), &book{text: slices.Clone(before.text), position: before.position}
				changed := maps.Clone(contents)
				changed[name] = damaged
				storetest.Put(t, store, changed)
				switch err := feed(t, store, 2, out, short.epochs); {
				case err == nil:
					wantText(t, out.String(), short.want())
				case errors.Is(err, checkpoint.ErrDamaged), errors.Is(err, checkpoint.ErrFormat):
					// A worker whose share is sound may commit output before another finds the damage.
					wantPrefix(t, before.String(), out.String())
					wantPrefix(t, out.String(), short.want())
					refused++
				default:
					t.Fatalf("%s at byte %d: %v", name, at, err)
				}
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

// A second run takes the store over, and finishes, at each step of the first.
func TestTwoRunsOnOneStore(t *testing.T) {
	t.Parallel()
	fenced := 0
	for step, reached := 0, true; reached; step++ {
		store, out := checkpoint.Memory(), new(book)
		var second error
		first := &storetest.Faulty{Store: store, Decide: func(call storetest.Call) storetest.Fault {
			if call.Step == step {
				second = feed(t, store, 1, out, short.epochs)
			}
			return storetest.None
		}}
		err := feed(t, first, 2, out, short.epochs)
		check(t, second)
		if reached = step < first.Stats().Calls; errors.Is(err, checkpoint.ErrFenced) || errors.Is(err, errStalePen) {
			fenced++
		} else if err != nil {
			t.Fatalf("step %d: %v", step, err)
		}
		wantText(t, out.String(), short.want())
		resumes(t, store, out)
	}
	if fenced == 0 {
		t.Error("the first run was never fenced")
	}
}

func TestLostOutputIsAnError(t *testing.T) {
	store := checkpoint.Memory()
	check(t, feed(t, store, 2, new(book), short.epochs))
	wantError(t, feed(t, store, 2, new(book), short.epochs), "output is missing")
}
