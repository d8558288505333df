package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// A Share selects splits for a [Scan]. Split i holds the lines that start in
// bytes [i*SplitSize, (i+1)*SplitSize) of the text. The zero Share is them all.
type Share struct {
	// Part and Parts select the splits i with i%Parts == Part, as for process Part of Parts.
	Part, Parts int
	// Continues, if set, keeps a record of several lines in the split where it
	// starts, for up to MaxLine bytes more. Given whole lines and whether they
	// start inside a record, it reports whether they end inside one. It is
	// called for all the text in order, by one goroutine at a time.
	Continues func(lines []byte, inside bool) bool
}

// A Scan is one pass over a share of a file. Its readers take the splits in
// order, each as it becomes free. Text that must be decoded from its start is
// decoded once a Scan, by the readers in turn, so the workers of a process
// should share one.
type Scan struct {
	ctx    context.Context
	file   *File
	share  Share
	direct bool // a reader can fetch a split by itself

	given atomic.Int64 // bytes of text

	mu     sync.Mutex
	next   int // if direct, the next split; otherwise the fields below apply
	text   *decoder
	in     *bufio.Reader
	offset int64
	lines  int64
	err    error
}

// Scan starts a pass over a share of the file. Once ctx ends, so do its readers.
func (f *File) Scan(ctx context.Context, share Share) *Scan {
	share.Parts = max(share.Parts, 1)
	s := &Scan{ctx: ctx, file: f, share: share, direct: f.size >= 0 && share.Continues == nil}
	switch {
	case share.Part < 0 || share.Part >= share.Parts:
		s.direct, s.err = false, fmt.Errorf("textfile: no part %d of %d", share.Part, share.Parts)
	case s.direct:
		s.next = share.Part
	default:
		if s.text, s.err = f.text(); s.err == nil {
			s.in = bufio.NewReader(s.text)
		}
	}
	return s
}

// Bytes returns how much text the scan has given out. Any goroutine may call it.
func (s *Scan) Bytes() int64 { return s.given.Load() }

// Close releases the scan.
func (s *Scan) Close() {
	if s.text != nil {
		_ = s.text.Close() // closing a source that was only read loses nothing
	}
}

// A Block is the text of one split.
type Block struct {
	// Text is one or more whole lines, valid until the reader's next call. It
	// ends in a line end: an LF is added where the file stops without one.
	Text   []byte
	Split  int
	Offset int64 // of Text in the file's text

	scan *Scan
	line int64 // of Text, or 0 if not counted
}

// ErrorAt returns an [*Error] for the line that holds Text[i].
func (b Block) ErrorAt(i int, cause error) error {
	if b.line > 0 {
		return &Error{b.scan.file.name, b.line + countLines(b.Text[:i]), cause}
	}
	return b.scan.file.ErrorAt(b.scan.ctx, b.Offset+int64(i), cause)
}

// A Reader takes blocks from a [Scan] for one goroutine, into a buffer that it
// reuses.
type Reader struct {
	scan    *Scan
	buf     []byte
	section io.SectionReader
	in      bufio.Reader
}

// Reader returns another reader of the scan.
func (s *Scan) Reader() *Reader { return &Reader{scan: s} }

// Next returns the next block that no reader has had, or io.EOF.
func (r *Reader) Next() (Block, error) {
	for {
		if err := r.scan.ctx.Err(); err != nil {
			return Block{}, err
		}
		fetch := r.inTurn
		if r.scan.direct {
			fetch = r.directly
		}
		if b, err := fetch(); err != nil || len(b.Text) > 0 {
			r.scan.given.Add(int64(len(b.Text)))
			return b, err
		}
	}
}

