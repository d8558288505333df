package graphio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// ID is the type of a vertex id. For all three, < is the order of output.
type ID interface{ uint32 | uint64 | Name }

// A Name is an id of any kind, encoded so that its byte order puts integers
// first, by value, and then the rest, by bytes. Make one with [ParseID].
type Name string

// The first byte of a Name says what follows it.
const (
	integerTag = 1 // eight bytes, big-endian
	textTag    = 2 // the id as written
)

// String returns the id as it was written.
func (n Name) String() string {
	if v, ok := n.integer(); ok {
		return strconv.FormatUint(v, 10)
	}
	return n.text()
}

func (n Name) integer() (uint64, bool) {
	if len(n) != 9 || n[0] != integerTag {
		return 0, false
	}
	return binary.BigEndian.Uint64([]byte(n[1:])), true
}

func (n Name) text() string { return strings.TrimPrefix(string(n), string(rune(textTag))) }

// An IDKind stands for one of the [ID] types. Each holds all that the one before it holds.
type IDKind int

// The kinds of id, narrowest first.
const (
	Uint32IDs IDKind = iota
	Uint64IDs
	NameIDs
)

// KindOf returns the narrowest kind that holds an id as written. An integer has
// only digits, no leading zero, and fits 64 bits: 007, -1 and 1.0 are names.
func KindOf(id string) IDKind {
	switch v, ok := parseInteger([]byte(id)); {
	case !ok:
		return NameIDs
	case v > math.MaxUint32:
		return Uint64IDs
	}
	return Uint32IDs
}

// ErrWiderID means that the input does not fit the id type that it is being
// read with. Start again with the next [IDKind]; [Name] never gives it. Its
// text is stable, so it can be recognised in an error from another process.
var ErrWiderID = errors.New("the input needs a wider id type")

// ParseID returns the id written as text, with no quoting or escapes.
func ParseID[N ID](text string) (N, error) {
	var id N
	err := setID(&id, []byte(text), &arena{})
	return id, err
}

// AppendID appends an id as output shows it: as written, but with a tab, LF,
// CR or backslash as \t, \n, \r or \\.
func AppendID[N ID](dst []byte, id N) []byte {
	switch id := any(id).(type) {
	case uint32:
		return strconv.AppendUint(dst, uint64(id), 10)
	case uint64:
		return strconv.AppendUint(dst, id, 10)
	case Name:
		if v, ok := id.integer(); ok {
			return strconv.AppendUint(dst, v, 10)
		}
		for _, c := range []byte(id.text()) {
			if escapes[c] != 0 {
				dst = append(dst, '\\')
				c = escapes[c]
			}
			dst = append(dst, c)
		}
	}
	return dst
}

var escapes = [256]byte{'\t': 't', '\n': 'n', '\r': 'r', '\\': '\\'}

func setID[N ID](id *N, text []byte, names *arena) error {
	if len(text) == 0 {
		return errors.New("a vertex id is empty")
	}
	v, fits := parseInteger(text)
	switch id := any(id).(type) {
	case *uint32:
		*id, fits = uint32(v), fits && v <= math.MaxUint32
	case *uint64:
		*id = v
	case *Name:
		*id, fits = names.add(text), true
	}
	if !fits {
		return fmt.Errorf("%w: %s", ErrWiderID, show(text))
	}
	return nil
}

func parseInteger(text []byte) (v uint64, ok bool) {
	const largest = "18446744073709551615"
	n := len(text)
	if n == 0 || n > len(largest) || n > 1 && text[0] == '0' || n == len(largest) && string(text) > largest {
		return 0, false
	}
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		v = v*10 + uint64(c-'0')
	}
	return v, true
}

// An arena carves names out of shared chunks, so a name that is kept keeps up
// to maxChunk bytes alive.
type arena struct {
	chunk   strings.Builder
	scratch []byte
}

const maxChunk = 4 << 10

func (a *arena) add(id []byte) Name {
	a.scratch = appendName(a.scratch[:0], id)
	if size := a.chunk.Cap(); size-a.chunk.Len() < len(a.scratch) {
		a.chunk.Reset()
		a.chunk.Grow(max(min(2*size, maxChunk), len(a.scratch)))
	}
	start := a.chunk.Len()
	a.chunk.Write(a.scratch)
	return Name(a.chunk.String()[start:])
}

// show quotes the start of a user's text for a message.
func show(text []byte) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}
