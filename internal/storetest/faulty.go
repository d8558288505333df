// Package storetest helps to test checkpoint stores and the code that uses them.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"

	"github.com/gyre/gyre/internal/snapshot"
)

// ErrInjected is the error of a call that a [Faulty] store was told to fail.
var ErrInjected = errors.New("injected store failure")

// A Fault is what happens to one call.
type Fault int

const (
	// None lets the call through.
	None Fault = iota
	// Refuse fails the call before it has any effect.
	Refuse
	// LoseAnswer carries the call out and then fails it.
	LoseAnswer
	// Tear fails a Create half way, leaving a partial file as a crash does in a folder.
	// Other calls are refused.
	Tear
	// Repeat carries the call out twice and returns the second answer, as a client
	// that retries does.
	Repeat
)

// Failures are the faults that make a call fail.
var Failures = []Fault{Refuse, LoseAnswer, Tear}

func (f Fault) String() string {
	return [...]string{"None", "Refuse", "LoseAnswer", "Tear", "Repeat"}[f]
}

// A Call is one use of a store.
type Call struct {
	Step int    // counts calls, from 0
	Op   string // "Create", "ReadAt", "List" or "Delete"
	Name string
}

// Faulty is a view of a store that fails on request. Give each attempt its own view of
// one store, and set the fields before the first call.
type Faulty struct {
	Store snapshot.Store
	// Decide, if set, is asked before each call, perhaps concurrently. It may block,
	// to freeze the caller, or use the store itself, to interleave another run.
	Decide func(Call) Fault
	// Capacity, if positive, is how many bytes the store holds. A Create that would
	// pass it fails with ENOSPC.
	Capacity int64

	space sync.Mutex // held from measuring the free space until it is used
	mu    sync.Mutex
	stats Stats
}

// Stats counts what has been asked of a store.
type Stats struct {
	Calls, Reads  int
	Written, Read int64 // bytes
}

// FailAt returns a view in which one call meets the fault.
func FailAt(store snapshot.Store, step int, fault Fault) *Faulty {
	return &Faulty{Store: store, Decide: func(c Call) Fault {
		if c.Step == step {
			return fault
		}
		return None
	}}
}

// CrashAt returns a view in which one call meets the fault and all later ones are
// refused, as if the process had died.
func CrashAt(store snapshot.Store, step int, fault Fault) *Faulty {
	return &Faulty{Store: store, Decide: func(c Call) Fault {
		switch {
		case c.Step < step:
			return None
		case c.Step == step:
			return fault
		}
		return Refuse
	}}
}

// Stats returns the counts so far. A step was reached if it is less than Calls.
func (f *Faulty) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stats
}

func (f *Faulty) call(op, name string, bytes int64, do, tear func() error) error {
	f.mu.Lock()
	call := Call{f.stats.Calls, op, name}
	f.stats.Calls++
	switch op {
	case "Create":
		f.stats.Written += bytes
	case "ReadAt":
		f.stats.Reads++
		f.stats.Read += bytes
	}
	f.mu.Unlock()

	fault := None
	if f.Decide != nil {
		fault = f.Decide(call)
	}
	switch {
	case fault == None:
		return do()
	case fault == Repeat:
		_ = do()
		return do()
	case fault == LoseAnswer:
		_ = do()
	case fault == Tear && tear != nil:
		_ = tear()
	}
	return fmt.Errorf("%s %s: %w", op, name, ErrInjected)
}

// Create implements checkpoint.Store.
func (f *Faulty) Create(ctx context.Context, name string, data ...[]byte) error {
	var size int64
	for _, piece := range data {
		size += int64(len(piece))
	}
	return f.call("Create", name, size, func() error {
		if f.Capacity > 0 {
			f.space.Lock()
			defer f.space.Unlock()
			if used, err := Size(ctx, f.Store); err != nil {
				return err
			} else if used+size > f.Capacity {
				return &fs.PathError{Op: "write", Path: name, Err: syscall.ENOSPC}
			}
		}
		return f.Store.Create(ctx, name, data...)
	}, func() error {
		return f.Store.Create(ctx, name+snapshot.Partial+"0123456789abcdef", data[:len(data)/2]...)
	})
}

// ReadAt implements checkpoint.Store.
func (f *Faulty) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return f.call("ReadAt", name, int64(len(p)), func() error { return f.Store.ReadAt(ctx, name, p, offset) }, nil)
}

// List implements checkpoint.Store.
func (f *Faulty) List(ctx context.Context) (sizes map[string]int64, err error) {
	err = f.call("List", "", 0, func() (err error) {
		sizes, err = f.Store.List(ctx)
		return err
	}, nil)
	if err != nil {
		return nil, err
	}
	return sizes, nil
}

// Delete implements checkpoint.Store.
func (f *Faulty) Delete(ctx context.Context, name string) error {
	return f.call("Delete", name, 0, func() error { return f.Store.Delete(ctx, name) }, nil)
}
