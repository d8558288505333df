package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/gyre/gyre/timely"
)

// errReaderGone needs no message: it is what "| head" gives.
var errReaderGone = errors.New("the output was closed")

// An output is standard output or the file of -o.
type output struct {
	w      io.Writer
	file   *os.File
	packer io.WriteCloser // compresses into file, if its name says so
	path   string         // what file is renamed to, if anything
	rows   int
	next   uint64 // the epochs before this have been written
}

func (o *output) open(path string, stdout io.Writer) (err error) {
	if o.w = stdout; path == "" || path == "-" {
		return nil
	}
	earlier, _ := os.Stat(path) // if there is one
	if earlier != nil && !earlier.Mode().IsRegular() {
		o.file, err = os.OpenFile(path, os.O_WRONLY, 0) // a device or pipe must not be replaced
		o.w = o.file
		return err
	}
	mode := os.FileMode(0o666)
	if earlier != nil {
		mode = earlier.Mode().Perm() | 0o200
	}
	if link, _ := os.Lstat(path); earlier != nil && link != nil && link.Mode()&os.ModeSymlink != 0 {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	o.file, err = os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	switch o.w, o.path = o.file, path; strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		o.packer = gzip.NewWriter(o.file)
		o.w = o.packer
	case ".zst":
		o.packer, err = zstd.NewWriter(o.file, zstd.WithZeroFrames(true))
		o.w = o.packer
	}
	return err
}

// Write takes whole rows, and buffers them only to compress.
func (o *output) Write(rows []byte) (int, error) {
	o.rows += bytes.Count(rows, []byte{'\n'})
	n, err := o.w.Write(rows)
	if errors.Is(err, syscall.EPIPE) {
		err = errReaderGone
	}
	return n, err
}

// close gives a complete file its name. An incomplete one stays, unless it is empty.
func (o *output) close(complete bool) error {
	if o.packer != nil {
		if err := o.packer.Close(); err != nil {
			return errors.Join(err, o.file.Close())
		}
	}
	switch {
	case o.file == nil:
		return nil
	case o.path == "", !complete && o.rows > 0:
		return o.file.Close()
	case !complete:
		return errors.Join(o.file.Close(), os.Remove(o.file.Name()))
	}
	if err := errors.Join(o.file.Sync(), o.file.Close()); err != nil {
		return err
	}
	return os.Rename(o.file.Name(), o.path)
}

// A format writes one epoch's records as rows. It may reorder them.
type format[T any] func(w io.Writer, epoch uint64, records []T) error

// emit is how every job's result reaches the output. An epoch that an earlier
// computation of the session has written is not written again.
func emit[T any](s *session, result timely.Stream[T], write format[T]) *timely.Probe {
	if s.delivers() {
		return deliver(s, result, write)
	}
	return timely.Subscribe(result, func(epoch uint64, records []T) error {
		if epoch < s.out.next {
			return nil
		}
		s.bar.hide()
		s.out.next = epoch + 1
		return write(s.out, epoch, records)
	})
}
