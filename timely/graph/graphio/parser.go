package graphio

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// A parser turns the blocks of a table into edges, for one goroutine.
type parser[N ID] struct {
	*table
	blocks *textfile.Reader
	block  textfile.Block
	at     int    // in block.Text
	fast   *shape // nil if no row can take the fast path
	row    *splitter
	spaced *splitter
	names  arena
	run    nameRun

	reverse   WeightedEdge[N] // of an undirected row among directed ones
	reversing bool
}

func newParser[N ID](t *table, scan *textfile.Scan) *parser[N] {
	p := &parser[N]{table: t, blocks: scan.Reader(), row: newSplitter(t.delim), spaced: newSplitter(blanks)}
	if largest := largestID[N](); !t.general && (largest > 0 || t.declared == nil) {
		p.fast = t.shape(largest)
	}
	return p
}

// read parses edges into dst, and their weights unless weights is nil. It
// returns none only with an error or for an empty dst, and never waits for a
// block while it holds edges.
func (p *parser[N]) read(dst []Edge[N], weights []float64) (n int, err error) {
	for n < len(dst) {
		if p.reversing {
			dst[n], p.reversing = Edge[N]{p.reverse.From, p.reverse.To}, false
			if weights != nil {
				weights[n] = p.reverse.Weight
			}
			n++
			continue
		}
		if p.at == len(p.block.Text) {
			if n > 0 {
				break
			}
			if err := p.nextBlock(); err != nil {
				return 0, err
			}
			continue
		}
		if n += p.readFast(dst, weights, n); n == len(dst) || p.at == len(p.block.Text) {
			continue
		}
		var weight *float64
		if weights != nil {
			weight = &weights[n]
		}
		if ok, err := p.readRow(&dst[n], weight); err != nil {
			return 0, p.block.ErrorAt(p.at, err)
		} else if ok {
			n++
		}
	}
	return n, nil
}

func (p *parser[N]) nextBlock() (err error) {
	p.block, err = p.blocks.Next()
	p.at = 0
	if err == nil {
		p.block.Text = slices.Grow(p.block.Text, slack)
		p.at = int(min(max(p.start-p.block.Offset, 0), int64(len(p.block.Text))))
	}
	return err
}

// readFast parses into dst[n:] the rows that are of the common shape.
func (p *parser[N]) readFast(dst []Edge[N], weights []float64, n int) (rows int) {
	if p.fast == nil || weights != nil && !p.fast.weighted {
		return 0
	}
	if weights != nil {
		weights = weights[n:]
	}
	switch dst := any(dst).(type) {
	case []Edge[uint32]:
		rows, p.at = readIntegers(p.fast, p.block.Text, p.at, dst[n:], weights)
	case []Edge[uint64]:
		rows, p.at = readIntegers(p.fast, p.block.Text, p.at, dst[n:], weights)
	case []Edge[Name]:
		rows, p.at = p.run.readNames(p.fast, p.header, p.block.Text, p.at, dst[n:], weights)
	}
	return rows
}

// readRow parses a row of any shape, and reports whether it held an edge.
func (p *parser[N]) readRow(edge *Edge[N], weight *float64) (ok bool, err error) {
	text, row := p.block.Text[p.at:], p.row
	if d := p.declared; d != nil { // these formats have no rows of several lines
		_, rest := textfile.CutLine(text)
		if text = text[:len(text)-len(rest)]; d.tag != 0 && text[0] == 'c' {
			p.at += len(text)
			return false, nil
		}
	}
	rest, err := row.split(text, false)
	if err == nil && p.mixedTabs && len(row.fields) > 0 && isSpacedNumbers(row.fields[0]) {
		row = p.spaced
		rest, err = row.split(text, false)
	}
	if err != nil {
		if errors.Is(err, errOpenQuote) && p.declared == nil && largestID[N]() > 0 {
			// Only a scan for names keeps rows of several lines whole.
			err = fmt.Errorf("%w: a quoted field goes on past its line", ErrWiderID)
		}
		return false, err
	}
	if ok = len(row.fields) > 0 && !p.repeatsHeader(row.fields); ok {
		if err := p.parseFields(row.fields, edge, weight); err != nil {
			return false, err
		}
	}
	p.at += len(text) - len(rest)
	return ok, nil
}

// isSpacedNumbers reports whether field starts with two integers and a space between.
func isSpacedNumbers(field []byte) bool {
	if len(field) < 3 || field[0]-'0' > 9 {
		return false
	}
	first, rest, _ := bytes.Cut(field, []byte(" "))
	second, _, _ := bytes.Cut(bytes.TrimLeft(rest, " "), []byte(" "))
	_, firstOK := parseInteger(first)
	_, secondOK := parseInteger(second)
	return firstOK && secondOK
}

// repeatsHeader finds the headers inside files that were concatenated.
func (t *table) repeatsHeader(fields [][]byte) bool {
	return slices.EqualFunc(fields, t.header, func(f []byte, name string) bool { return string(f) == name }) &&
		!isNumber(fields[0])
}

func (p *parser[N]) parseFields(fields [][]byte, edge *Edge[N], weight *float64) (err error) {
	switch n := len(fields); {
	case n < p.minFields:
		return fmt.Errorf("short row: expected %d fields split by %s, found %d in %s",
			p.minFields, delimiterName(p.delim), n, show(bytes.Join(fields, []byte{p.delim})))
	case n > p.maxFields:
		return fmt.Errorf("the row has %d fields and the header %d; quote a field that holds %s", n, p.maxFields, delimiterName(p.delim))
	case p.declared != nil:
		if err := p.declared.check(fields); err != nil {
			return err
		}
	}
	if err := setID(&edge.From, fields[p.from], &p.names); err != nil || p.to == p.from {
		return err
	}
	if err := setID(&edge.To, fields[p.to], &p.names); err != nil {
		return err
	}
	if weight != nil {
		if *weight, err = parseWeight(fieldAt(fields, p.weight), p.mark); err != nil {
			return err
		}
		p.reverse.Weight = *weight
	}
	switch kind := fieldAt(fields, p.direction); {
	case len(kind) == 0:
	case p.undirected && bytes.EqualFold(kind, []byte("directed")):
		return errors.New("a Directed edge in a file whose first rows are all Undirected; move it to the top, or use --undirected")
	case !p.undirected && bytes.EqualFold(kind, []byte("undirected")):
		p.reverse.From, p.reverse.To, p.reversing = edge.To, edge.From, edge.From != edge.To
	}
	return nil
}

func fieldAt(fields [][]byte, i int) []byte {
	if i < len(fields) {
		return fields[i]
	}
	return nil
}

func delimiterName(delim byte) string {
	if delim == blanks {
		return "blanks"
	}
	return fmt.Sprintf("%q", delim)
}
