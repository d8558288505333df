package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// A position is how far a file has been read, as a checkpoint keeps it.
type position struct {
	Path  string
	Split int32
	// Offset, Lines and Sum are the length, line ends and CRC-32C of the text so far.
	Offset, Lines int64
	Sum           uint32
	// Last is the last byte of that text: its line end may be yet to come, or half there.
	Last   byte
	Layout layout
	// Names are a CSV file's columns, among which a new version finds its own fields, or the
	// keys of the first JSON object.
	Names []string
	// Lacks are the keys that a record may lack, and that none so far has had.
	Lacks []string
	// Size and Modified are the file's when it was opened. While they hold, Sum
	// need not be checked.
	Size, Modified int64
	// Ended says that the text stopped at Offset.
	Ended bool
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A file cuts one file's text into blocks.
type file struct {
	position
	text   *textfile.Text
	reader io.Reader // text, or a pipe around it
	info   fs.FileInfo
	grows  bool   // io.EOF is not the end
	unsent []byte // from Offset on
	atEOF  bool

	spent   int       // in this epoch
	active  time.Time // when it last gave text
	idle    bool
	waiting time.Time // for the rest of its head, since then
	rotated bool      // Path names another file now, or none
}

func (f *file) name() string {
	if f.Path == "-" {
		return "stdin"
	}
	return f.Path
}

// fail returns an error for the line that holds unsent[at].
func (f *file) fail(at int, cause error) error {
	return &textfile.Error{File: f.name(), Line: f.Lines + 1 + textfile.CountLines(f.unsent[:at]), Err: cause}
}

func (f *file) open(ctx context.Context, path string, follow bool) (err error) {
	if f.text, err = textfile.OpenText(ctx, path); err != nil {
		return err
	}
	f.reader, f.grows, f.unsent, f.atEOF, f.active = f.text, follow && f.text.Grows(), nil, false, time.Now()
	if info, err := f.text.Stat(); err == nil { // not a pipe
		f.info = info
	}
	return nil
}

func (f *file) close() {
	if f.text != nil {
		_ = f.text.Close() // it was only read
		f.text, f.reader, f.unsent = nil, nil, nil
	}
}

// fill reads until n bytes are unsent, or there are no more for now.
func (f *file) fill(n int) error {
	if cap(f.unsent) < n && !f.atEOF {
		if n <= blockBytes {
			f.unsent = append(buffers.Get().(*[blockBytes]byte)[:0], f.unsent...)
		} else {
			f.unsent = slices.Grow(f.unsent, n-len(f.unsent))
		}
	}
	for len(f.unsent) < n && !f.atEOF {
		got, err := f.reader.Read(f.unsent[len(f.unsent):n])
		f.unsent = f.unsent[:len(f.unsent)+got]
		switch {
		case errors.Is(err, errDry), errors.Is(err, io.EOF) && f.grows:
			return nil
		case errors.Is(err, io.EOF):
			f.atEOF = true
		case err != nil:
			return f.fail(len(f.unsent), err)
		}
	}
	return nil
}

// shrink gives up a large buffer that holds little.
func (f *file) shrink() {
	if buffer := f.unsent; len(buffer) < cap(buffer)/4 {
		f.unsent = bytes.Clone(buffer[:len(buffer):len(buffer)])
		recycle(buffer)
	}
}

// take moves the position past n unsent bytes, and returns them.
func (f *file) take(n int) []byte {
	if n == 0 {
		return nil
	}
	text, rest := f.unsent[:n], f.unsent[n:]
	f.Offset, f.Lines, f.Last, f.Ended = f.Offset+int64(n), f.Lines+textfile.CountLines(text), text[n-1], false
	f.Sum = crc32.Update(f.Sum, castagnoli, text)
	if n > cap(f.unsent)/2 {
		f.unsent = append([]byte(nil), rest...)
		return text
	}
	text = bytes.Clone(text)
	f.unsent = f.unsent[:copy(f.unsent, rest)]
	return text
}

var errLineGrew = errors.New("the input has changed: this line was the last when it was read, and has grown since")

// finishLine passes what is still due of the last line's end.
func (f *file) finishLine() error {
	for f.Offset > 0 && f.Last != '\n' && len(f.unsent) > 0 {
		switch next := f.unsent[0]; {
		case f.Last == '\r' && next == '\n':
			f.take(1)
			f.Lines--
		case f.Last == '\r':
			return nil
		case next == '\r', next == '\n':
			f.take(1)
		default:
			return f.fail(0, errLineGrew)
		}
	}
	return nil
}

var errLongRecord = fmt.Errorf("the record is longer than the limit of %d MiB, as when a quote is left open", textfile.MaxLine>>20)

// next returns the whole records in the next size bytes, or the one that starts
// there. With fewer bytes so far it returns nothing, unless hurried. Only a hurry
// makes the result depend on anything but the text.
func (f *file) next(r *reading, size int, hurried bool) (block, error) {
	for f.Layout.Syntax == unknownSyntax {
		if found, err := f.readHead(r); !found || err != nil {
			return block{}, err
		}
	}
	if err := f.fill(size); err != nil {
		return block{}, err
	}
	if err := f.finishLine(); err != nil {
		return block{}, err
	}
	for {
		if err := f.fill(size); err != nil {
			return block{}, err
		}
		short := len(f.unsent) < size
		if short && !f.atEOF && !hurried {
			return block{}, nil
		}
		n := f.Layout.whole(f.unsent[:min(size, len(f.unsent))])
		switch {
		case short && f.atEOF:
			n = len(f.unsent)
		case n == 0 && size > textfile.MaxLine && !short && f.Layout.Syntax == csvSyntax:
			return block{}, f.fail(0, errLongRecord)
		case n == 0 && size > textfile.MaxLine && !short:
			return block{}, f.fail(0, textfile.ErrLongLine)
		case n == 0 && !short:
			size = min(2*size, textfile.MaxLine+1)
			continue
		}
		b := block{Split: f.Split, File: f.name(), Line: f.Lines + 1, Layout: f.Layout}
		b.Text = terminated(f.take(n))
		f.Lacks = lacked(b.Text, r.json, f.Lacks)
		return b, nil
	}
}

func (l *layout) whole(text []byte) int {
	if l.Syntax == csvSyntax {
		return wholeRows(text, l.Delimiter)
	}
	return wholeLines(text)
}

func terminated(text []byte) []byte {
	if n := len(text); n > 0 && text[n-1] != '\n' && text[n-1] != '\r' {
		return append(text, '\n')
	}
	return text
}

const (
	// headWait is how long text may trickle in before its start is judged, and
	// headerWait how long until it is an error that none of it is a header.
	headWait   = 50 * time.Millisecond
	headerWait = 2 * time.Second
)

// readHead passes the start of a file up to its first record, and sets the layout
// unless all of that was blank. It reports false if more text must come first.
func (f *file) readHead(r *reading) (progress bool, err error) {
	if r.syntax == lineSyntax {
		f.Layout.Syntax = lineSyntax
		return true, nil
	}
	text, full, err := f.sample()
	if len(text) == 0 || err != nil {
		return false, err
	}
	start := bytes.TrimLeft(text, " \t\r\n")
	if len(start) == 0 {
		f.take(min(len(text), len(f.unsent)))
		return true, nil
	}
	if f.waiting.IsZero() {
		f.waiting = time.Now()
	}
	if !full && time.Since(f.waiting) < headWait {
		return false, nil
	}
	var fault *headError
	skip := 0
	isJSON := r.syntax == jsonSyntax || r.syntax == unknownSyntax && looksLikeJSON(start)
	if !isJSON {
		var h header
		h, fault = findHeader(text, r.csv, &r.ReadOptions)
		f.Layout, f.Names, f.Lacks, skip = h.layout, h.names, nil, h.end
		// What stands above the first object is then a bad record, not a bad header.
		isJSON = r.syntax == unknownSyntax && fault != nil && looksLikeJSON(text[fault.at:])
	}
	if isJSON {
		f.Layout, f.Names, fault = jsonLayout(text, full, r.json)
		f.Lacks = namesOf(r.json, true)
	}
	if fault == nil {
		f.take(min(skip, len(f.unsent)))
		return true, nil
	} else if full || time.Since(f.waiting) > headerWait {
		return false, f.fail(fault.at, fault.err)
	}
	return false, nil
}

// sample returns the whole lines of the first block, and whether waiting for more
// text would add nothing.
func (f *file) sample() (text []byte, full bool, err error) {
	for size := blockBytes; ; size = min(2*size, textfile.MaxLine+1) {
		if err = f.fill(size); err == nil {
			err = f.finishLine()
		}
		if err != nil || f.atEOF {
			return terminated(slices.Clip(f.unsent)), true, err
		}
		text, full = f.unsent[:wholeLines(f.unsent)], len(f.unsent) >= size-2
		if len(text) > 0 || !full {
			return text, full, nil
		}
		if start := bytes.TrimLeft(f.unsent, " \t"); size > textfile.MaxLine && bytes.HasPrefix(start, []byte("[")) {
			return nil, true, f.fail(0, errNotLines)
		} else if size > textfile.MaxLine {
			return nil, true, f.fail(0, textfile.ErrLongLine)
		}
	}
}

// looksLikeJSON tells an object or an array of them from a header such as "[id],name".
func looksLikeJSON(start []byte) bool {
	if rest, isArray := bytes.CutPrefix(start, []byte("[")); isArray {
		start = bytes.TrimLeft(rest, " \t\r\n")
	}
	return bytes.HasPrefix(start, []byte("{"))
}
