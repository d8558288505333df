package checkpoint_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemory(t *testing.T) {
	storetest.Contract(t, func(*testing.T) snapshot.Store { return checkpoint.Memory() })
}

func TestDir(t *testing.T) {
	storetest.Contract(t, func(t *testing.T) snapshot.Store { return checkpoint.Dir(filepath.Join(t.TempDir(), "not", "yet")) })
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	path := t.TempDir()
	theirs := []string{
		"notes.txt", "out.tsv.partial", "x.partial-0123456789abcdef", "gyre-manifest-1", "gyre-manifest-000000000001.bak",
		"gyre-manifest-999999999999 (copy)", "my-gyre-segment-0000000000-0123456789abcdef",
		filepath.Join("inner", "gyre-manifest-000000000001"),
	}
	if err := os.Mkdir(filepath.Join(path, "inner"), 0o777); err != nil {
		t.Fatal(err)
	}
	for _, name := range theirs {
		if err := os.WriteFile(filepath.Join(path, name), []byte(name), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, last := range []uint64{10, 20} {
		if _, err := (storetest.Job{}).Run(t.Context(), checkpoint.Dir(path), last); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range theirs {
		if data, err := os.ReadFile(filepath.Join(path, name)); string(data) != name {
			t.Errorf("%s holds %q: %v", name, data, err)
		}
	}
}

func TestInspectingWritesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mistyped")
	if _, err := checkpoint.Verify(t.Context(), checkpoint.Dir(path)); !errors.Is(err, checkpoint.ErrNone) {
		t.Errorf("got %v, want ErrNone", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the folder was made")
	}
}

func TestVerifyFindsWhatListDoesNotRead(t *testing.T) {
	store := checkpoint.Memory()
	storetest.Job{}.Recover(t, store, 0, 3)
	for name := range storetest.Contents(t, store) {
		if strings.Contains(name, "segment") {
			storetest.Put(t, store, map[string][]byte{name: nil})
		}
	}
	if info, err := checkpoint.Describe(t.Context(), store); err != nil || info.Epoch != 3 {
		t.Errorf("List gave epoch %d, %v", info.Epoch, err)
	}
	if _, err := checkpoint.Verify(t.Context(), store); !errors.Is(err, checkpoint.ErrDamaged) {
		t.Errorf("Verify gave %v", err)
	}
}

func TestRacingRunsOnADir(t *testing.T) {
	for seed := range uint64(10) {
		path, job := t.TempDir(), storetest.Job{Seed: seed}
		var runs sync.WaitGroup
		for range 4 {
			runs.Go(func() {
				if _, err := job.Run(t.Context(), checkpoint.Dir(path), 3); err != nil && !errors.Is(err, checkpoint.ErrFenced) {
					t.Error(err)
				}
			})
		}
		runs.Wait()
		job.Recover(t, checkpoint.Dir(path), 3, 4)
	}
}
