package connect

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"
)

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errAfterQuote = errors.New(`text follows a closing quote (inside quotes, a quote is written "")`)
)

// rows divides CSV text into rows and cells, by RFC 4180. Beyond that, blanks
// around a cell are dropped, and a quote inside an unquoted cell is just a quote.
type rows struct {
	text      []byte // ends in a line end
	at        int
	delimiter byte

	// Cell i of the current row is cells[bounds[i]:bounds[i+1]-1].
	cells    []byte
	bounds   []int
	trimmed  bool
	unquoted []byte
}

func (r *rows) reset(text []byte, delimiter byte) { r.text, r.at, r.delimiter = text, 0, delimiter }

func (r *rows) width() int { return len(r.bounds) - 1 }

func (r *rows) cell(i int) []byte {
	text := r.cells[r.bounds[i] : r.bounds[i+1]-1]
	if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') && !r.trimmed {
		return trimBlanks(text)
	}
	return text
}

func trimBlanks(text []byte) []byte { return bytes.Trim(text, " \t") }

// blankFrom reports whether the cells from i on are empty.
func (r *rows) blankFrom(i int) bool {
	for ; i < r.width(); i++ {
		if len(r.cell(i)) > 0 {
			return false
		}
	}
	return true
}

func (r *rows) strings() []string {
	cells := make([]string, r.width())
	for i := range cells {
		cells[i] = strings.TrimSpace(string(r.cell(i)))
	}
	return cells
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// bytesBelow sets the high bit of each byte of word that is below limit, and may
// set that of others after the first.
func bytesBelow(word uint64, limit byte) uint64 {
	return (word - lowBits*uint64(limit)) &^ word & highBits
}

// next moves to the next row. Rows without quotes, eight bytes at a time.
func (r *rows) next() error {
	text, delimiter := r.text, r.delimiter
	delimiters := lowBits * uint64(delimiter)
	bounds := r.bounds[:0]
	bounds = append(bounds, r.at)
	for i := r.at; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		hits := bytesBelow(word^delimiters, 1) | bytesBelow(word^lowBits*'"', 1) | bytesBelow(word, '\r'+1)
		for ; hits != 0; hits &= hits - 1 {
			shift := bits.TrailingZeros64(hits) & 56
			after := i + shift>>3 + 1
			switch byte(word >> shift) {
			case delimiter:
				bounds = append(bounds, after)
			case '\n', '\r':
				bounds = append(bounds, after)
				r.cells, r.bounds, r.trimmed, r.at = text, bounds, false, skipLineEnd(text, after-1)
				return nil
			case '"':
				r.bounds = bounds
				return r.nextQuoted()
			}
		}
	}
	r.bounds = bounds
	return r.nextQuoted()
}

func skipLineEnd(text []byte, i int) int {
	if text[i] == '\r' && i+1 < len(text) && text[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}

// nextQuoted reads any row, copying its cells.
func (r *rows) nextQuoted() (err error) {
	text, i, delimiter := r.text, r.at, r.delimiter
	cells, bounds := r.unquoted[:0], r.bounds[:0]
	bounds = append(bounds, 0)
	for {
		for isBlank(text[i], delimiter) {
			i++
		}
		quoted := text[i] == '"'
		if quoted {
			end, doubled := closingQuote(text, i)
			if end < 0 {
				r.at, r.bounds = len(text), bounds[:1]
				return errOpenQuote
			}
			inside := text[i+1 : end]
			for doubled {
				quote := bytes.IndexByte(inside, '"')
				if doubled = quote >= 0; doubled {
					cells, inside = append(cells, inside[:quote+1]...), inside[quote+2:]
				}
			}
			cells, i = append(cells, inside...), end+1
		}
		start := i
		for text[i] != delimiter && text[i] != '\n' && text[i] != '\r' {
			i++
		}
		end := i
		for end > start && isBlank(text[end-1], delimiter) {
			end--
		}
		if end > start {
			if cells = append(cells, text[start:end]...); quoted {
				err = errAfterQuote
			}
		}
		cells = append(cells, delimiter)
		if bounds = append(bounds, len(cells)); text[i] != delimiter {
			r.cells, r.unquoted, r.bounds, r.trimmed, r.at = cells, cells, bounds, true, skipLineEnd(text, i)
			return err
		}
		i++
	}
}

func isBlank(c, delimiter byte) bool { return (c == ' ' || c == '\t') && c != delimiter }

// closingQuote returns the index of the quote that closes the one at open, or -1,
// and whether there are doubled quotes between them.
func closingQuote(text []byte, open int) (end int, doubled bool) {
	for i := open + 1; ; i, doubled = i+2, true {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1, doubled
		}
		if i += n; i+1 == len(text) || text[i+1] != '"' {
			return i, doubled
		}
	}
}

// wholeRows returns the length of the rows that text holds to their line ends. It
// visits only the quotes, so one reader keeps many parsers busy.
func wholeRows(text []byte, delimiter byte) int {
	whole := 0
	for i, outside := 0, 0; ; {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			if end := wholeLines(text[outside:]); end > 0 {
				return outside + end
			}
			return whole
		}
		quote := i + n
		before := quote - 1
		for before >= 0 && isBlank(text[before], delimiter) {
			before--
		}
		if i = quote + 1; before >= 0 && text[before] != delimiter && text[before] != '\n' && text[before] != '\r' {
			continue
		}
		if end := wholeLines(text[outside:quote]); end > 0 {
			whole = outside + end
		}
		end, _ := closingQuote(text, quote)
		if end < 0 {
			return whole
		}
		i, outside = end+1, end+1
	}
}

// wholeLines returns the length of text up to its last line end.
func wholeLines(text []byte) int {
	n := len(text)
	for n > 0 && text[n-1] != '\n' && text[n-1] != '\r' {
		n--
	}
	return n
}
