// Package connect reads and writes streams: text, CSV and JSON Lines files, Go
// channels and iterators. Package kafka, below it, adds topics.
//
// The readers take a path, a glob, or "-" for standard input. Files may be gzip or
// zstd. One worker cuts each file into blocks, and all workers parse them. A file's
// epochs depend only on its text, and its position is part of every checkpoint.
//
// Records are structs. A field is filled from the column or key that its csv or
// json tag names, or else from the one with its own name, ignoring case, spaces and
// punctuation. Strings and pointers may be empty; fields tagged omitempty may be
// empty or absent. If the struct has a method Validate() error, a record that fails
// it is a bad record.
package connect

import (
	"bytes"
	"errors"
	"reflect"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/window"
)

// ReadCSV reads the rows below a CSV file's header.
func ReadCSV[T any](g *timely.Graph, path string, opts ReadOptions) timely.Stream[T] {
	records, _ := read[T](g, &reading{path: path, syntax: csvSyntax, ReadOptions: opts})
	return records
}

// ReadJSONLines reads a file with one JSON object on each line.
func ReadJSONLines[T any](g *timely.Graph, path string, opts ReadOptions) timely.Stream[T] {
	records, _ := read[T](g, &reading{path: path, syntax: jsonSyntax, ReadOptions: opts})
	return records
}

// Read is [ReadJSONLines] for each file whose text starts as JSON does, and
// [ReadCSV] for any other.
func Read[T any](g *timely.Graph, path string, opts ReadOptions) timely.Stream[T] {
	records, _ := read[T](g, &reading{path: path, ReadOptions: opts})
	return records
}

// ReadSplits is [Read] for [window.FromSplits], which then keeps a watermark for
// each file, so that one file's events never make another's late.
func ReadSplits[T any](g *timely.Graph, path string, opts ReadOptions) timely.Stream[window.SplitRecord[T]] {
	_, records := read[T](g, &reading{path: path, splits: true, ReadOptions: opts})
	return records
}

// ReadLines reads a file's lines, without their ends.
func ReadLines(g *timely.Graph, path string, opts ReadOptions) timely.Stream[string] {
	lines, _ := read[string](g, &reading{path: path, syntax: lineSyntax, ReadOptions: opts})
	return lines
}

type syntax uint8

const (
	unknownSyntax syntax = iota
	lineSyntax
	csvSyntax
	jsonSyntax
)

// reading is what all the vertices of one reader know.
type reading struct {
	ReadOptions
	path      string
	syntax    syntax
	splits    bool
	csv, json []field
}

// A layout is what the start of a file says of the rest.
type layout struct {
	Syntax    syntax
	Delimiter byte
	Mark      byte
	Order     DateOrder
	Width     int   // of a row
	Columns   []int // of each field, or -1
}

// A block is whole records of a file, on their way to a parser, or else a signal.
type block struct {
	Turn   int // picks the parser
	Split  int32
	Signal window.Signal
	File   string
	Line   int64 // that Text starts at
	Layout layout
	Text   []byte // ends in a line end
}

// blockBytes keeps a block in a core's cache while it is parsed.
const blockBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

func recycle(buffer []byte) {
	if cap(buffer) == blockBytes {
		buffers.Put((*[blockBytes]byte)(buffer[:blockBytes]))
	}
}

// read returns one of two streams, as r.splits says.
func read[T any](g *timely.Graph, r *reading) (timely.Stream[T], timely.Stream[window.SplitRecord[T]]) {
	err := r.check()
	if err == nil && r.syntax != lineSyntax && r.syntax != jsonSyntax {
		r.csv, err = fieldsOf(reflect.TypeFor[T](), csvSyntax, r.Columns)
	}
	if err == nil && r.syntax != lineSyntax && r.syntax != csvSyntax {
		r.json, err = fieldsOf(reflect.TypeFor[T](), jsonSyntax, r.Columns)
	}
	g.Root().Refuse(err)
	blocks := timely.Source(g, "read", func(v *timely.Vertex, out *timely.Output[block]) timely.Pull {
		return newFiles(v, r, out).pull
	})

	stage := scope.NewStage(g.Root(), "parse")
	inlet := scope.AddInput(stage, blocks, exchange.Custom(func(b block, workers int) int { return b.Turn % workers }))
	plain, split, bad := scope.AddOutput[T](stage), scope.AddOutput[window.SplitRecord[T]](stage), scope.AddOutput[BadRecord](stage)
	stage.Build(func(v *timely.Vertex) {
		v.Stateless()
		p := &parser[T]{reading: r}
		if r.splits {
			p.split = split.Open(v)
		} else {
			p.plain = plain.Open(v)
		}
		if r.Rejects != nil {
			p.bad = bad.Open(v)
		}
		inlet.OnRecv(v, p.recv)
	})
	if r.Rejects != nil {
		r.Rejects(bad.Stream())
	}
	return plain.Stream(), split.Stream()
}

// parser is the vertex that turns blocks into records.
type parser[T any] struct {
	*reading
	outputs[T]
	csvDecoder  *csvDecoder[T]
	jsonDecoder *jsonDecoder[T]
}

func (p *parser[T]) recv(_ timely.Time, blocks []block) error {
	for i := range blocks {
		if err := p.parse(&blocks[i]); err != nil {
			return err
		}
		recycle(blocks[i].Text)
	}
	return nil
}

func (p *parser[T]) parse(b *block) error {
	p.counted, p.from = 0, b.Split
	switch {
	case b.Signal != window.Data:
		p.split.Send(window.SplitRecord[T]{Split: b.Split, Signal: b.Signal})
	case b.Layout.Syntax == csvSyntax:
		if p.csvDecoder == nil {
			p.csvDecoder = newCSVDecoder[T](p.csv)
		}
		return p.csvDecoder.decode(b, &p.ReadOptions, &p.outputs)
	case b.Layout.Syntax == jsonSyntax:
		if p.jsonDecoder == nil {
			p.jsonDecoder = newJSONDecoder[T](p.json)
		}
		return p.jsonDecoder.decode(b, &p.ReadOptions, &p.outputs)
	default:
		out := any(p.plain).(*timely.Output[string])
		for text := b.Text; len(text) > 0; {
			var line []byte
			line, text = textfile.CutLine(text)
			out.Send(string(line))
		}
	}
	return nil
}

// outputs is where a block's records go.
type outputs[T any] struct {
	plain   *timely.Output[T]
	split   *timely.Output[window.SplitRecord[T]]
	bad     *timely.Output[BadRecord]
	from    int32
	counted int // the block's Line has been moved on to this byte
}

func (o *outputs[T]) send(record *T) {
	if o.plain != nil {
		o.plain.Send(*record)
	} else {
		o.split.Send(window.SplitRecord[T]{Value: *record, Split: o.from})
	}
}

// reject disposes of the record at b.Text[start:end], or returns the error that
// ends the computation. An open quote has swallowed the rest of its file.
func (o *outputs[T]) reject(b *block, start, end int, cause error) error {
	b.Line += textfile.CountLines(b.Text[o.counted:start])
	o.counted = start
	if _, ambiguous := errors.AsType[*AmbiguityError](cause); ambiguous || o.bad == nil || errors.Is(cause, errOpenQuote) {
		return &textfile.Error{File: b.File, Line: b.Line, Err: cause}
	}
	o.bad.Send(BadRecord{Source: b.File, Position: b.Line, Text: string(bytes.TrimRight(b.Text[start:end], "\r\n")), Cause: cause.Error()})
	return nil
}
