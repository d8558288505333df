package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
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

// claim takes the first free attempt number above after. Claims are never deleted, so
// no number is given twice, however long a process sleeps between two steps.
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
	err := store.ReadAt(ctx, attemptName(a.Number+1), make([]byte, 1), 0)
	if err == nil || errors.Is(err, io.EOF) {
		return a.fenced()
	} else if errors.Is(err, fs.ErrNotExist) {
		var ours bool
		if ours, err = holds(ctx, store, attemptName(a.Number), a.claimText()); ours {
			return nil
		} else if err == nil {
			return errForeign
		}
	}
	return fmt.Errorf("checking the claim on the checkpoint store: %w", err)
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
