package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

// errReaderGone needs no message: it is what "| head" gives.
var errReaderGone = errors.New("the output was closed")

// An output is standard output or the file of -o.
type output struct {
	w    io.Writer
	file timely.Destination[byte]
	rows int
	next uint64 // the epochs before this have been written
}

func (o *output) open(ctx context.Context, path string, stdout io.Writer) error {
	if o.w = stdout; path == "" || path == "-" {
		return nil
	}
	file := connect.File(path, nil, func(dst []byte, text timely.Epoch[byte]) ([]byte, error) { return append(dst, text.Records...), nil })
	if _, err := file.Open(ctx, timely.Attempt{}); err != nil {
		return err
	}
	o.file, o.w = file, writerFunc(func(text []byte) error { return file.Commit(ctx, []timely.Epoch[byte]{{Records: text}}, 0) })
	return nil
}

type writerFunc func(text []byte) error

func (f writerFunc) Write(text []byte) (int, error) {
	if err := f(text); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Write takes whole rows.
func (o *output) Write(rows []byte) (int, error) {
	o.rows += bytes.Count(rows, []byte{'\n'})
	n, err := o.w.Write(rows)
	if errors.Is(err, syscall.EPIPE) {
		err = errReaderGone
	}
	return n, err
}

// close gives a complete file its name.
func (o *output) close(complete bool) error {
	if o.file == nil {
		return nil
	}
	return o.file.Close(complete)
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
