package graphio

import (
	"bytes"
	"errors"

	"github.com/gyre/gyre/timely/connect/textfile"
)

const (
	// blanks, as a delimiter, is any run of spaces and tabs.
	blanks = ' '
	// maxFields bounds the memory that a row of nothing but delimiters takes.
	maxFields = 1 << 16
	// bom starts a line where files that each had one were concatenated.
	bom = "\ufeff"
)

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errAfterQuote = errors.New(`text follows a closing quote; write a quote inside a quoted field as ""`)
	errNotText    = errors.New("a NUL byte: this is not text, or is UTF-16 with no byte order mark")
	errWideRow    = errors.New("the row has more than 65536 fields")
)

// A splitter divides rows into fields. encoding/csv will not do: it knows
// neither runs of blanks nor CR as a line end, and allocates for every row.
type splitter struct {
	delim    byte
	stops    [256]bool // the bytes at which an unquoted field may end
	fields   [][]byte  // of the last row, without trailing empty ones; none for a comment
	unquoted []byte
}

func newSplitter(delim byte) *splitter {
	s := &splitter{delim: delim}
	s.stops = [256]bool{0: true, '\n': true, '\r': true, '#': true, '%': true, '\t': delim == blanks}
	s.stops[delim] = true
	return s
}

func isBlank(c byte) bool   { return c == ' ' || c == '\t' }
func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }
func isComment(c byte) bool { return c == '#' || c == '%' }

// skipPadding skips the blanks that are not themselves a delimiter.
func (s *splitter) skipPadding(text []byte, i int) int {
	for text[i] == ' ' || text[i] == '\t' && s.delim != '\t' {
		i++
	}
	return i
}

// split reads the first row of text, which must end in a line end, and returns
// the text after it. With inQuote, text starts inside a quoted field.
func (s *splitter) split(text []byte, inQuote bool) (rest []byte, err error) {
	s.fields, s.unquoted = s.fields[:0], s.unquoted[:0]
	i, filled := 0, 0
	if !inQuote && text[0] == bom[0] && bytes.HasPrefix(text, []byte(bom)) {
		i = len(bom)
	}
	for err == nil {
		var field []byte
		if !inQuote {
			i = s.skipPadding(text, i)
		}
		switch c := text[i]; {
		case inQuote:
			field, i, err = s.quoted(text, i)
		case c == '"':
			field, i, err = s.quoted(text, i+1)
		case isComment(c) && (len(s.fields) == 0 || filled == 0 && s.delim == '\t' ||
			s.delim == blanks && (filled > 1 || text[i+1] <= ' ')):
		case c == '{' && filled > 1 && isAttributes(text[i:]):
			field, _ = textfile.CutLine(text[i:])
			i += len(field)
		default:
			field, i, err = s.bare(text, i)
		}
		inQuote = false
		if s.fields = append(s.fields, field); len(field) > 0 {
			filled = len(s.fields)
		}
		if c := text[i]; c != s.delim && (c != '\t' || s.delim != blanks) {
			break
		}
		if i++; len(s.fields) == maxFields {
			err = errWideRow
		}
	}
	s.fields = s.fields[:filled]
	if text[i] == '\n' {
		return text[i+1:], err
	}
	_, rest = textfile.CutLine(text[i:])
	return rest, err
}

// isAttributes reports whether text starts as NetworkX writes an edge's data.
func isAttributes(text []byte) bool {
	return len(text) > 1 && text[0] == '{' && (text[1] == '\'' || text[1] == '"' || text[1] == '}')
}

// bare returns the unquoted field at text[start] and the index that ends it.
func (s *splitter) bare(text []byte, start int) (field []byte, end int, err error) {
	for end = start; ; end++ {
		for !s.stops[text[end]] {
			end++
		}
		if text[end] == 0 {
			return nil, end, errNotText
		}
		// "2 # note" ends in a comment, while "Flat #2" and "5%" are names.
		if !isComment(text[end]) || end > start && isBlank(text[end-1]) && isNumber(bytes.TrimSpace(text[start:end])) {
			break
		}
	}
	field = text[start:end]
	for len(field) > 0 && isBlank(field[len(field)-1]) {
		field = field[:len(field)-1]
	}
	return field, end, nil
}

// quoted is like bare for a field whose opening quote is before text[start].
func (s *splitter) quoted(text []byte, start int) (field []byte, end int, err error) {
	copied := len(s.unquoted)
	for {
		n := bytes.IndexByte(text[start:], '"')
		if n < 0 {
			return nil, len(text) - 1, errOpenQuote
		}
		if field, end = text[start:start+n], start+n+1; text[end] != '"' {
			break
		}
		s.unquoted, start = append(s.unquoted, text[start:end]...), end+1
	}
	if len(s.unquoted) > copied {
		s.unquoted = append(s.unquoted, field...)
		field = s.unquoted[copied:]
	}
	if s.delim == blanks && isBlank(text[end]) {
		return field, end, nil
	}
	if end = s.skipPadding(text, end); text[end] != s.delim && !isLineEnd(text[end]) && !isComment(text[end]) {
		err = errAfterQuote
	}
	return field, end, err
}

// continues is a [textfile.Share.Continues] for rows with quoted line ends.
func (s *splitter) continues(text []byte, inQuote bool) bool {
	for last := bytes.IndexByte(text, '"') < 0; !last; last = len(text) == 0 {
		var err error
		text, err = s.split(text, inQuote)
		inQuote = errors.Is(err, errOpenQuote)
	}
	return inQuote
}
