package snapshot_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(part int) snapshot.Key { return snapshot.Key{Stage: "stage", State: "state", Part: part} }

// noise returns bytes that do not compress.
func noise(seed, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(b)
	return b
}

func storeOf(t testing.TB, contents map[string][]byte) snapshot.Store {
	store := checkpoint.Memory()
	storetest.Put(t, store, contents)
	return store
}

// A writer is one attempt that keeps a model of what it has committed.
type writer struct {
	t       testing.TB
	store   *storetest.Faulty
	log     *snapshot.Log
	changes snapshot.Changes
	model   storetest.Model
}

func newWriter(t testing.TB) *writer {
	w := &writer{t: t, store: &storetest.Faulty{Store: checkpoint.Memory()}, model: storetest.Model{}}
	w.reopen()
	return w
}

func (w *writer) reopen() {
	var err error
	w.log, _, err = snapshot.Open(w.t.Context(), w.store)
	must(w.t, err)
}

func (w *writer) replace(key snapshot.Key, chunk []byte) {
	w.changes.Replace(key, chunk)
	if w.model[key] = []string{string(chunk)}; len(chunk) == 0 {
		delete(w.model, key)
	}
}

func (w *writer) append(key snapshot.Key, chunk []byte) {
	w.changes.Append(key, chunk)
	w.model[key] = append(w.model[key], string(chunk))
}

func (w *writer) write() snapshot.Receipt {
	receipt, err := w.changes.Write(w.t.Context(), w.store, w.log.Attempt())
	must(w.t, err)
	w.changes = snapshot.Changes{}
	return receipt
}

func (w *writer) commit(earlier ...snapshot.Receipt) {
	must(w.t, w.log.Commit(w.t.Context(), snapshot.Description{}, append(earlier, w.write())...))
	must(w.t, w.log.Tidy(w.t.Context()))
}

func (w *writer) check() *snapshot.Checkpoint {
	w.t.Helper()
	c, err := snapshot.Latest(w.t.Context(), w.store)
	must(w.t, err)
	got, err := storetest.Load(w.t.Context(), c)
	must(w.t, err)
	if !maps.EqualFunc(got, w.model, slices.Equal) {
		w.t.Fatal("the checkpoint differs from the model")
	}
	return c
}

// size returns the number of objects in the store and their bytes.
func (w *writer) size() (objects int, bytes int64) {
	sizes, err := w.store.List(w.t.Context())
	must(w.t, err)
	for _, size := range sizes {
		bytes += size
	}
	return len(sizes), bytes
}
