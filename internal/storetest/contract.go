package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"strconv"
	"sync"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
)

// Contract tests what checkpoint.Store promises. Each call of open returns an empty store.
func Contract(t *testing.T, open func(*testing.T) snapshot.Store) {
	t.Run("objects", func(t *testing.T) { objects(t, open(t)) })
	t.Run("one creator wins", func(t *testing.T) { oneCreatorWins(t, open(t)) })
	t.Run("checkpoints", func(t *testing.T) {
		store, job := open(t), Job{Seed: 1}
		durable, err := job.Run(t.Context(), store, 5)
		must(t, err)
		job.Recover(t, store, durable, 25)
	})
	t.Run("two runs", func(t *testing.T) {
		store, job := open(t), Job{Seed: 2}
		first, _, err := snapshot.Open(t.Context(), store)
		must(t, err)
		durable, err := job.Run(t.Context(), store, 4)
		must(t, err)
		is(t, first.Commit(t.Context(), job.Description(1)), snapshot.ErrFenced)
		job.Recover(t, store, durable, 6)
	})
}

func objects(t *testing.T, store snapshot.Store) {
	ctx, p := t.Context(), make([]byte, 4)
	if found := Contents(t, store); len(found) != 0 {
		t.Fatalf("a new store holds %q", found)
	}
	is(t, store.ReadAt(ctx, "a", p, 0), fs.ErrNotExist)
	must(t, store.Delete(ctx, "a"))

	piece := []byte("0123")
	must(t, store.Create(ctx, "a", piece, nil, []byte("456789")))
	clear(piece)
	must(t, store.Create(ctx, "empty"))
	is(t, store.Create(ctx, "a", []byte("other")), fs.ErrExist)
	want := map[string][]byte{"a": []byte("0123456789"), "empty": {}}
	if found := Contents(t, store); !maps.EqualFunc(found, want, bytes.Equal) {
		t.Fatalf("the store holds %q, want %q", found, want)
	}

	if must(t, store.ReadAt(ctx, "a", p, 6)); string(p) != "6789" {
		t.Errorf("read %q, want 6789", p)
	}
	for _, offset := range []int64{7, 10, 100} {
		is(t, store.ReadAt(ctx, "a", p, offset), io.EOF)
	}
	is(t, store.ReadAt(ctx, "empty", p, 0), io.EOF)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	is(t, store.Create(cancelled, "b", p), context.Canceled)
	is(t, store.ReadAt(cancelled, "a", p, 0), context.Canceled)
	is(t, store.Delete(cancelled, "a"), context.Canceled)

	must(t, store.Delete(ctx, "a"))
	is(t, store.ReadAt(ctx, "a", p, 0), fs.ErrNotExist)
	must(t, store.Create(ctx, "a", p))
}

func oneCreatorWins(t *testing.T, store snapshot.Store) {
	var errs [16][3]error // by name and creator
	var group sync.WaitGroup
	for name := range errs {
		for i := range errs[name] {
			group.Go(func() { errs[name][i] = store.Create(t.Context(), strconv.Itoa(name), []byte{byte(i)}) })
		}
	}
	group.Wait()
	for name := range errs {
		winner := make([]byte, 1)
		must(t, store.ReadAt(t.Context(), strconv.Itoa(name), winner, 0))
		for i, err := range errs[name] {
			if i == int(winner[0]) {
				must(t, err)
			} else {
				is(t, err, fs.ErrExist)
			}
		}
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}
