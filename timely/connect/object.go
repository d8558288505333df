package connect

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
)

// object steps through the members of one JSON object. It checks flat values
// itself, and leaves escapes and nested values to encoding/json.
type object struct {
	text []byte
	at   int
	ok   bool // so far

	// The current member, as written: strings have their quotes.
	key, value []byte
	escaped    bool // the value is a string with a backslash
}

func (o *object) open(text []byte) {
	o.text, o.at, o.key = text, 0, nil
	o.ok = o.take('{')
}

// peek skips white space and returns the next byte, or 0.
func (o *object) peek() byte {
	for ; o.at < len(o.text); o.at++ {
		if c := o.text[o.at]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

func (o *object) take(c byte) bool {
	if o.peek() != c {
		return false
	}
	o.at++
	return true
}

// next moves to the next member. Once there is none, err tells why.
func (o *object) next() bool {
	if !o.ok {
		return false
	}
	if o.take('}') {
		o.peek()
		o.ok = o.at == len(o.text)
		return false
	}
	if o.ok = (o.key == nil || o.take(',')) && o.peek() == '"'; !o.ok {
		return false
	}
	start := o.at
	o.skipString()
	o.key = o.text[start:o.at]
	if o.ok = o.ok && (!o.escaped || json.Valid(o.key)) && o.take(':'); !o.ok {
		return false
	}
	first := o.peek()
	start, o.escaped = o.at, false
	switch first {
	case '"':
		o.skipString()
		o.ok = o.ok && (!o.escaped || json.Valid(o.text[start:o.at]))
	case '{', '[':
		o.skipNested()
		o.ok, o.escaped = o.ok && json.Valid(o.text[start:o.at]), false
	case 't':
		o.skipWord("true")
	case 'f':
		o.skipWord("false")
	case 'n':
		o.skipWord("null")
	default:
		o.skipNumber()
	}
	o.value = o.text[start:o.at]
	return o.ok
}

func (o *object) skipWord(word string) {
	if end := o.at + len(word); end <= len(o.text) && string(o.text[o.at:end]) == word {
		o.at = end
	} else {
		o.ok = false
	}
}

func (o *object) skipString() {
	text := o.text
	o.escaped = false
	for i := o.at + 1; i < len(text); i++ {
		for ; i+8 < len(text); i += 8 {
			word := binary.LittleEndian.Uint64(text[i : i+8])
			if hits := bytesBelow(word^lowBits*'"', 1) | bytesBelow(word^lowBits*'\\', 1) | bytesBelow(word, ' '); hits != 0 {
				i += bits.TrailingZeros64(hits) >> 3
				break
			}
		}
		switch c := text[i]; {
		case c == '"':
			o.at = i + 1
			return
		case c == '\\':
			o.escaped = true
			i++
		case c < ' ':
			o.ok = false
		}
	}
	o.at, o.ok = len(text), false
}

func (o *object) skipNested() {
	for depth := 0; o.at < len(o.text); {
		switch o.text[o.at] {
		case '"':
			o.skipString()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if o.at++; depth == 0 {
			return
		}
	}
}

func (o *object) skipNumber() {
	text, i := o.text, o.at
	is := func(c byte) bool { return i < len(text) && text[i] == c }
	digits := func() bool {
		start := i
		for i < len(text) && text[i]-'0' <= 9 {
			i++
		}
		return i > start
	}
	if is('-') {
		i++
	}
	ok := true
	if is('0') {
		i++
	} else {
		ok = digits()
	}
	if is('.') {
		i++
		ok = digits() && ok
	}
	if is('e') || is('E') {
		if i++; is('+') || is('-') {
			i++
		}
		ok = digits() && ok
	}
	o.at, o.ok = i, ok
}

var errNotObject = errors.New("the line is not a JSON object")

// err returns what is wrong with an object that has no next member, if anything.
func (o *object) err() error {
	if o.ok {
		return nil
	}
	if err := json.Unmarshal(o.text, new(json.RawMessage)); err != nil {
		return fmt.Errorf("%w: %w", errNotObject, err)
	}
	return errNotObject
}

// unquote returns the text of a valid JSON string.
func unquote(quoted []byte) []byte {
	var text string
	_ = json.Unmarshal(quoted, &text) // it has been checked
	return []byte(text)
}
