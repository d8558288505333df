package connect

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/internal/cell"
)

// ReadOptions adjust a reader. The zero value works.
type ReadOptions struct {
	// Columns maps the names of Go fields to the columns or JSON keys that fill
	// them, in place of their tags. Those must exist. "-" leaves a field unread.
	Columns map[string]string
	// Header names the columns of a CSV file that has no header row.
	Header []string
	// Delimiter divides CSV cells. By default it is whichever of comma, semicolon,
	// tab and bar divides the header.
	Delimiter byte

	// DecimalMark is '.' or ','. It settles numbers such as 1.234.
	DecimalMark byte
	// DateOrder settles dates such as 01/02/2024.
	DateOrder DateOrder
	// TimeLayout, if set, is the spelling of every time, as for [time.Parse].
	TimeLayout string
	// TimeUnit is the unit of times written as numbers: time.Second, Millisecond,
	// Microsecond or Nanosecond since 1970, or [SpreadsheetDays].
	TimeUnit time.Duration
	// Zone is the zone of times that state none. The default is UTC.
	Zone *time.Location

	// Rejects, if set, is called as the graph is built with the stream of bad
	// records. Otherwise a bad record ends the computation.
	Rejects func(bad timely.Stream[BadRecord])

	// Follow keeps reading as files grow, are rotated and appear.
	Follow bool
	// Interleave reads all the files of a glob side by side, on many workers.
	// Otherwise they are read one after another, in order of name.
	Interleave bool
	// InOrder parses everything on worker 0, so that records keep their order.
	InOrder bool
	// EpochBytes is the text in an epoch: 4 MiB by default, at most 1 GiB. With
	// Interleave it is that of each file.
	EpochBytes int
	// EpochEvery is how long an epoch stays open for more text from a pipe or a
	// followed file: 100 ms by default.
	EpochEvery time.Duration
	// IdleAfter is how long a followed file is quiet before [ReadSplits] stops it
	// from holding the watermark back: 10 s by default.
	IdleAfter time.Duration
}

// DateOrder says which of day and month is written first.
type DateOrder = cell.Order

// The orders of dates.
const (
	DayFirst   DateOrder = cell.DayFirst
	MonthFirst DateOrder = cell.MonthFirst
)

// SpreadsheetDays is the [ReadOptions.TimeUnit] of serial dates such as 45322.5.
const SpreadsheetDays = cell.SpreadsheetDays

// An AmbiguityError is a value with two readings. It ends the computation even
// where bad records are rejected, since the fault is the whole file's.
type AmbiguityError = cell.AmbiguityError

// A BadRecord is a record that could not be read.
type BadRecord struct {
	// Source is the file or topic.
	Source string
	// Partition is that of a topic, and 0 for a file.
	Partition int32
	// Position is the line of a file, from 1, or the offset in a partition.
	Position int64
	// Text is the record as it was written, and Cause what is wrong with it.
	Text, Cause string
}

const (
	defaultEpochBytes = 4 << 20
	maxEpochBytes     = 1 << 30
)

func (o *ReadOptions) check() error {
	switch o.TimeUnit {
	case 0, time.Second, time.Millisecond, time.Microsecond, time.Nanosecond, SpreadsheetDays:
	default:
		return fmt.Errorf("the value of ReadOptions.TimeUnit is %v, not a second, millisecond, microsecond, nanosecond or SpreadsheetDays", o.TimeUnit)
	}
	switch {
	case o.DecimalMark != 0 && o.DecimalMark != '.' && o.DecimalMark != ',':
		return fmt.Errorf("the value of ReadOptions.DecimalMark is %q, not '.' or ','", o.DecimalMark)
	case o.DateOrder > MonthFirst:
		return errors.New("the value of ReadOptions.DateOrder is not DayFirst or MonthFirst")
	case o.EpochBytes < 0 || o.EpochBytes > maxEpochBytes:
		return fmt.Errorf("the value of ReadOptions.EpochBytes is %d: the limit is 1 GiB", o.EpochBytes)
	case o.EpochEvery < 0 || o.IdleAfter < 0:
		return errors.New("the value of ReadOptions.EpochEvery or ReadOptions.IdleAfter is negative")
	}
	return checkDelimiter(o.Delimiter)
}

func checkDelimiter(delimiter byte) error {
	if delimiter >= 0x80 || strings.IndexByte("\"\r\n", delimiter) >= 0 {
		return fmt.Errorf("%q cannot separate cells", delimiter)
	}
	return nil
}

// parser reads values by the options and, where those are silent, by the layout.
func (o *ReadOptions) parser(l *layout) cell.Parser {
	return cell.Parser{
		Mark: cmp.Or(o.DecimalMark, l.Mark), LikelyPoint: l.Syntax == jsonSyntax || l.Delimiter == ',',
		Order: cmp.Or(o.DateOrder, l.Order), Layout: o.TimeLayout, Unit: o.TimeUnit, Zone: o.Zone,
	}
}