// directly claims a split and reads it. The block is empty if no line starts there.
func (r *Reader) directly() (Block, error) {
	s, f := r.scan, r.scan.file
	s.mu.Lock()
	b := Block{scan: s, Split: s.next, Offset: int64(s.next) * f.splitSize}
	if b.Offset < f.size {
		s.next += s.share.Parts
	}
	s.mu.Unlock()
	if b.Offset >= f.size {
		return Block{}, io.EOF
	}
	end, from := min(b.Offset+f.splitSize, f.size), max(b.Offset-1, 0)
	r.section = *io.NewSectionReader(f.disk, from, f.size-from)
	r.in.Reset(&r.section)
	var err error
	if r.buf = r.buf[:0]; b.Offset > 0 {
		err = r.finishLine(&r.in, int(f.splitSize))
		if b.Offset = from + int64(len(r.buf)); b.Offset >= end || errors.Is(err, ErrLongLine) {
			return Block{}, nil
		}
	}
	if err == nil {
		err = r.cut(&r.in, int(end-b.Offset))
	}
	if errors.Is(err, io.EOF) {
		if err = nil; b.Offset+int64(len(r.buf)) < f.size {
			return Block{}, &Error{File: f.name, Err: errors.New("the file shrank while it was read")}
		}
	}
	if err != nil {
		if !errors.Is(err, ErrLongLine) {
			return Block{}, &Error{File: f.name, Err: err}
		}
		return Block{}, s.firstLongLine(err)
	}
	b.Text = r.terminated()
	return b, nil
}

// firstLongLine reads the file in order, which meets the first long line and
// knows its number, whichever reader met one.
func (s *Scan) firstLongLine(cause error) error {
	ordered := s.file.Scan(s.ctx, Share{Continues: func([]byte, bool) bool { return false }})
	defer ordered.Close()
	for r := ordered.Reader(); ; {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return &Error{File: s.file.name, Err: cause}
		} else if err != nil {
			return err
		}
	}
}

// inTurn decodes the next split. The block is empty if it is not in the share.
func (r *Reader) inTurn() (Block, error) {
	s, size := r.scan, r.scan.file.splitSize
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return Block{}, s.err
	}
	b := Block{scan: s, Split: int(s.offset / size), Offset: s.offset, line: s.lines + 1}
	err := r.cut(s.in, int(size-s.offset%size))
	if err == nil && s.share.Continues != nil {
		limit := len(r.buf) + MaxLine
		for from := 0; err == nil && len(r.buf) < limit && s.share.Continues(r.buf[from:], from > 0); {
			from = len(r.buf)
			err = r.finishLine(s.in, MaxLine)
		}
	}
	s.offset += int64(len(r.buf))
	s.lines += countLines(r.buf)
	if s.err = err; err != nil && !errors.Is(err, io.EOF) {
		s.err = &Error{s.file.name, s.lines + 1, err}
		return Block{}, s.err
	}
	if b.Split%s.share.Parts == s.share.Part {
		b.Text = r.terminated()
	}
	return b, nil
}

// cut fills the buffer with n bytes and the rest of the line that they end in.
func (r *Reader) cut(in *bufio.Reader, n int) error {
	r.buf = slices.Grow(r.buf[:0], int(r.scan.file.splitSize)+4096)[:n-1]
	got, err := io.ReadFull(in, r.buf)
	r.buf = r.buf[:got]
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return io.EOF
	} else if err != nil {
		return err
	}
	begun := got - 1 - bytes.LastIndexAny(r.buf, "\r\n")
	return r.finishLine(in, MaxLine-begun)
}

// finishLine appends the rest of a line, with both bytes of a CRLF.
func (r *Reader) finishLine(in *bufio.Reader, limit int) (err error) {
	if r.buf, err = appendLine(r.buf, in, limit); err == nil && r.buf[len(r.buf)-1] == '\r' && skipLF(in) {
		r.buf = append(r.buf, '\n')
	}
	return err
}

func (r *Reader) terminated() []byte {
	if n := len(r.buf); n > 0 && r.buf[n-1] != '\n' && r.buf[n-1] != '\r' {
		r.buf = append(r.buf, '\n')
	}
	return r.buf
}
