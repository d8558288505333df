// Package textfile reads text files by lines, with many workers at once.
//
// A file may be plain, gzip or zstd, in UTF-8 or, with a byte order mark,
// UTF-16. Lines end in LF, CRLF or CR. Offsets count bytes of decoded text.
//
// [Open] divides a finite file into splits that depend on nothing but its text.
// [OpenLines] follows a pipe that stays open.
package textfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
)

const (
	// MaxLine is the length in bytes of the longest line, without its line end.
	MaxLine = 16 << 20
	// DefaultSplitSize keeps a split in a core's cache while it is parsed.
	DefaultSplitSize = 256 << 10
)

// ErrLongLine is the cause of the [Error] for a line longer than [MaxLine].
var ErrLongLine = fmt.Errorf("the line is longer than the limit of %d MiB", MaxLine>>20)

// An Error is a fault at a line of a file.
type Error struct {
	File string
	Line int64 // from 1; 0 where the fault has no line
	Err  error
}

// Error returns "file:line: cause".
func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Options adjust [Open]. The zero value works.
type Options struct {
	// Name stands for the file in errors; by default its path, or "stdin".
	Name string
	// SplitSize is the bytes of text in a split, at most MaxLine.
	SplitSize int
	// OnePass reads a pipe as it arrives, with no temporary copy. It can then
	// be scanned only once, by one process.
	OnePass bool
}

// A File is an open text file. It is safe for concurrent use.
type File struct {
	name      string
	splitSize int64
	disk      *os.File
	temporary bool
	size      int64              // of the text; -1 unless disk holds it as it is
	pipe      chan io.ReadCloser // in place of disk; holds the pipe until it is scanned
}

// Open opens a path, or standard input for "-". A pipe is first copied to a
// temporary file, which lasts until Close.
func Open(ctx context.Context, path string, opts Options) (*File, error) {
	f := &File{name: cmp.Or(opts.Name, displayName(path)), splitSize: DefaultSplitSize, size: -1}
	if opts.SplitSize > 0 {
		f.splitSize = int64(min(opts.SplitSize, MaxLine))
	}
	src, err := openSource(ctx, path)
	if err != nil {
		return nil, err
	}
	if disk, ok := src.(*os.File); ok {
		f.disk = disk
	} else if opts.OnePass {
		f.pipe = make(chan io.ReadCloser, 1)
		f.pipe <- src
		close(f.pipe)
		return f, nil
	} else {
		err = f.spool(src)
	}
	if err == nil {
		err = f.measure()
	}
	if err != nil {
		return nil, errors.Join(&Error{File: f.name, Err: err}, f.Close())
	}
	return f, nil
}

func (f *File) spool(src io.ReadCloser) (err error) {
	defer func() { err = errors.Join(err, src.Close()) }()
	if f.disk, err = os.CreateTemp("", "gyre-input-*"); err != nil {
		return err
	}
	f.temporary = true
	_, err = io.Copy(f.disk, src)
	return err
}

// measure sets size if decoding leaves the file as it is, so that a split can
// be read without those before it.
func (f *File) measure() error {
	info, err := f.disk.Stat()
	if err != nil {
		return err
	}
	text, err := f.text()
	if err != nil {
		return err
	}
	var raw, decoded [8]byte
	n, _ := f.disk.ReadAt(raw[:], 0)      // a scan meets any error again, and knows the line
	m, _ := io.ReadFull(text, decoded[:]) // likewise
	if n > 0 && int64(n) <= info.Size() && bytes.Equal(raw[:n], decoded[:m]) {
		f.size = info.Size()
	}
	return text.Close()
}

// text returns the decoded text from its start.
func (f *File) text() (*decoder, error) {
	if f.disk != nil {
		return &decoder{name: f.name, src: io.NopCloser(io.NewSectionReader(f.disk, 0, math.MaxInt64))}, nil
	}
	if src, ok := <-f.pipe; ok {
		return &decoder{name: f.name, src: src}, nil
	}
	return nil, errors.New("a pipe opened with OnePass cannot be read twice")
}

// Name returns what errors call the file.
func (f *File) Name() string { return f.name }

// Path returns a path at which other local processes find the same text until
// Close. It is empty for a pipe opened with OnePass.
func (f *File) Path() string {
	if f.disk == nil {
		return ""
	}
	return f.disk.Name()
}

// Size returns the bytes of text, or -1 where only decoding it all would tell.
func (f *File) Size() int64 { return f.size }

// Close releases the file and removes any temporary copy.
func (f *File) Close() error {
	if f.pipe != nil {
		if src, ok := <-f.pipe; ok {
			return src.Close()
		}
	}
	if f.disk == nil {
		return nil
	}
	err := f.disk.Close()
	if f.temporary {
		err = errors.Join(err, os.Remove(f.disk.Name()))
	}
	return err
}

// ErrorAt returns an [*Error] for the line that holds the byte at offset. It
// reads the file up to there, so that no one need count lines until a fault.
func (f *File) ErrorAt(ctx context.Context, offset int64, cause error) error {
	return &Error{f.name, f.lineAt(ctx, offset), cause}
}

// lineAt returns 0 if the file cannot be read up to offset.
func (f *File) lineAt(ctx context.Context, offset int64) int64 {
	scan := f.Scan(ctx, Share{})
	defer scan.Close()
	line := int64(1)
	for r, end := scan.Reader(), int64(0); end < offset; {
		b, err := r.Next()
		if err != nil {
			return 0
		}
		if at := offset - b.Offset; at < int64(len(b.Text)) {
			return line + countLines(b.Text[:at])
		}
		line, end = line+countLines(b.Text), b.Offset+int64(len(b.Text))
	}
	return line
}
