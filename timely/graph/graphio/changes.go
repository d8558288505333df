package graphio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gyre/gyre/timely/connect/textfile"
)

// An Op is what a line of a change stream does.
type Op int

// The values of Add and Remove are the change in an edge's number of copies.
const (
	Remove Op = -1
	Commit Op = 0
	Add    Op = 1
)

// A Change adds or removes one copy of an edge, or ends an epoch.
type Change[N ID] struct {
	Op Op
	WeightedEdge[N]
	Line int64
}

// ChangeOptions adjust [OpenChanges]. The zero value works.
type ChangeOptions struct {
	// Weights has weights read. Without it they are all 1.
	Weights bool
}

// Changes is a stream of lines "+ from to [weight]", "- from to [weight]" and
// "commit". It is for one goroutine.
type Changes struct {
	lines     *textfile.Lines
	opts      ChangeOptions
	splitters map[byte]*splitter
	names     arena
	line      []byte // read but not yet given, with a line end
	pending   bool   // changes have come since the last commit
}

// OpenChanges opens a file or a pipe, or standard input for "-", without waiting
// for any input. The end of ctx interrupts a wait for a pipe.
func OpenChanges(ctx context.Context, path string, opts ChangeOptions) (*Changes, error) {
	lines, err := textfile.OpenLines(ctx, path)
	if err != nil {
		return nil, err
	}
	c := &Changes{lines: lines, opts: opts, splitters: map[byte]*splitter{}}
	for _, delim := range delimiters {
		c.splitters[delim] = newSplitter(delim)
	}
	return c, nil
}

// Name returns what errors call the stream.
func (c *Changes) Name() string { return c.lines.Name() }

// Close releases the stream.
func (c *Changes) Close() error { return c.lines.Close() }

// ReadChange returns the next change as soon as its line has arrived. At the
// end of the stream it gives a Commit if changes are pending, and then io.EOF.
// A line that fails stays unread: after [ErrWiderID], call again with a wider N.
func ReadChange[N ID](c *Changes) (Change[N], error) {
	for {
		if len(c.line) == 0 {
			line, err := c.lines.Next()
			if errors.Is(err, io.EOF) && c.pending {
				c.pending = false
				return Change[N]{Op: Commit, Line: c.lines.Line()}, nil
			} else if err != nil {
				return Change[N]{}, err
			}
			c.line = append(append(c.line, line...), '\n')
		}
		change := Change[N]{Line: c.lines.Line()}
		fields, err := c.split()
		if err == nil && len(fields) > 0 {
			err = parseChange(c, fields, &change)
		}
		if err != nil {
			return Change[N]{}, &textfile.Error{File: c.lines.Name(), Line: change.Line, Err: err}
		}
		if c.line = c.line[:0]; len(fields) > 0 {
			c.pending = change.Op != Commit
			return change, nil
		}
	}
}

// split splits the line by the delimiter that follows its first word.
func (c *Changes) split() ([][]byte, error) {
	line := bytes.TrimLeft(c.line, " \t")
	s := c.splitters[blanks]
	if i := bytes.IndexAny(line, string(delimiters)); i >= 0 {
		s = c.splitters[line[i]]
	}
	_, err := s.split(line, false)
	if s.delim == '\t' && (err != nil || len(s.fields) == 2 || len(s.fields) > 1 && isSpacedNumbers(s.fields[1])) {
		s = c.splitters[blanks]
		_, err = s.split(line, false)
	}
	return s.fields, err
}

func parseChange[N ID](c *Changes, fields [][]byte, change *Change[N]) (err error) {
	switch op, isEdge := string(fields[0]), len(fields) == 3 || len(fields) == 4; {
	case op == "+" && isEdge:
		change.Op = Add
	case op == "-" && isEdge:
		change.Op = Remove
	case bytes.EqualFold(fields[0], []byte("commit")) && (len(fields) == 1 || len(fields[1]) > 0 && isComment(fields[1][0])):
		return nil
	default:
		return fmt.Errorf(`expected "+ from to [weight]", "- from to [weight]" or "commit", not %s`, show(bytes.TrimSpace(c.line)))
	}
	if change.Weight = 1; c.opts.Weights {
		if change.Weight, err = parseWeight(fieldAt(fields, 3), unknownMark); err != nil {
			return err
		}
	}
	if err := setID(&change.From, fields[1], &c.names); err != nil {
		return err
	}
	return setID(&change.To, fields[2], &c.names)
}
