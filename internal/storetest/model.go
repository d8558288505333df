package storetest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
)

// A Model is the chunks that each part should have.
type Model map[snapshot.Key][]string

// A Job stands in for a computation with two workers. Its changes depend only on its
// seed and the epoch, so the right contents of any checkpoint are known.
type Job struct {
	Seed     uint64
	MaxChunk int // 0 means 200 bytes
}

// step makes an epoch's changes to the model and returns the same for each worker.
func (j Job) step(epoch uint64, model Model) (workers [2]snapshot.Changes) {
	r := rand.New(rand.NewPCG(j.Seed, epoch))
	for range 1 + r.IntN(6) {
		key := snapshot.Key{Stage: fmt.Sprint("stage ", r.IntN(2)), State: fmt.Sprint("state ", r.IntN(2)), Part: r.IntN(6)}
		chunk := make([]byte, 1+r.IntN(max(j.MaxChunk, 200)))
		for i, period := 0, 1+r.IntN(len(chunk)); i < len(chunk); i++ {
			if chunk[i] = byte(r.Uint32()); i >= period {
				chunk[i] = chunk[i-period]
			}
		}
		switch changes := &workers[key.Part%2]; r.IntN(12) {
		case 0:
			changes.Replace(key, nil)
			delete(model, key)
		case 1, 2:
			changes.Replace(key, chunk)
			model[key] = []string{string(chunk)}
		default:
			changes.Append(key, chunk)
			model[key] = append(model[key], string(chunk))
		}
	}
	return workers
}

// At returns what the checkpoint of an epoch holds. The first epoch is 1.
func (j Job) At(epoch uint64) Model {
	model := Model{}
	for e := range epoch {
		j.step(e+1, model)
	}
	return model
}

// Description returns the description of an epoch's checkpoint.
func (j Job) Description(epoch uint64) snapshot.Description {
	return snapshot.Description{
		Epoch: epoch, Time: time.Unix(1_700_000_000+int64(epoch), 0).UTC(), Extra: fmt.Append(nil, "after ", epoch),
		Version: fmt.Sprint("v", epoch/10), Graph: []string{"stage 0", "stage 1"},
		Parameters: map[string]string{"seed": fmt.Sprint(j.Seed), "file": "caf\xe9"}, Processes: 2, Workers: 1,
	}
}

// Run resumes from the store and checkpoints every epoch up to last. It returns the
// newest epoch that it was told is durable, for which sinks would have committed.
func (j Job) Run(ctx context.Context, store snapshot.Store, last uint64) (durable uint64, err error) {
	log, c, err := snapshot.Open(ctx, store)
	if err != nil {
		return 0, err
	}
	if durable, err = j.Check(ctx, c); err != nil {
		return 0, err
	}
	for durable < last {
		var receipts []snapshot.Receipt
		for _, changes := range j.step(durable+1, Model{}) {
			receipt, err := changes.Write(ctx, store, log.Attempt())
			if err != nil {
				return durable, err
			}
			receipts = append(receipts, receipt)
		}
		if err := log.Commit(ctx, j.Description(durable+1), receipts...); err != nil {
			return durable, err
		}
		durable++
		if err := log.Tidy(ctx); err != nil {
			return durable, err
		}
	}
	return durable, nil
}

// Check loads a checkpoint, compares it with the model and returns its epoch, 0 for nil.
func (j Job) Check(ctx context.Context, c *snapshot.Checkpoint) (uint64, error) {
	if c == nil {
		return 0, nil
	}
	got, err := Load(ctx, c)
	if err != nil {
		return 0, err
	}
	if !maps.EqualFunc(got, j.At(c.Epoch), slices.Equal) || !reflect.DeepEqual(c.Description, j.Description(c.Epoch)) {
		return 0, fmt.Errorf("the checkpoint of epoch %d loaded without an error, but is wrong", c.Epoch)
	}
	return c.Epoch, nil
}

// Recover requires that the store resumes rightly from durable or the epoch after it,
// runs on to last, and is then free of partial files.
func (j Job) Recover(t testing.TB, store snapshot.Store, durable, last uint64) {
	t.Helper()
	resume := func() uint64 {
		c, err := snapshot.Latest(t.Context(), store)
		must(t, err)
		epoch, err := j.Check(t.Context(), c)
		must(t, err)
		return epoch
	}
	if epoch := resume(); epoch != durable && epoch != durable+1 {
		t.Fatalf("resumed from epoch %d, but %d was durable", epoch, durable)
	}
	_, err := j.Run(t.Context(), store, last)
	must(t, err)
	if epoch := resume(); epoch != last {
		t.Fatalf("ended at epoch %d, want %d", epoch, last)
	}
	sizes, err := store.List(t.Context())
	must(t, err)
	for name := range sizes {
		if strings.Contains(name, snapshot.Partial) {
			t.Fatalf("%s was left behind", name)
		}
	}
}

// Load reads all of a checkpoint.
func Load(ctx context.Context, c *snapshot.Checkpoint) (Model, error) {
	model := Model{}
	return model, c.Read(ctx, func(snapshot.Key) bool { return true }, func(key snapshot.Key, chunk []byte) error {
		model[key] = append(model[key], string(chunk))
		return nil
	})
}
