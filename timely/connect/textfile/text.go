package textfile

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
)

// ErrTruncated is the error of a [Text] whose file was cut or written over.
var ErrTruncated = errors.New("the file was truncated or overwritten while it was read")

// tailSize is how much of what was read a Text checks is still there.
const tailSize = 256

// Text is the decoded text of a file or pipe, in order. Where that is a plain UTF-8
// file, a Read after io.EOF gives what has been appended. It is for one goroutine.
type Text struct {
	src     io.ReadCloser
	disk    *os.File
	decoded *decoder // unless the file is plain
	known   bool     // whether it is
	offset  int64    // in a plain file
	tail    []byte   // the bytes before offset
}

// OpenText opens a path, or standard input for "-", without waiting for any input.
// The end of ctx interrupts a wait for a pipe.
func OpenText(ctx context.Context, path string) (*Text, error) {
	src, err := openSource(ctx, path)
	if err != nil {
		return nil, err
	}
	t := &Text{src: src}
	if t.disk, _ = src.(*os.File); t.disk == nil {
		t.decoded, t.known = &decoder{name: displayName(path), src: src}, true
	}
	return t, nil
}

// classify decides, once the file has any bytes, whether decoding would change
// more than its byte order mark.
func (t *Text) classify() {
	const bom = "\xef\xbb\xbf"
	fromStart := func() *decoder {
		return &decoder{name: t.disk.Name(), src: io.NopCloser(io.NewSectionReader(t.disk, 0, math.MaxInt64))}
	}
	var raw, decoded [8]byte
	n, _ := t.disk.ReadAt(raw[:], 0) // a Read meets any error again
	head := bytes.TrimPrefix(raw[:n], []byte(bom))
	m, err := io.ReadFull(fromStart(), decoded[:max(len(head), 1)])
	if n == 0 && errors.Is(err, io.EOF) {
		return
	}
	if t.known = true; n > 0 && bytes.Equal(head, decoded[:m]) {
		t.offset = int64(n - len(head))
	} else {
		t.decoded = fromStart()
	}
}

// Read implements [io.Reader]. Its errors do not name the file.
func (t *Text) Read(p []byte) (int, error) {
	if !t.known {
		if t.classify(); !t.known {
			return 0, io.EOF
		}
	}
	if t.decoded != nil {
		return t.decoded.Read(p)
	}
	n, err := t.disk.ReadAt(p, t.offset)
	var tail [tailSize]byte
	if m, _ := t.disk.ReadAt(tail[:len(t.tail)], t.offset-int64(len(t.tail))); !bytes.Equal(tail[:m], t.tail) {
		return 0, ErrTruncated
	}
	t.offset += int64(n)
	kept := min(len(t.tail), max(0, tailSize-n))
	t.tail = append(append(t.tail[:0], t.tail[len(t.tail)-kept:]...), p[max(0, n-tailSize):n]...)
	return n, err
}

// Skip drops n bytes of text, which in a plain file it need not read.
func (t *Text) Skip(n int64) error {
	if t.Grows() && t.known && n > tailSize {
		t.offset, t.tail, n = t.offset+n-tailSize, t.tail[:0], tailSize
	}
	_, err := io.CopyN(io.Discard, t, n)
	return err
}

// Grows reports whether text may follow io.EOF.
func (t *Text) Grows() bool {
	if !t.known {
		t.classify()
	}
	return t.decoded == nil
}

// Stat describes the open file, whatever has become of its name. It fails for a pipe.
func (t *Text) Stat() (fs.FileInfo, error) { return t.disk.Stat() }

// Close releases the file. Standard input stays open.
func (t *Text) Close() error { return t.src.Close() }

// CountLines returns the number of line ends in text.
func CountLines(text []byte) int64 { return countLines(text) }
