package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
)

// frailDisk changes a real folder, fails on request, and knows what a power cut could
// leave: only what was synced is sure, and the rest survives in any combination.
type frailDisk struct {
	fail              func(step int) error
	skipFile, skipDir bool // syncs that do nothing

	mu      sync.Mutex
	steps   int
	files   map[string]*frailFile // by path, as processes see them
	durable map[string]*frailFile
	pending []entry // changes to folders since each was synced
	folders []string
}

type entry struct {
	path string
	file *frailFile // nil for a removal
}

type frailFile struct {
	disk   *frailDisk
	os     file
	data   []byte
	synced int
}

func newFrailDisk(fail func(int) error) *frailDisk {
	return &frailDisk{fail: fail, files: map[string]*frailFile{}, durable: map[string]*frailFile{}}
}

func (d *frailDisk) step(do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps++
	if err := d.fail(d.steps - 1); err != nil {
		return err
	}
	return do()
}

func (d *frailDisk) note(err error, path string, f *frailFile) error {
	if err == nil {
		d.files[path], d.pending = f, append(d.pending, entry{path, f})
	}
	return err
}

func (d *frailDisk) Mkdir(path string) error {
	return d.step(func() error {
		err := osDisk{}.Mkdir(path)
		if err == nil {
			d.folders = append(d.folders, path)
		}
		return d.note(err, path, &frailFile{})
	})
}

func (d *frailDisk) Create(path string) (file, error) {
	f := &frailFile{disk: d}
	return f, d.step(func() (err error) {
		f.os, err = osDisk{}.Create(path)
		return d.note(err, path, f)
	})
}

func (d *frailDisk) Link(from, to string) error {
	return d.step(func() error { return d.note(osDisk{}.Link(from, to), to, d.files[from]) })
}

func (d *frailDisk) Remove(path string) error {
	return d.step(func() error { return d.note(osDisk{}.Remove(path), path, nil) })
}

func (d *frailDisk) SyncDir(path string) error {
	return d.step(func() error {
		d.pending = slices.DeleteFunc(d.pending, func(e entry) bool {
			if d.skipDir || filepath.Dir(e.path) != path {
				return false
			}
			d.durable[e.path] = e.file
			return true
		})
		return nil
	})
}

func (f *frailFile) Write(p []byte) (n int, err error) {
	for _, half := range [][]byte{p[:len(p)/2], p[len(p)/2:]} {
		err := f.disk.step(func() error {
			f.data = append(f.data, half...)
			_, err := f.os.Write(half)
			return err
		})
		if err != nil {
			return n, err
		}
		n += len(half)
	}
	return n, nil
}

func (f *frailFile) Sync() error {
	return f.disk.step(func() error {
		if !f.disk.skipFile {
			f.synced = len(f.data)
		}
		return nil
	})
}

func (f *frailFile) Close() error {
	return errors.Join(f.os.Close(), f.disk.step(func() error { return nil }))
}

// powerCut returns what is left if each unsynced change survives with some chance.
func (d *frailDisk) powerCut(t *testing.T, r *rand.Rand, chance float64) Store {
	left := maps.Clone(d.durable)
	for _, e := range d.pending {
		if r.Float64() < chance {
			left[e.path] = e.file
		}
	}
	store := Memory()
	for _, folder := range d.folders {
		if left[folder] == nil {
			return store
		}
		delete(left, folder)
	}
	for _, path := range slices.Sorted(maps.Keys(left)) {
		if f := left[path]; f != nil {
			data := slices.Clone(f.data[:f.synced+r.IntN(len(f.data)-f.synced+1)])
			if r.IntN(2) == 0 {
				clear(data[f.synced:])
			}
			storetest.Put(t, store, map[string][]byte{filepath.Base(path): data})
		}
	}
	return store
}

func TestDiskFailsAtEveryStep(t *testing.T) {
	const last = 3
	job, root := storetest.Job{Seed: 1}, t.TempDir()
	for _, staysDown := range []bool{false, true} {
		for step, reached := 0, true; reached; step++ {
			t.Run(fmt.Sprint(staysDown, step), func(t *testing.T) {
				d := newFrailDisk(func(now int) error {
					if now == step || staysDown && now > step {
						return syscall.ENOSPC
					}
					return nil
				})
				path := filepath.Join(root, fmt.Sprint(staysDown, step), "checkpoints")
				durable, err := job.Run(t.Context(), &dir{path: path, disk: d}, last)
				if reached = d.steps > step; err != nil && !errors.Is(err, syscall.ENOSPC) || err == nil && durable != last {
					t.Fatalf("stopped at epoch %d with %v", durable, err)
				}
				r := rand.New(rand.NewPCG(1, uint64(step)))
				for _, chance := range []float64{0, 0.5, 0.5, 1} {
					job.Recover(t, d.powerCut(t, r, chance), durable, last+1)
				}
				// Or only the process ends, and the folder stays as it is.
				job.Recover(t, &dir{path: path, disk: newFrailDisk(func(int) error { return nil })}, durable, last+1)
			})
		}
	}
}

// The test above is only worth something if it would notice a missing sync.
func TestPowerCutNoticesMissingSyncs(t *testing.T) {
	for _, skipFile := range []bool{false, true} {
		d := newFrailDisk(func(int) error { return nil })
		d.skipFile, d.skipDir = skipFile, !skipFile
		if _, err := (storetest.Job{}).Run(t.Context(), &dir{path: t.TempDir(), disk: d}, 3); err != nil {
			t.Fatal(err)
		}
		if _, err := Verify(t.Context(), d.powerCut(t, rand.New(rand.NewPCG(1, 1)), 0)); err == nil {
			t.Errorf("nothing was lost with skipFile=%v", skipFile)
		}
	}
}

func TestFailedCreateGivesItsSpaceBack(t *testing.T) {
	path := t.TempDir()
	d := newFrailDisk(nil)
	d.fail = func(int) error {
		for name, f := range d.files {
			if f != nil && strings.Contains(name, snapshot.Partial) && len(f.data) > 0 {
				d.fail = func(int) error { return nil }
				return syscall.ENOSPC
			}
		}
		return nil
	}
	if err := (&dir{path: path, disk: d}).Create(t.Context(), "a", make([]byte, 100)); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("got %v, want a full disk", err)
	}
	if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
		t.Fatalf("left %v, %v", entries, err)
	}
}

func TestDirThatIsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "graph.txt")
	if err := os.WriteFile(path, []byte("1 2\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	_, _, err := snapshot.Open(t.Context(), Dir(path))
	if err == nil || errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want an error that names the file", err)
	}
}
