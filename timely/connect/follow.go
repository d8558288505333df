package connect

import (
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/timely/window"
)

// rotationGrace is how long a file that has lost its name, with no successor, may
// stay quiet before it is let go. Its writer may still have it open.
const rotationGrace = 10 * time.Second

// follow brings the list up to date with the files that now have these paths. A
// file is known by its identity, so one that is renamed is read to its end.
func (s *files) follow(paths []string) error {
	byPath := map[string]*file{}
	for _, f := range s.list {
		if !f.rotated {
			byPath[f.Path] = f
		}
	}
	present, succeeded := map[*file]bool{}, map[string]bool{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) && len(s.list) > 0 {
			continue
		}
		same := func(f *file) bool {
			// Once a file is closed and deleted, a new one may take its identity.
			return f != nil && f.info != nil && err == nil && os.SameFile(f.info, info) && (f.text != nil || f.unchanged(info))
		}
		f := byPath[path]
		if f != nil && f.text == nil && err == nil && os.SameFile(f.info, info) && !f.unchanged(info) && s.reopen(f, path) == nil {
			f.Ended = false // it was only touched or added to
			s.signal(f, window.Opened)
		}
		if !same(f) {
			if i := slices.IndexFunc(s.list, same); i >= 0 {
				f = s.list[i]
				f.Path, f.rotated = path, false
			} else if err == nil && info.Size() == 0 {
				continue
			} else {
				f = s.add(path)
				if err := s.open(f); err != nil {
					return err
				}
			}
		}
		present[f], succeeded[path] = true, true
	}
	for _, f := range s.list {
		if !present[f] {
			f.rotated = true
			f.grows = f.grows && !succeeded[f.Path] && time.Since(f.active) < rotationGrace
		}
	}
	if kept := slices.DeleteFunc(s.list, func(f *file) bool { return f.rotated && f.text == nil }); len(kept) < len(s.list) {
		s.list, s.current = kept, 0
	}
	return nil
}

// truncated reads the rest of a file from the copy made before it was emptied, if
// there is one. What the file holds now is then found as a new file.
func (s *files) truncated(f *file) error {
	f.close()
	f.info, f.rotated, s.scanned = nil, true, time.Time{}
	found, err := s.findRotated(f)
	if f.grows = false; !found {
		f.info, f.Ended = nil, true
		s.signal(f, window.Ended)
	}
	return err
}

// findRotated opens, at f's position, the file that f was renamed or copied to.
func (s *files) findRotated(f *file) (bool, error) {
	for path, info := range rotations(f.Path) {
		if info.ModTime().UnixNano() < f.Modified || f.Offset == 0 && info.ModTime().UnixNano() == f.Modified {
			continue
		}
		if slices.ContainsFunc(s.list, func(other *file) bool { return other.text != nil && os.SameFile(other.info, info) }) {
			continue
		}
		if err := s.reopen(f, path); err == nil {
			f.rotated = true
			return true, nil
		} else if !errors.Is(err, errChanged) {
			return false, err
		}
	}
	return false, nil
}

// rotations yields the files beside path whose names are its own with a suffix, as
// app.log.1 and app.log-20240131.gz are of app.log.
func rotations(path string) iter.Seq2[string, fs.FileInfo] {
	return func(yield func(string, fs.FileInfo) bool) {
		dir, base := filepath.Split(path)
		entries, _ := os.ReadDir(filepath.Clean(dir)) // a folder that cannot be listed shows none
		for _, entry := range entries {
			suffix, ok := strings.CutPrefix(entry.Name(), base)
			if !ok || len(suffix) < 2 || !strings.ContainsRune(".-_", rune(suffix[0])) || suffix[1]-'0' > 9 {
				continue
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !yield(dir+entry.Name(), info) {
				return
			}
		}
	}
}
