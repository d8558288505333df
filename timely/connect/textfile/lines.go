package textfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

// Lines reads a file or pipe in order, and gives each line as soon as its end
// arrives. It is for one goroutine.
type Lines struct {
	text    *decoder
	in      *bufio.Reader
	buf     []byte
	afterCR bool
	line    int64
	err     error
}

// OpenLines opens a path, or standard input for "-", without waiting for any
// input. The end of ctx interrupts a wait for a pipe.
func OpenLines(ctx context.Context, path string) (*Lines, error) {
	src, err := openSource(ctx, path)
	if err != nil {
		return nil, err
	}
	text := &decoder{name: displayName(path), src: src}
	return &Lines{text: text, in: bufio.NewReader(text)}, nil
}

// Next returns a line without its end, valid until the next call, or io.EOF.
func (l *Lines) Next() ([]byte, error) {
	if l.err != nil {
		return nil, l.err
	}
	if l.afterCR {
		skipLF(l.in)
	}
	l.buf, l.err = appendLine(l.buf[:0], l.in, MaxLine)
	if l.err != nil && !errors.Is(l.err, io.EOF) {
		l.err = &Error{l.text.name, l.line + 1, l.err}
		return nil, l.err
	}
	if len(l.buf) == 0 {
		return nil, l.err
	}
	l.line++
	l.afterCR = l.buf[len(l.buf)-1] == '\r'
	return bytes.TrimRight(l.buf, "\r\n"), nil
}

// Name returns what errors call the file.
func (l *Lines) Name() string { return l.text.name }

// Line returns the number of the last line read, from 1.
func (l *Lines) Line() int64 { return l.line }

// Close releases the file. Standard input stays open.
func (l *Lines) Close() error { return l.text.Close() }

// CutLine returns the first line of text, without its end, and what follows it.
func CutLine(text []byte) (line, rest []byte) {
	i := lineEnd(text)
	if i == len(text) {
		return text, nil
	}
	if text[i] == '\r' && i+1 < len(text) && text[i+1] == '\n' {
		return text[:i], text[i+2:]
	}
	return text[:i], text[i+1:]
}

// lineEnd returns the index of the first CR or LF, or len(text). It looks in
// windows so that a file with only one of the two is not searched to its end
// for the other at every line.
func lineEnd(text []byte) int {
	const window = 256
	for at := 0; at < len(text); at += window {
		w := text[at:min(at+window, len(text))]
		lf := bytes.IndexByte(w, '\n')
		if lf >= 0 {
			w = w[:lf]
		}
		if cr := bytes.IndexByte(w, '\r'); cr >= 0 {
			return at + cr
		} else if lf >= 0 {
			return at + lf
		}
	}
	return len(text)
}

// appendLine appends at most limit bytes and then the CR or LF that ends them.
func appendLine(dst []byte, in *bufio.Reader, limit int) ([]byte, error) {
	for {
		if _, err := in.Peek(1); err != nil {
			return dst, err
		}
		text, _ := in.Peek(in.Buffered()) // what is buffered can neither fail nor block
		end := lineEnd(text)
		if limit -= end; limit < 0 {
			return dst, ErrLongLine
		}
		n, _ := in.Discard(min(end+1, len(text)))
		if dst = append(dst, text[:n]...); n > end {
			return dst, nil
		}
	}
}

// skipLF drops the next byte if it is an LF. An error is left to the next read.
func skipLF(in *bufio.Reader) bool {
	if next, err := in.Peek(1); err != nil || next[0] != '\n' {
		return false
	}
	_, _ = in.Discard(1)
	return true
}

func countLines(text []byte) int64 {
	n := bytes.Count(text, []byte("\n"))
	if cr := bytes.Count(text, []byte("\r")); cr > 0 {
		n += cr - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}
