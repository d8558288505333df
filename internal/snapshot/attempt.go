package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
)

// An Attempt is the right to write to a store, until the next one is claimed.
type Attempt struct {
	Number uint64 // from 1; greater than that of every earlier attempt on the store
	ID     uint64 // random
	Job    uint64 // random, and the same for all attempts on the store until one starts over
}

func (e *encoder) attempt(a Attempt) { e.uint(a.Number); e.uint(a.ID); e.uint(a.Job) }
func (d *decoder) attempt() Attempt  { return Attempt{d.uint(), d.uint(), d.uint()} }

var errForeign = errors.New("the checkpoint store does not hold this run's claim: " +
	"it has been emptied, or the processes do not share one store")

func (a Attempt) claimText() []byte { return fmt.Appendf(nil, "%016x\n", a.ID) }

// keptClaims is how many of the newest claims stay in a store.
const keptClaims = 32

// dropClaims deletes old claims, once a manifest of this attempt is published. It goes from
// the oldest up, so an attempt loses its own claim before the one that fences it.
func (a Attempt) dropClaims(ctx context.Context, store Store, objects listing) error {
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if o := parseName(name); o.kind == "attempt" && !o.partial && o.number+keptClaims <= a.Number {
			if err := store.Delete(ctx, name); err != nil {
				return fmt.Errorf("deleting an old claim on the checkpoint store: %w", err)
			}
		}
	}
	return nil
}

// claim takes the first free attempt number above after. A process that has slept since it
// looked may get one that was deleted, and then finds a later attempt's manifest.
func claim(ctx context.Context, store Store, after uint64) (Attempt, error) {
	for a := (Attempt{Number: after + 1, ID: rand.Uint64()}); ; a.Number++ {
		err := create(ctx, store, attemptName(a.Number), a.claimText())
		if err == nil {
			return a, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return Attempt{}, fmt.Errorf("claiming the checkpoint store: %w", err)
		}
	}
}

// create is Store.Create for data that no one else would write. A request that was
// sent again because its answer was lost finds its own object, which is success.
func create(ctx context.Context, store Store, name string, data []byte) error {
	err := store.Create(ctx, name, data)
	if errors.Is(err, fs.ErrExist) {
		if same, readErr := holds(ctx, store, name, data); same || readErr != nil {
			return readErr
		}
	}
	return err
}

// holds reports whether an object exists and starts with data.
func holds(ctx context.Context, store Store, name string, data []byte) (bool, error) {
	found := make([]byte, len(data))
	err := store.ReadAt(ctx, name, found, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
		return false, nil
	}
	return err == nil && bytes.Equal(found, data), err
}

// Check returns nil if a is still the store's newest attempt, and an error that matches
// [ErrFenced] if a later one has begun.
func (a Attempt) Check(ctx context.Context, store Store) error {
	// The order of these reads is the reverse of that in which claims are deleted.
	err := store.ReadAt(ctx, attemptName(a.Number+1), make([]byte, 1), 0)
	if err == nil || errors.Is(err, io.EOF) {
		return a.fenced()
	} else if errors.Is(err, fs.ErrNotExist) {
		var ours bool
		if ours, err = holds(ctx, store, attemptName(a.Number), a.claimText()); ours {
			return nil
		} else if err == nil {
			return a.explainLoss(ctx, store)
		}
	}
	return fmt.Errorf("checking the claim on the checkpoint store: %w", err)
}

// explainLoss says why the attempt's claim is not in the store.
func (a Attempt) explainLoss(ctx context.Context, store Store) error {
	objects, err := list(ctx, store)
	if err != nil {
		return err
	} else if objects.highest("attempt") >= a.Number+keptClaims {
		return a.fenced()
	}
	return errForeign
}

func (a Attempt) fenced() error {
	return fmt.Errorf("%w: this is attempt %d, and a later one has begun", ErrFenced, a.Number)
}

// explain replaces an error by its likely cause if the attempt has been fenced, since
// its successor deletes what it reads and writes.
func (a Attempt) explain(ctx context.Context, store Store, err error) error {
	if err != nil && errors.Is(a.Check(ctx, store), ErrFenced) {
		return a.fenced()
	}
	return err
}

// Join returns the checkpoint that [Open] returned to the process that began the
// attempt, or nil if there is none. Call it before the attempt's first commit. It fails
// if the attempt has been fenced, or if store is not the one that was opened.
func Join(ctx context.Context, store Store, a Attempt) (*Checkpoint, error) {
	c, err := Latest(ctx, store)
	if err == nil {
		err = a.Check(ctx, store)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Finish records that the attempt has run its job to the end, and committed all output.
func (a Attempt) Finish(ctx context.Context, store Store) error {
	return create(ctx, store, finishedName(a.Number), a.claimText())
}

// Finished returns the number of the store's newest attempt if that called [Attempt.Finish],
// and otherwise 0.
func Finished(ctx context.Context, store Store) (uint64, error) {
	objects, err := list(ctx, store)
	if number := objects.highest("finished"); number == objects.highest("attempt") {
		return number, err
	}
	return 0, err
}
