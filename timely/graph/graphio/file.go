// Package graphio reads graph files as people save them, with many workers at
// once, and generates graphs.
//
// [Open] works out a file's format from its head. [Read] then makes streams of
// it. [Changes] follows a stream of changes to a graph. The formats are set out in
// docs/graph-files.md.
package graphio

import (
	"context"
	"errors"
	"fmt"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// An Edge leads from one vertex to another.
type Edge[N ID] struct{ From, To N }

// A WeightedEdge is an edge with a finite weight that is not negative.
type WeightedEdge[N ID] struct {
	From, To N
	Weight   float64
}

// Header says whether an edge list starts with a row of column names.
type Header int

// The choices of [Header].
const (
	DetectHeader Header = iota
	WithHeader
	NoHeader
)

// Options adjust [Open]. The zero value works everything out from the file.
type Options struct {
	Header Header
	// Delimiter splits an edge list's fields. ' ' means any run of blanks.
	Delimiter byte
	// Undirected makes the graph undirected whatever the file says.
	Undirected bool
	// Vertices is the path of a file that declares vertices, one a row.
	Vertices string
	// Name and VerticesName stand for the two files in errors; by default their paths.
	Name, VerticesName string

	splitSize int  // smaller in tests
	general   bool // no row takes a fast path: for tests
}

// A File is an open graph. It is safe for concurrent use.
type File struct {
	edges    *table
	vertices *table // nil without Options.Vertices
}

// Open opens the graph at path, or on standard input for "-". A pipe is first
// copied to a temporary file, so any graph can be read more than once.
// Faults in a file, here and in [Read], are of type [*textfile.Error].
func Open(ctx context.Context, path string, opts Options) (*File, error) {
	if d := opts.Delimiter; d == '"' || d > '~' || isLineEnd(d) || isComment(d) || d-'0' <= 9 {
		return nil, fmt.Errorf("%q cannot be a delimiter", d)
	}
	if path == "-" && opts.Vertices == "-" {
		return nil, errors.New("the edges and the vertices cannot both come from standard input")
	}
	var f File
	var err error
	f.edges, err = openTable(ctx, path, opts.Name, opts, func(t *table, h *head) error { return t.sniffEdges(h, opts) })
	if err != nil {
		return nil, err
	}
	if opts.Vertices != "" {
		f.vertices, err = openTable(ctx, opts.Vertices, opts.VerticesName, opts, func(t *table, h *head) error {
			t.sniffVertices(h, f.edges, opts.Header)
			return nil
		})
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return &f, nil
}

// IDKind returns the narrowest kind that holds the ids at the head of the file.
// A later row may need a wider one: see [ErrWiderID].
func (f *File) IDKind() IDKind {
	if f.vertices != nil {
		return max(f.edges.idKind, f.vertices.idKind)
	}
	return f.edges.idKind
}

// Undirected reports whether each edge also stands for its reverse, which
// [Read] does not give.
func (f *File) Undirected() bool { return f.edges.undirected }

// Size returns the bytes of text in the file of edges, or -1 if it is not known.
func (f *File) Size() int64 { return f.edges.file.Size() }

// Close releases the files and removes any temporary copies.
func (f *File) Close() error {
	err := f.edges.file.Close()
	if f.vertices != nil {
		err = errors.Join(err, f.vertices.file.Close())
	}
	return err
}

// A table is a file and the layout of its rows. In a file of vertices, from
// and to are the same column.
type table struct {
	file       *textfile.File
	start      int64 // the offset after the header
	delim      byte
	mixedTabs  bool // rows of numbers may use spaces in place of tabs
	from, to   int  // columns, from 0
	weight     int  // or none
	direction  int  // Gephi's Type column, or none
	minFields  int
	maxFields  int
	header     []string
	mark       decimalMark
	idKind     IDKind
	undirected bool
	general    bool
	declared   *declaration // nil for an edge list
}

// none is a column that no row has.
const none = maxFields

func openTable(ctx context.Context, path, name string, opts Options, sniff func(*table, *head) error) (*table, error) {
	file, err := textfile.Open(ctx, path, textfile.Options{Name: name, SplitSize: opts.splitSize})
	if err != nil {
		return nil, err
	}
	t := &table{file: file, to: 1, weight: 2, direction: none, maxFields: maxFields, undirected: opts.Undirected, general: opts.general}
	h, err := readHead(ctx, file)
	if err == nil {
		t.start = h.offset
		err = sniff(t, h)
	}
	if err != nil {
		_ = file.Close() // the fault in the file is the one to report
		return nil, err
	}
	return t, nil
}
