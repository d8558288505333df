package connect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/gyre/gyre/timely"
)

// An entry is how much of an output file is committed.
type entry struct {
	Job      string
	Position uint64
	Size     int64
	Sum      uint32 // CRC-32C
	Header   uint32 // CRC-32C of the header alone
}

// A ledger keeps an output file's entry, and fences earlier attempts.
//
// Each attempt has a file of its own, named by a number that is one more than any
// it found. The highest counts. An attempt that sees a higher one has been replaced.
type ledger struct {
	dir     string
	number  uint64
	attempt uint64
	tidied  bool
}

type page struct {
	entry
	Attempt uint64
}

var errFenced = errors.New("a later run has taken over the file")

// openLedger takes over path, and returns the job's entry if it has one.
func openLedger(path string, attempt timely.Attempt) (l *ledger, at entry, found bool, err error) {
	dir, name := filepath.Split(path)
	l = &ledger{dir: filepath.Join(dir, "."+name+".gyre"), attempt: attempt.Number}
	if err := os.Mkdir(l.dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, at, false, err
	}
	if l.number, err = l.highest(); err != nil {
		return nil, at, false, err
	}
	var last page
	if l.number > 0 {
		text, err := os.ReadFile(l.file())
		if err == nil {
			err = json.Unmarshal(text, &last)
		}
		if err != nil {
			return nil, at, false, fmt.Errorf("its position in %s: %w", l.file(), err)
		}
	}
	switch l.number++; {
	case last.Job != attempt.Job:
		return l, entry{Job: attempt.Job}, false, nil
	case last.Attempt == attempt.Number:
		return nil, at, false, errors.New("two sinks write to it")
	case last.Attempt > attempt.Number:
		return nil, at, false, errFenced
	}
	return l, last.entry, true, nil
}

func (l *ledger) file() string { return filepath.Join(l.dir, strconv.FormatUint(l.number, 10)) }

func (l *ledger) highest() (highest uint64, err error) {
	entries, err := os.ReadDir(l.dir)
	for _, e := range entries {
		if number, err := strconv.ParseUint(e.Name(), 10, 64); err == nil {
			highest = max(highest, number)
		}
	}
	return highest, err
}

// check fails if a later attempt has opened the file. A nil ledger has none.
func (l *ledger) check() error {
	if l == nil {
		return nil
	}
	highest, err := l.highest()
	if highest > l.number {
		return errFenced
	}
	return err
}

// write records an entry and, the first time, clears away earlier attempts' files.
func (l *ledger) write(at entry) error {
	err := l.replace(l.file(), func(f *os.File) error { return json.NewEncoder(f).Encode(page{at, l.attempt}) })
	if fenced := l.check(); err != nil || fenced != nil || l.tidied {
		return cmp.Or(fenced, err)
	}
	l.tidied = true
	entries, err := os.ReadDir(l.dir)
	for _, e := range entries {
		stem, _, _ := strings.Cut(e.Name(), ".")
		if number, err := strconv.ParseUint(stem, 10, 64); err == nil && number < l.number {
			_ = os.Remove(filepath.Join(l.dir, e.Name())) // one that stays is ignored
		}
	}
	return err
}

// replace makes a file appear whole and durably, or not at all.
func (l *ledger) replace(path string, fill func(*os.File) error) error {
	f, err := os.Create(l.file() + ".new")
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot, and journals renames itself
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
