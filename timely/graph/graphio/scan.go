package graphio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// A scan is one pass over a part of a graph. Its readers divide that part among
// themselves as they go, so which reader gives an edge varies from run to run.
type scan[N ID] struct {
	part, parts uint64
	edges       *pass[N]
	vertices    *pass[N]      // nil without a file of vertices
	nextRun     atomic.Uint64 // of the vertices that a size line declares
}

// newScan starts a pass over one of parts parts of f, such as a process's share.
// The parts hold each edge and declared vertex once between them. Every part
// decodes all of a compressed file, so the workers of a process should share
// one scan. Once ctx ends, so do its readers.
func newScan[N ID](ctx context.Context, f *File, part, parts int) *scan[N] {
	s := &scan[N]{part: uint64(part), parts: uint64(max(parts, 1)), edges: newPass[N](ctx, f.edges, part, parts)}
	if f.vertices != nil {
		s.vertices = newPass[N](ctx, f.vertices, part, parts)
	}
	return s
}

// Close releases the scan.
func (s *scan[N]) Close() {
	s.edges.scan.Close()
	if s.vertices != nil {
		s.vertices.scan.Close()
	}
}

// A reader pulls from a scan for one goroutine. Its methods return either
// n > 0 or an error, which is io.EOF once the scan has no more for it; only an
// empty dst gives neither. Every reader must be read to its end.
//
// An error other than [ErrWiderID] is the file's first, whichever reader and
// part met one. With several parts so is ErrWiderID, so that they agree on
// whether to start again.
type reader[N ID] struct {
	scan            *scan[N]
	edges, vertices cursor[N]
	vertex, runEnd  uint64 // the declared vertices in hand
	scratch         [256]Edge[N]
	weights         [256]float64
}

// reader returns another reader of the scan.
func (s *scan[N]) reader() *reader[N] {
	return &reader[N]{scan: s, edges: cursor[N]{pass: s.edges}, vertices: cursor[N]{pass: s.vertices}}
}

// read parses edges straight into dst. It does not look at their weights.
func (r *reader[N]) read(dst []Edge[N]) (n int, err error) { return r.edges.read(dst, nil) }

// readWeighted is like read, with weights.
func (r *reader[N]) readWeighted(dst []WeightedEdge[N]) (n int, err error) {
	if t := r.scan.edges.table; t.declared != nil && t.declared.weightErr != nil {
		return 0, &textfile.Error{File: t.file.Name(), Line: 1, Err: t.declared.weightErr}
	}
	for more := true; more && n < len(dst); {
		batch := r.scratch[:min(len(r.scratch), len(dst)-n)]
		got, err := r.edges.read(batch, r.weights[:])
		if err != nil && (n == 0 || !errors.Is(err, io.EOF)) {
			return 0, err
		}
		for i, e := range batch[:got] {
			dst[n+i] = WeightedEdge[N]{e.From, e.To, r.weights[i]}
		}
		n, more = n+got, got == len(batch)
	}
	return n, nil
}

// readVertices gives the vertices that a size line or [Options.Vertices]
// declares; one may come more than once. Read the edges first, since that
// checks the size line.
func (r *reader[N]) readVertices(dst []N) (n int, err error) {
	if n, err = r.readDeclared(dst); n > 0 || err != nil || len(dst) == 0 {
		return n, err
	}
	if r.vertices.pass == nil {
		return 0, io.EOF
	}
	n, err = r.vertices.read(r.scratch[:min(len(r.scratch), len(dst))], nil)
	for i, e := range r.scratch[:n] {
		dst[i] = e.From
	}
	return n, err
}

func (r *reader[N]) readDeclared(dst []N) (n int, err error) {
	const run = 4096
	s, d := r.scan, r.scan.edges.table.declared
	if d == nil {
		return 0, nil
	}
	if r.vertex >= r.runEnd {
		r.vertex = ((s.nextRun.Add(1)-1)*s.parts + s.part) * run
		r.runEnd = min(r.vertex+run, d.vertices())
	}
	var digits [20]byte
	var names arena
	for ; n < len(dst) && r.vertex < r.runEnd; n++ {
		r.vertex++
		if err := setID(&dst[n], strconv.AppendUint(digits[:0], r.vertex, 10), &names); err != nil {
			return 0, err
		}
	}
	return n, s.edges.ctx.Err()
}

// A pass is what the readers of one table share.
type pass[N ID] struct {
	ctx     context.Context
	table   *table
	share   textfile.Share
	scan    *textfile.Scan
	rows    atomic.Uint64 // read by the cursors that have ended
	reading atomic.Int64  // cursors that have begun and not ended
	once    sync.Once
	fault   error
}

func newPass[N ID](ctx context.Context, t *table, part, parts int) *pass[N] {
	share := textfile.Share{Part: part, Parts: parts}
	if largestID[N]() == 0 && t.declared == nil {
		share.Continues = newSplitter(t.delim).continues
	}
	return &pass[N]{ctx: ctx, table: t, share: share, scan: t.file.Scan(ctx, share)}
}

// firstFault reads the whole table in order and returns its first fault, if any.
func (p *pass[N]) firstFault(weighted bool) error {
	p.once.Do(func() {
		whole := newPass[N](p.ctx, p.table, 0, 1)
		defer whole.scan.Close()
		parser, edges := newParser[N](p.table, whole.scan), make([]Edge[N], 1024)
		var weights []float64
		if weighted {
			weights = make([]float64, len(edges))
		}
		var rows uint64
		for n := 0; p.fault == nil; rows += uint64(n) {
			n, p.fault = parser.read(edges, weights)
		}
		if errors.Is(p.fault, io.EOF) {
			p.fault = p.checkCount(rows)
		}
	})
	return p.fault
}

func (p *pass[N]) checkCount(rows uint64) error {
	if d := p.table.declared; d != nil && rows != d.edges {
		return p.table.file.ErrorAt(p.ctx, d.offset, fmt.Errorf("%d edges are declared, but the file has %d", d.edges, rows))
	}
	return nil
}

// A cursor is one reader's place in a pass.
type cursor[N ID] struct {
	pass   *pass[N]
	parser *parser[N]
	rows   uint64
	err    error
}

func (c *cursor[N]) read(dst []Edge[N], weights []float64) (n int, err error) {
	if c.err != nil {
		return 0, c.err
	}
	p := c.pass
	if c.parser == nil {
		c.parser = newParser[N](p.table, p.scan)
		p.reading.Add(1)
	}
	n, c.err = c.parser.read(dst, weights)
	c.rows += uint64(n)
	switch {
	case c.err == nil, errors.Is(c.err, ErrWiderID) && p.share.Parts <= 1:
	case errors.Is(c.err, io.EOF):
		if err := c.finish(weights != nil); err != nil {
			c.err = err
		}
	default:
		if err := p.firstFault(weights != nil); err != nil {
			c.err = err
		}
	}
	return n, c.err
}

// finish has the last cursor to end check a declared count. Where other parts
// hold some of the rows, part 0 counts them all for itself.
func (c *cursor[N]) finish(weighted bool) error {
	p := c.pass
	p.rows.Add(c.rows)
	switch last := p.reading.Add(-1) == 0; {
	case !last || p.table.declared == nil || p.share.Part > 0:
		return nil
	case p.share.Parts > 1:
		return p.firstFault(weighted)
	}
	return p.checkCount(p.rows.Load())
}
