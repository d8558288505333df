package storetest

import (
	"context"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
)

// Size returns the bytes in a store.
func Size(ctx context.Context, store snapshot.Store) (total int64, err error) {
	sizes, err := store.List(ctx)
	for _, size := range sizes {
		total += size
	}
	return total, err
}

// Contents returns a copy of every object in a store, by name.
func Contents(t testing.TB, store snapshot.Store) map[string][]byte {
	t.Helper()
	sizes, err := store.List(t.Context())
	must(t, err)
	contents := map[string][]byte{}
	for name, size := range sizes {
		contents[name] = make([]byte, size)
		must(t, store.ReadAt(t.Context(), name, contents[name], 0))
	}
	return contents
}

// Put creates or overwrites objects, to copy a store or to damage one.
func Put(t testing.TB, store snapshot.Store, contents map[string][]byte) {
	t.Helper()
	for name, data := range contents {
		must(t, store.Delete(t.Context(), name))
		must(t, store.Create(t.Context(), name, data))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
