package connect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/internal/cell"
)

// WriteOptions adjust a writer. The zero value works.
type WriteOptions struct {
	// Columns maps the names of Go fields to columns or JSON keys, in place of their
	// tags. "-" leaves a field out.
	Columns map[string]string
	// Separator divides CSV cells: a comma by default.
	Separator byte
	// DecimalMark is that of CSV numbers: '.' by default, or ','.
	DecimalMark byte
	// Verbatim writes CSV text as it is, for programs to read. Otherwise text that a
	// spreadsheet would evaluate, such as =1+1, gets an apostrophe before it.
	Verbatim bool
}

// WriteCSV writes a header and a row for each record, as [File] does. Epochs are in
// order, and each one's records are sorted, so the file is the same for any number
// of workers.
func WriteCSV[T any](in timely.Stream[T], path string, opts WriteOptions) *timely.Probe {
	e, err := newEncoder[T](csvSyntax, opts)
	in.Scope().Refuse(errors.Join(err, (&Options{Separator: opts.Separator, DecimalMark: opts.DecimalMark}).check()))
	return timely.Deliver(in, "write", File(path, e.header(), sortedLines(e.appendRow)))
}

// WriteJSONLines is [WriteCSV] with a JSON object for each record.
func WriteJSONLines[T any](in timely.Stream[T], path string, opts WriteOptions) *timely.Probe {
	e, err := newEncoder[T](jsonSyntax, opts)
	in.Scope().Refuse(err)
	return timely.Deliver(in, "write", File(path, nil, sortedLines(e.appendObject)))
}

// WriteLines is [WriteCSV] with a line for each string, which must hold no line end.
func WriteLines(in timely.Stream[string], path string) *timely.Probe {
	return timely.Deliver(in, "write", File(path, nil, sortedLines(func(dst []byte, line string) ([]byte, error) {
		if strings.ContainsAny(line, "\r\n") {
			return dst, fmt.Errorf("%s is more than one line", cell.Quote(line))
		}
		return append(dst, line...), nil
	})))
}

// sortedLines orders an epoch by its records' fields and, where those tie or have
// no order, by their text.
func sortedLines[T any](appendLine func([]byte, T) ([]byte, error)) func([]byte, timely.Epoch[T]) ([]byte, error) {
	compare, err := exchange.NewOrder[T]()
	if err != nil {
		compare = func(_, _ T) int { return 0 }
	}
	var ends []int
	return func(dst []byte, epoch timely.Epoch[T]) (_ []byte, err error) {
		records := epoch.Records
		slices.SortFunc(records, compare)
		for first, i := 0, 0; i < len(records); first = i {
			for ends = append(ends[:0], len(dst)); i == first || i < len(records) && compare(records[first], records[i]) == 0; i++ {
				if dst, err = appendLine(dst, records[i]); err != nil {
					return dst, err
				}
				dst = append(dst, '\n')
				ends = append(ends, len(dst))
			}
			if len(ends) > 2 {
				sortSpans(dst, ends)
			}
		}
		return dst, nil
	}
}

// sortSpans sorts, in place, the spans of text between successive bounds.
func sortSpans(text []byte, bounds []int) {
	sorted := true
	for i := 2; i < len(bounds) && sorted; i++ {
		sorted = bytes.Compare(text[bounds[i-2]:bounds[i-1]], text[bounds[i-1]:bounds[i]]) <= 0
	}
	if sorted {
		return
	}
	spans := make([][]byte, len(bounds)-1)
	for i := range spans {
		spans[i] = text[bounds[i]:bounds[i+1]]
	}
	slices.SortFunc(spans, bytes.Compare)
	copy(text[bounds[0]:], bytes.Join(spans, nil))
}
