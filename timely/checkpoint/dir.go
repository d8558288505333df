package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/gyre/gyre/internal/snapshot"
)

// Dir returns the store in a folder, which is made when it is first written to. Other
// files in the folder are left alone. The file system must have hard links, and in a
// cluster all machines must share it.
func Dir(path string) Store { return &dir{path: filepath.Clean(path), disk: osDisk{}} }

type dir struct {
	path string
	disk disk
	made atomic.Bool
}

// disk is the calls that change a file system. Tests put a power cut between any two.
type disk interface {
	Mkdir(path string) error
	Create(path string) (file, error)
	Link(from, to string) error
	Remove(path string) error
	SyncDir(path string) error
}

type file interface {
	io.WriteCloser
	Sync() error
}

func (d *dir) String() string { return d.path }

func (d *dir) Create(ctx context.Context, name string, data ...[]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !d.made.Load() {
		if err := d.make(d.path); err != nil {
			return err
		}
		d.made.Store(true)
	}
	path := filepath.Join(d.path, name)
	partial := fmt.Sprintf("%s%s%016x", path, snapshot.Partial, rand.Uint64())
	f, err := d.disk.Create(partial)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f, data), f.Close()); err == nil {
		err = d.disk.Link(partial, path) // unlike a rename, it fails if the name is taken
	}
	if errors.Is(err, fs.ErrNotExist) { // whoever took the name may have cleaned up our file
		if _, statErr := os.Lstat(path); statErr == nil {
			err = &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
	}
	_ = d.disk.Remove(partial) // if it stays, the next attempt cleans it up
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A name that is taken is synced too: over NFS, a link that was sent twice finds itself.
	if syncErr := d.disk.SyncDir(d.path); syncErr != nil {
		return syncErr
	}
	return err
}

func fill(f file, data [][]byte) error {
	w := bufio.NewWriterSize(f, 64<<10) // gathers small pieces; large ones pass through
	for _, piece := range data {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return f.Sync()
}

// make creates a folder and its missing parents, durably. It syncs the parent of the
// first folder that it finds too, in case whoever made that one died before doing so.
func (d *dir) make(path string) error {
	parent := filepath.Dir(path)
	err := d.disk.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = d.make(parent); err == nil {
			err = d.disk.Mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		_ = d.disk.SyncDir(parent) // it may be someone else's: unreadable, or a read-only mount
		return nil
	} else if err != nil {
		return err
	}
	return d.disk.SyncDir(parent)
}

func (d *dir) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := os.Open(filepath.Join(d.path, name))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.ReadAt(p, offset)
	return err
}

func (d *dir) List(ctx context.Context) (map[string]int64, error) {
	entries, err := os.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		// Stat follows symbolic links, which some ways of copying a folder leave.
		switch info, err := os.Stat(filepath.Join(d.path, entry.Name())); {
		case err == nil && info.IsDir():
		case err == nil:
			sizes[entry.Name()] = info.Size()
		default:
			// It has just been deleted, or cannot be read. Leaving out a manifest would
			// pass an older checkpoint off as the newest; reading it says what is wrong.
			sizes[entry.Name()] = 0
		}
	}
	return sizes, ctx.Err()
}

func (d *dir) Delete(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := d.disk.Remove(filepath.Join(d.path, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

type osDisk struct{}

func (osDisk) Mkdir(path string) error    { return os.Mkdir(path, 0o777) }
func (osDisk) Link(from, to string) error { return os.Link(from, to) }
func (osDisk) Remove(path string) error   { return os.Remove(path) }

func (osDisk) Create(path string) (file, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (osDisk) SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder opened for reading cannot be flushed there
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
