package connect

import (
	"fmt"
	"strings"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/internal/cell"
)

// WriteOptions adjust a writer. The zero value works.
type WriteOptions struct {
	// Columns maps the names of Go fields to columns or JSON keys, in place of their
	// tags. "-" leaves a field out.
	Columns map[string]string
	// Delimiter divides CSV cells: a comma by default.
	Delimiter byte
	// DecimalMark is that of CSV numbers: '.' by default, or ','.
	DecimalMark byte
	// Verbatim writes CSV text as it is, for programs to read. Otherwise text that a
	// spreadsheet would evaluate, such as =1+1, gets an apostrophe before it.
	Verbatim bool
}

// WriteCSV writes a header and a row for each record, as [File] does. Epochs are in
// order, and each one's rows are sorted by their columns, so the file is the same for
// any number of workers.
func WriteCSV[T any](in timely.Stream[T], path string, opts WriteOptions) *timely.Probe {
	in.Scope().Refuse((&ReadOptions{Delimiter: opts.Delimiter, DecimalMark: opts.DecimalMark}).check())
	return writeRecords(in, path, csvSyntax, opts)
}

// WriteJSONLines is [WriteCSV] with a JSON object for each record.
func WriteJSONLines[T any](in timely.Stream[T], path string, opts WriteOptions) *timely.Probe {
	return writeRecords(in, path, jsonSyntax, opts)
}

func writeRecords[T any](in timely.Stream[T], path string, s syntax, opts WriteOptions) *timely.Probe {
	e, err := newEncoder[T](s, opts)
	in.Scope().Refuse(err)
	appendLine, header := (*encoder[T]).appendObject, []byte(nil)
	if s == csvSyntax {
		appendLine, header = (*encoder[T]).appendRow, e.header()
	}
	return writeSorted(in, path, header, func() speller[T] {
		e, _ := newEncoder[T](s, opts) // checked above
		keyers, _ := keyersOf(e.values...)
		return func(dst []byte, record T) (_ []byte, line int, err error) {
			e.record = record
			key := appendKey(dst, keyers)
			dst, err = appendLine(e, key, record)
			return dst, len(key), err
		}
	})
}

// WriteLines is [WriteCSV] with a line for each string, which must hold no line end.
func WriteLines(in timely.Stream[string], path string) *timely.Probe {
	return writeSorted(in, path, nil, func() speller[string] {
		return func(dst []byte, line string) ([]byte, int, error) {
			if strings.IndexByte(line, '\n') >= 0 || strings.IndexByte(line, '\r') >= 0 {
				return dst, 0, fmt.Errorf("%s is more than one line", cell.Quote(line))
			}
			return append(dst, line...), len(dst), nil
		}
	})
}
