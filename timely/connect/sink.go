package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gyre/gyre/timely"
)

// File returns a destination that writes header and then what encode writes for
// each epoch, buffered, and compressed if path ends in .gz or .zst. It writes to path.partial, and
// renames that once the computation has finished. A failed one leaves path.partial, unless
// that has no record and no checkpoint needs it.
//
// With checkpoints the file ends byte for byte as an undisturbed run's, provided
// that encode gives the same bytes for the same records in any order. Its position
// is kept in the folder .NAME.gyre beside it. "-" is standard output, which like a
// pipe cannot be used with checkpoints.
func File[T any](path string, header []byte, encode func(w io.Writer, epoch timely.Epoch[T]) error) timely.Destination[T] {
	s := &fileSink[T]{sink: sink{path: path, mode: 0o666, header: header}, encode: encode}
	s.packer = packer{open: compressorFor(path), write: s.write}
	return s
}

type fileSink[T any] struct {
	sink
	encode func(io.Writer, timely.Epoch[T]) error
}

func (s *fileSink[T]) Commit(_ context.Context, epochs []timely.Epoch[T], next uint64) (err error) {
	defer func() { err = s.describe(err) }()
	if err := s.ledger.check(); err != nil {
		return err
	}
	if s.file == nil {
		if err := s.reopenFinished(); err != nil {
			return err
		}
	}
	for _, epoch := range epochs {
		if err := s.encode(&s.packer, epoch); err != nil {
			return err
		}
		if s.used = s.used || len(s.packer.text) > 0; len(s.packer.text) > 0 {
			if err := s.packer.flush(); err != nil {
				return err
			}
		}
	}
	s.at.Position = next
	return s.record()
}

// sink is the part of a file destination that does not depend on its records.
//
// An epoch's bytes and their offset are the same in every attempt, since it is
// committed only once a checkpoint holds its records. So a write by an attempt that
// has been replaced does no harm, and no lock is needed that a frozen process
// could keep.
type sink struct {
	path   string // once open, that of a link's target
	mode   fs.FileMode
	header []byte
	ledger *ledger // with checkpoints
	at     entry
	file   *os.File // nil while a finished file has nothing to add
	direct bool     // file is not a regular one, and is written in place
	opened bool
	used   bool // it has more than a header
	packer packer
}

func (s *sink) partial() string { return s.path + ".partial" }

func (s *sink) describe(err error) error { return describeWriting(s.path, err) }

func describeWriting(path string, err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func (s *sink) Open(_ context.Context, attempt timely.Attempt) (uint64, error) {
	err := s.open(attempt)
	if err != nil {
		_ = s.release() // the first error is the cause
	}
	s.opened = err == nil
	return s.at.Position, s.describe(err)
}

func (s *sink) open(attempt timely.Attempt) (err error) {
	if s.path == "/dev/stdout" {
		s.path = "-"
	}
	info, statErr := os.Stat(s.path)
	s.direct = s.path == "-" || statErr == nil && (!info.Mode().IsRegular() || isDescriptor(s.path))
	resumed := s.opened // without checkpoints, after a rescale
	switch {
	case s.direct && s.path != "-" && info.IsDir():
		return errors.New("it is a folder")
	case s.direct && attempt.Job != "":
		return errors.New("with checkpoints on, output must go to a regular file")
	case !s.direct && statErr == nil: // the file is to be replaced, but not a link to it
		s.mode = info.Mode().Perm() | 0o200
		if link, err := os.Lstat(s.path); err == nil && link.Mode()&fs.ModeSymlink != 0 {
			target, err := filepath.EvalSymlinks(s.path)
			if err != nil {
				return err
			}
			s.path = target
		}
	}
	if attempt.Job != "" {
		if s.ledger, s.at, resumed, err = openLedger(s.path, attempt); err != nil {
			return err
		}
		header := crc32.Checksum(s.header, castagnoli)
		if resumed && s.at.Header != header {
			return errors.New("its header is not the one written before the checkpoint, so new rows would not match the old")
		}
		s.at.Header = header
	}
	switch {
	case s.path == "-":
		s.file = os.Stdout
	case s.direct:
		s.file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_APPEND, 0)
	case resumed:
		err = s.resume()
	default:
		// A new file, which an earlier job that is still running cannot write to.
		if err = os.Remove(s.partial()); err == nil || errors.Is(err, fs.ErrNotExist) {
			s.file, err = os.OpenFile(s.partial(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, s.mode)
		}
	}
	if s.packer.text = s.packer.text[:0]; err == nil && !resumed {
		s.packer.text = append(s.packer.text, s.header...)
		err = s.packer.flush()
	}
	if err == nil && s.ledger != nil {
		err = syncDir(filepath.Dir(s.path))
	}
	if err != nil {
		return err
	}
	return s.record()
}

// isDescriptor reports whether a path stands for a file that is already open, which others may
// be writing to.
func isDescriptor(path string) bool {
	return path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

var errOutputChanged = errors.New("the output written before the checkpoint is gone or has changed")

// resume opens the partial file, unless there is only a finished one.
func (s *sink) resume() (err error) {
	path := s.partial()
	if s.file, err = os.OpenFile(path, os.O_WRONLY, 0); errors.Is(err, fs.ErrNotExist) {
		path = s.path
	} else if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil || info.Size() < s.at.Size || info.Size() > s.at.Size && s.file == nil {
		return errOutputChanged
	}
	if s.opened {
		return nil
	}
	// Anything may have happened to it since another process wrote it.
	return s.copyWritten(io.Discard, path)
}

// copyWritten copies the start of a file, which must be what has been written.
func (s *sink) copyWritten(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc32.New(castagnoli)
	if _, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(file, s.at.Size)); err != nil || sum.Sum32() == s.at.Sum {
		return err
	}
	return errOutputChanged
}

// reopenFinished goes on from a copy of a finished file, which stays whole meanwhile.
func (s *sink) reopenFinished() error {
	err := s.ledger.replace(s.partial(), func(f *os.File) error {
		return cmp.Or(s.copyWritten(f, s.path), f.Chmod(s.mode))
	})
	if err != nil {
		return err
	}
	return s.resume()
}

func (s *sink) write(text []byte) (err error) {
	if s.direct {
		_, err = s.file.Write(text)
	} else {
		_, err = s.file.WriteAt(text, s.at.Size)
	}
	s.at.Size, s.at.Sum = s.at.Size+int64(len(text)), crc32.Update(s.at.Sum, castagnoli, text)
	return err
}

// record makes what has been written durable, and then its position.
func (s *sink) record() error {
	if s.ledger == nil {
		return nil
	}
	if s.file != nil {
		if err := s.file.Sync(); err != nil {
			return err
		}
	}
	return s.ledger.write(s.at)
}

func (s *sink) Close(finished bool) error {
	if !finished && !s.direct && s.file != nil && s.ledger == nil && !s.used {
		s.opened = false
		return s.describe(errors.Join(s.release(), os.Remove(s.partial())))
	}
	if !finished || s.direct || s.file == nil {
		return s.describe(s.release())
	}
	err := s.ledger.check()
	if err == nil {
		err = errors.Join(s.file.Truncate(s.at.Size), s.file.Sync())
	}
	if err = errors.Join(err, s.release()); err == nil {
		err = os.Rename(s.partial(), s.path)
	}
	if err == nil {
		err = syncDir(filepath.Dir(s.path))
	}
	return s.describe(err)
}

func (s *sink) release() error {
	file := s.file
	if s.file = nil; file == nil || s.path == "-" {
		return nil
	}
	return file.Close()
}
