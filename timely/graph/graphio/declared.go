package graphio

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A file may declare freeVertices, and verticesPerEdge more for each edge, so
// that a few bytes cannot ask for all of a machine's memory.
const (
	freeVertices    = 1 << 25
	verticesPerEdge = 16
	maxEdges        = 1 << 40
)

// A declaration is the size line of a Matrix Market or DIMACS file.
type declaration struct {
	offset         int64
	maxFrom, maxTo uint64 // ids start at 1
	edges          uint64
	tag            byte  // that starts a DIMACS edge, or 0
	weightErr      error // why the values are not weights
}

// sniffMatrixMarket reports whether the file is of that format, and if so lays it out.
func (t *table) sniffMatrixMarket(h *head) (bool, error) {
	words := h.bannerWords(5)
	if words[0] != "matrixmarket" {
		return false, nil
	}
	field, symmetry := words[3], words[4]
	if words[1] != "matrix" || words[2] != "coordinate" ||
		!slices.Contains([]string{"pattern", "integer", "real", "double", "complex"}, field) ||
		!slices.Contains([]string{"general", "symmetric", "skew-symmetric", "hermitian"}, symmetry) {
		return true, h.errorAt(0, errors.New(`a Matrix Market graph needs a banner such as "%%MatrixMarket matrix coordinate real general"`))
	}
	rows := h.rows(blanks, "")
	if len(rows) == 0 || len(rows[0].fields) != 3 {
		return true, h.errorAt(h.offset, errors.New(`expected the Matrix Market size line, "rows columns entries"`))
	}
	t.declared = &declaration{}
	t.undirected = t.undirected || symmetry != "general"
	if t.minFields = 3; field == "pattern" {
		t.minFields = 2
	}
	if field == "complex" || symmetry == "skew-symmetric" {
		t.declared.weightErr = fmt.Errorf("the values of a %s %s matrix are not weights", field, symmetry)
	}
	return true, t.declare(h, rows[0], rows[0].fields...)
}

// sniffDIMACS is like sniffMatrixMarket.
func (t *table) sniffDIMACS(h *head) (bool, error) {
	rows := h.rows(blanks, "c")
	if len(rows) == 0 {
		return false, nil
	}
	p := rows[0]
	if p.field(0) != "p" || !slices.Contains([]string{"sp", "edge", "edges", "col"}, p.field(1)) || !p.number(2) {
		name := strings.TrimSuffix(strings.TrimSuffix(t.file.Name(), ".gz"), ".zst")
		if p.field(0) == "p" && p.number(2) && p.number(3) && !p.number(1) ||
			filepath.Ext(name) == ".gr" && (p.field(0) == "a" || p.field(0) == "p") {
			return true, h.errorAt(p.start, errors.New(`expected the DIMACS problem line, "p sp vertices arcs"`))
		}
		return false, nil
	}
	t.declared = &declaration{tag: 'a'}
	t.from, t.to, t.weight, t.minFields = 1, 2, 3, 3
	if p.field(1) != "sp" {
		t.declared.tag, t.undirected = 'e', true
	}
	return true, t.declare(h, p, p.field(2), p.field(2), p.field(3))
}

// declare takes the largest source, the largest target and the number of edges.
func (t *table) declare(h *head, row sample, sizes ...string) error {
	d := t.declared
	t.delim, t.start, d.offset = blanks, row.end, row.start
	for i, size := range []*uint64{&d.maxFrom, &d.maxTo, &d.edges} {
		var err error
		if *size, err = strconv.ParseUint(sizes[i], 10, 64); err != nil {
			return h.errorAt(row.start, fmt.Errorf("the declared size %s is not a count", show([]byte(sizes[i]))))
		}
	}
	const shortestRow = uint64(len("1 1\n"))
	if size := t.file.Size(); d.edges > maxEdges || size >= 0 && d.edges > uint64(size)/shortestRow {
		return h.errorAt(row.start, fmt.Errorf("%d edges are declared, more than the file can hold; is it cut short?", d.edges))
	}
	if limit := freeVertices + verticesPerEdge*d.edges; d.vertices() > limit {
		return h.errorAt(row.start, fmt.Errorf("%d vertices are declared; the limit for %d edges is %d", d.vertices(), d.edges, limit))
	}
	if d.vertices() > math.MaxUint32 {
		t.idKind = Uint64IDs
	}
	return nil
}

func (d *declaration) vertices() uint64 { return max(d.maxFrom, d.maxTo) }

// check holds an edge's row against the declaration.
func (d *declaration) check(fields [][]byte) error {
	if d.tag != 0 {
		if len(fields[0]) != 1 || fields[0][0] != d.tag {
			return fmt.Errorf("expected a DIMACS line that starts with %c or c, not %s", d.tag, show(fields[0]))
		}
		fields = fields[1:]
	}
	for i, limit := range [...]uint64{d.maxFrom, d.maxTo} {
		if v, ok := parseInteger(fields[i]); !ok || v < 1 || v > limit {
			return fmt.Errorf("vertex %s is not among the declared 1 to %d", show(fields[i]), limit)
		}
	}
	return nil
}
