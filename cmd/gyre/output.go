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
	file timely.Destination[writing]
	rows int
	next uint64 // the epochs before this have been written
}

// A writing writes some whole rows.
type writing func(w io.Writer) error

func (o *output) open(ctx context.Context, path string, stdout io.Writer) error {
	if o.w = stdout; path == "" || path == "-" {
		return nil
	}
	file := connect.File(path, nil, func(w io.Writer, epoch timely.Epoch[writing]) error {
		o.w = w
		return epoch.Records[0](o)
	})
	_, err := file.Open(ctx, timely.Attempt{})
	if err == nil {
		o.file = file
	}
	return err
}

// commit writes rows and flushes them.
func (o *output) commit(write writing) (err error) {
	if o.file == nil {
		err = write(o)
	} else {
		err = o.file.Commit(context.Background(), []timely.Epoch[writing]{{Records: []writing{write}}}, 0)
	}
	if errors.Is(err, syscall.EPIPE) {
		return errReaderGone
	}
	return err
}

// Write counts rows.
func (o *output) Write(rows []byte) (int, error) {
	o.rows += bytes.Count(rows, []byte{'\n'})
	return o.w.Write(rows)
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
		return s.out.commit(func(w io.Writer) error { return write(w, epoch, records) })
	})
}
