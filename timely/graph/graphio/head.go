package graphio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// How much of a file, after its leading comments, decides its layout.
const (
	headBytes = 256 << 10
	headRows  = 200
)

// A head is the start of a file.
type head struct {
	ctx    context.Context
	file   *textfile.File
	banner string // the first comment, in lower case
	delim  byte   // from Excel's "sep=;" line, or 0
	text   []byte // whole lines, from the first that is not a comment
	offset int64  // of text
}

func readHead(ctx context.Context, file *textfile.File) (*head, error) {
	h := &head{ctx: ctx, file: file}
	scan := file.Scan(ctx, textfile.Share{})
	defer scan.Close()
	for r := scan.Reader(); len(h.text) < headBytes; {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for text := b.Text; len(text) > 0 && len(h.text) < headBytes; {
			line, rest := textfile.CutLine(text)
			if n := len(text) - len(rest); len(h.text) == 0 && h.takePreamble(line) {
				h.offset += int64(n)
			} else {
				h.text = append(h.text, text[:n]...)
			}
			text = rest
		}
	}
	if i := bytes.IndexByte(h.text, 0); i >= 0 {
		return nil, h.errorAt(h.offset+int64(i), errNotText)
	}
	return h, nil
}

// takePreamble reports whether line can come before the rows, and notes what it says.
func (h *head) takePreamble(line []byte) bool {
	if len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) {
		h.delim = line[4]
		return true
	}
	if line = bytes.TrimLeft(line, " \t"); len(line) == 0 {
		return true
	}
	if isComment(line[0]) && h.banner == "" {
		h.banner = strings.ToLower(string(line))
	}
	return isComment(line[0])
}

// bannerWords returns the first words of a banner that starts with %, and at least n.
func (h *head) bannerWords(n int) []string {
	words := make([]string, n)
	if strings.HasPrefix(h.banner, "%") {
		copy(words, strings.Fields(strings.TrimLeft(h.banner, "%")))
	}
	return words
}

func (h *head) errorAt(offset int64, cause error) error {
	return h.file.ErrorAt(h.ctx, offset, cause)
}

// A sample is a row of the head.
type sample struct {
	fields     []string
	start, end int64
	quoted     bool // it starts with a quote
	afterGap   bool // it follows an empty row or a comment
}

func (s sample) field(i int) string {
	if i < len(s.fields) {
		return s.fields[i]
	}
	return ""
}

func (s sample) number(i int) bool { return isNumber([]byte(s.field(i))) }

// rows returns the first rows as split by delim, without empty ones, those that
// do not split, and those whose first field is comment.
func (h *head) rows(delim byte, comment string) []sample {
	var rows []sample
	s, end := newSplitter(delim), h.offset+int64(len(h.text))
	for text, gap := h.text, false; len(text) > 0 && len(rows) < headRows; {
		rest, err := s.split(text, false)
		if comment != "" && bytes.HasPrefix(text, []byte(comment)) {
			_, rest = textfile.CutLine(text)
		} else if err == nil && len(s.fields) > 0 {
			row := sample{start: end - int64(len(text)), end: end - int64(len(rest)), quoted: text[0] == '"', afterGap: gap}
			for _, f := range s.fields {
				row.fields = append(row.fields, string(f))
			}
			rows = append(rows, row)
		}
		text, gap = rest, len(s.fields) == 0
	}
	return rows
}
