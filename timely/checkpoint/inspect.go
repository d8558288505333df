package checkpoint

import (
	"context"
	"errors"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
)

// ErrNone is returned by [Describe] and [Verify] for a store to which nothing has been committed.
var ErrNone = errors.New("there is no checkpoint")

// Info describes a checkpoint.
type Info struct {
	Number     uint64    // counts the checkpoints committed to the store, from 1
	Epoch      uint64    // the last epoch that it covers
	Time       time.Time // when it was taken
	Attempt    uint64    // counts the starts and restarts on the store, from 1
	Version    string    // of the dataflow, as its program states it
	Parameters map[string]string
	Processes  int
	Workers    int     // in each process
	Bytes      int64   // of all states, as stored
	States     []State // ordered by stage and name
}

// State describes one state of one stage in a checkpoint.
type State struct {
	Stage, Name string
	Parts       int
	Bytes       int64 // as stored
}

// Describe gives the checkpoint that a computation would resume from, and lists what is
// in it. It reads only manifests and writes nothing, so a computation may be running.
func Describe(ctx context.Context, store Store) (Info, error) {
	return describe(snapshot.Latest(ctx, store))
}

// Verify is [Describe], but also reads, checks and decompresses everything that a
// computation would load. It starts again if a running computation replaces what it is
// reading.
func Verify(ctx context.Context, store Store) (Info, error) {
	return describe(snapshot.Verify(ctx, store))
}

func describe(c *snapshot.Checkpoint, err error) (Info, error) {
	if err != nil {
		return Info{}, err
	} else if c == nil {
		return Info{}, ErrNone
	}
	info := Info{
		Number: c.Number, Epoch: c.Epoch, Time: c.Time, Attempt: c.Attempt.Number,
		Version: c.Version, Parameters: c.Parameters, Processes: c.Processes, Workers: c.Workers,
	}
	var state *State
	for _, key := range c.Keys() {
		if state == nil || state.Stage != key.Stage || state.Name != key.State {
			info.States = append(info.States, State{Stage: key.Stage, Name: key.State})
			state = &info.States[len(info.States)-1]
		}
		size := c.Size(key)
		state.Parts++
		state.Bytes += size
		info.Bytes += size
	}
	return info, nil
}
