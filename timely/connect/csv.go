package connect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gyre/gyre/timely/connect/internal/cell"
	"github.com/gyre/gyre/timely/connect/textfile"
)

const (
	// maxTitleLines is how many lines of text may stand above a header.
	maxTitleLines = 100
	// sampleRows is how many rows may settle a file's notation.
	sampleRows = 1000
	delimiters = ",;\t|"
)

// A headError is a fault at an offset in the start of a file.
type headError struct {
	at  int
	err error
}

// A header is a line's claim to name the columns.
type header struct {
	layout
	start, end int
	names      []string
	found      int   // fields that it has a column for
	err        error // why it will not do
}

// findHeader finds the header in the start of a file. Any lines above it are a
// title. If there is none, it returns the fault of the likeliest line.
func findHeader(text []byte, fields []field, o *ReadOptions) (header, *headError) {
	candidates := delimiters
	if o.Delimiter != 0 {
		candidates = string(o.Delimiter)
	}
	var best header
	var r rows
	for at, tried := 0, 0; at < len(text) && tried <= maxTitleLines && (best.names == nil || best.err != nil); {
		line, rest := textfile.CutLine(text[at:])
		if len(line) == len("sep=;") && strings.EqualFold(string(line[:4]), "sep=") && checkDelimiter(line[4]) == nil {
			if o.Delimiter == 0 {
				candidates = string(line[4:])
			}
		} else if len(trimBlanks(line)) > 0 {
			tried++
			for _, delimiter := range []byte(candidates) {
				r.reset(text[at:], delimiter)
				if h := readHeader(&r, at, fields, o.Header); best.names == nil || h.beats(&best) {
					best = h
				}
			}
		}
		at = len(text) - len(rest)
	}
	if best.names == nil {
		return header{end: len(text)}, nil
	}
	if best.err != nil {
		return header{}, &headError{best.start, best.err}
	}
	r.reset(text[best.end:], best.Delimiter)
	best.learn(&r, fields)
	return best, nil
}

func (h *header) beats(other *header) bool {
	if (h.err == nil) != (other.err == nil) {
		return h.err == nil
	}
	return h.found > other.found || h.found == other.found && h.Width > other.Width && (h.start == other.start || other.Width < 2)
}

// readHeader tries the first row as the header or, given names, as the first data.
func readHeader(r *rows, start int, fields []field, given []string) header {
	err := r.next()
	h := header{layout: layout{Syntax: csvSyntax, Delimiter: r.delimiter}, start: start, end: start + r.at, names: r.strings()}
	if given != nil {
		if h.names, h.end = given, start; r.width() >= len(given) {
			h.found++
		}
		err = nil
	}
	h.err = cmp.Or(err, h.match(fields))
	return h
}

// match finds the width of a row, and each field's column.
func (h *header) match(fields []field) (err error) {
	for h.Width = len(h.names); h.Width > 0 && h.names[h.Width-1] == ""; {
		h.Width--
	}
	folded := make([]string, h.Width)
	for i := range folded {
		folded[i] = fold(h.names[i])
	}
	for _, f := range fields {
		names, name := h.names[:h.Width], f.name
		if !slices.Contains(names, name) {
			names, name = folded, fold(name)
		}
		column := slices.Index(names, name)
		if h.Columns = append(h.Columns, column); column >= 0 {
			h.found++
			if again := slices.Index(names[column+1:], name); again >= 0 && err == nil {
				err = fmt.Errorf("%q could be column %d or column %d: rename one", f.name, column+1, column+again+2)
			}
		} else if !f.mayBeAbsent && err == nil {
			err = noColumn("column", f.name, h.names[:h.Width])
		}
	}
	if err == nil && h.found == 0 {
		return noColumn("column", fields[0].name, h.names[:h.Width])
	}
	return err
}

func noColumn(noun, name string, names []string) error {
	const most = 40
	var list []string
	for _, name := range names[:min(len(names), most)] {
		list = append(list, cell.Quote(name))
	}
	if len(names) > most {
		list = append(list, "...")
	}
	return fmt.Errorf("there is no %s %q among %s", noun, name, strings.Join(list, ", "))
}

// learn settles what it can of the notation from the first rows.
func (l *layout) learn(r *rows, fields []field) {
	var evidence cell.Evidence
	for n := 0; n < sampleRows && r.at < len(r.text); n++ {
		if r.next() != nil || r.width() < l.Width || !r.blankFrom(l.Width) {
			continue
		}
		for i, column := range l.Columns {
			if column >= 0 {
				note(&evidence, fields[i].kind, r.cell(column))
			}
		}
	}
	l.Mark, l.Order = evidence.Mark(), evidence.Order()
}

func note(evidence *cell.Evidence, k kind, text []byte) {
	switch k {
	case numberKind:
		evidence.Number(text)
	case timeKind:
		evidence.Time(text)
	}
}

// csvDecoder turns rows into records, for one goroutine.
type csvDecoder[T any] struct {
	record   T
	slots    []slot
	validate func() error
	rows     rows
	parser   cell.Parser
}

func newCSVDecoder[T any](fields []field) *csvDecoder[T] {
	d := new(csvDecoder[T])
	d.slots, d.validate = slotsOf(&d.record, fields), validatorOf(&d.record)
	return d
}

func (d *csvDecoder[T]) decode(b *block, o *ReadOptions, to *outputs[T]) error {
	r := &d.rows
	r.reset(b.Text, b.Layout.Delimiter)
	d.parser = o.parser(&b.Layout)
	for r.at < len(r.text) {
		start := r.at
		err := r.next()
		if err == nil {
			if r.bounds[1]-r.bounds[0] > 1 && r.cells[r.bounds[0]] > ' ' || !r.blankFrom(0) || b.Layout.Width == 1 && b.Text[start] == '"' {
				err = d.fill(&b.Layout)
			} else {
				continue
			}
		}
		if err == nil {
			to.send(&d.record)
		} else if err = to.reject(b, start, r.at, err); err != nil {
			return err
		}
	}
	return nil
}

func (d *csvDecoder[T]) fill(l *layout) error {
	r := &d.rows
	if width := r.width(); width != l.Width && (width < l.Width || !r.blankFrom(l.Width)) {
		return fmt.Errorf("the row has %d cells, but there are %d columns", width, l.Width)
	}
	var zero T
	d.record = zero
	for i, column := range l.Columns {
		if column < 0 {
			continue
		}
		s, text := &d.slots[i], r.cell(column)
		if r.trimmed && s.kind != textKind && len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
			text = trimBlanks(text)
		}
		if len(text) > 0 {
			if err := s.set(&d.parser, text); err != nil {
				return s.fail(err)
			}
		} else if !s.mayBeEmpty {
			return s.fail(errEmpty)
		}
	}
	if d.validate != nil {
		return d.validate()
	}
	return nil
}
