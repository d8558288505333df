package connect

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"github.com/gyre/gyre/timely/connect/internal/cell"
	"github.com/gyre/gyre/timely/connect/textfile"
)

// NewJSONDecoder returns a function that reads one JSON object as [ReadJSONLines]
// reads a line, for sources of other kinds. The function is for one goroutine.
func NewJSONDecoder[T any](opts ReadOptions) (func(object []byte) (T, error), error) {
	fields, err := fieldsOf(reflect.TypeFor[T](), jsonSyntax, opts.Columns)
	if err = errors.Join(err, opts.check()); err != nil {
		return nil, err
	}
	d := newJSONDecoder[T](fields)
	d.use(&opts, &layout{Syntax: jsonSyntax})
	return func(object []byte) (record T, err error) {
		if err = d.fill(object); err == nil {
			record = d.record
		}
		return record, err
	}, nil
}

var errNotLines = errors.New("this JSON does not have one object a line: jq -c '.[]' converts an array, and jq -c . indented objects")

// jsonLayout checks the start of a file, and returns the keys of its first object. A key that
// every record needs and none has is a mistake in its name, but only a full sample can show that.
func jsonLayout(text []byte, full bool, fields []field) (_ layout, names []string, _ *headError) {
	start := len(text) - len(bytes.TrimLeft(text, " \t\r\n"))
	if line, _ := textfile.CutLine(text[start:]); len(line) > 0 && (line[0] == '[' || string(trimBlanks(line)) == "{") {
		return layout{}, nil, &headError{start, errNotLines}
	}
	var evidence cell.Evidence
	var o object
	keys := newKeys(fields)
	for n, rest := 0, text; len(rest) > 0 && n < sampleRows; n++ {
		var line []byte
		line, rest = textfile.CutLine(rest)
		o.open(line)
		for i, first := 0, names == nil; o.next(); i++ {
			if first {
				names = append(names, string(unquote(o.key)))
			}
			for _, f := range keys.find(i, o.key).fields {
				if o.value[0] == '"' {
					note(&evidence, fields[f].kind, o.value[1:len(o.value)-1])
				}
			}
		}
	}
	if full && names != nil {
		if lacking := lacked(text, fields, namesOf(fields, false)); len(lacking) > 0 {
			return layout{}, nil, &headError{start, noColumn("key", lacking[0], names)}
		}
	}
	return layout{Syntax: jsonSyntax, Mark: evidence.Mark(), Order: evidence.Order()}, names, nil
}

// namesOf returns the keys that an input must have: those that a record may lack, or the others.
func namesOf(fields []field, sparse bool) (names []string) {
	for _, f := range fields {
		if !f.mayBeAbsent && f.mayBeEmpty == sparse {
			names = append(names, f.name)
		}
	}
	return names
}

// lacked returns those of some fields' names that no object in text has. It overwrites names.
func lacked(text []byte, fields []field, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	var o object
	for keys := newKeys(fields); len(text) > 0 && len(names) > 0; {
		var line []byte
		line, text = textfile.CutLine(text)
		o.open(line)
		for i := 0; o.next(); i++ {
			for _, f := range keys.find(i, o.key).fields {
				names = slices.DeleteFunc(names, func(name string) bool { return name == fields[f].name })
			}
		}
	}
	return names
}

// keys finds the fields that a key fills. Records mostly repeat the keys of the
// one before, in the same order.
type keys struct {
	fields []field
	folded []string
	last   []*key
	known  map[string]*key
}

type key struct {
	quoted string
	fields []int
	exact  bool // it is the field's very name
}

const (
	maxKnownKeys = 4096
	maxKnownKey  = 256
)

func newKeys(fields []field) *keys {
	k := &keys{fields: fields, known: map[string]*key{}}
	for _, f := range fields {
		k.folded = append(k.folded, fold(f.name))
	}
	return k
}

func (k *keys) find(position int, quoted []byte) *key {
	if position < len(k.last) && k.last[position].quoted == string(quoted) {
		return k.last[position]
	}
	found := k.known[string(quoted)]
	if found == nil {
		found = k.match(quoted)
		if len(k.known) == maxKnownKeys {
			clear(k.known)
		}
		if len(quoted) > maxKnownKey {
			return found
		}
		k.known[found.quoted] = found
	}
	if position < len(k.last) {
		k.last[position] = found
	} else if len(k.last) < maxKnownKeys {
		k.last = append(k.last, found)
	}
	return found
}

func (k *keys) match(quoted []byte) *key {
	name := string(unquote(quoted))
	folded := fold(name)
	found := &key{quoted: string(quoted), exact: slices.ContainsFunc(k.fields, func(f field) bool { return f.name == name })}
	for i, f := range k.fields {
		if f.name == name || !found.exact && k.folded[i] == folded {
			found.fields = append(found.fields, i)
		}
	}
	return found
}

// jsonDecoder turns objects into records, for one goroutine.
type jsonDecoder[T any] struct {
	record   T
	slots    []slot
	validate func() error
	keys     *keys
	object   object
	values   []member // by slot
	// JSON's own numbers have a decimal point, whatever those in strings have.
	numbers, strings cell.Parser
}

type member struct {
	value          []byte
	escaped, exact bool
	repeated       bool
}

func newJSONDecoder[T any](fields []field) *jsonDecoder[T] {
	d := &jsonDecoder[T]{keys: newKeys(fields), values: make([]member, len(fields))}
	d.slots, d.validate = slotsOf(&d.record, fields), validatorOf(&d.record)
	return d
}

func (d *jsonDecoder[T]) use(o *ReadOptions, l *layout) {
	d.strings = o.parser(l)
	d.numbers = d.strings
	d.numbers.Mark = '.'
}

func (d *jsonDecoder[T]) decode(b *block, o *ReadOptions, to *outputs[T]) error {
	d.use(o, &b.Layout)
	for text := b.Text; len(text) > 0; {
		line, rest := textfile.CutLine(text)
		if len(line) > 0 && line[0] == '{' || len(trimBlanks(line)) > 0 {
			if err := d.fill(line); err == nil {
				to.send(&d.record)
			} else if err = to.reject(b, len(b.Text)-len(text), len(b.Text)-len(rest), err); err != nil {
				return err
			}
		}
		text = rest
	}
	return nil
}

var (
	errRepeated = errors.New("the key occurs twice")
	errMissing  = errors.New("the key is missing (a pointer field or an omitempty tag allows that)")
	errNested   = errors.New("the value is an object or array")
)

func (d *jsonDecoder[T]) fill(text []byte) error {
	o := &d.object
	clear(d.values)
	o.open(text)
	for i := 0; o.next(); i++ {
		k := d.keys.find(i, o.key)
		for _, f := range k.fields {
			if m := &d.values[f]; m.value == nil || k.exact && !m.exact {
				*m = member{value: o.value, escaped: o.escaped, exact: k.exact}
			} else if k.exact == m.exact {
				m.repeated = true
			}
		}
	}
	if !o.ok {
		return o.err()
	}
	var zero T
	d.record = zero
	for i := range d.slots {
		if err := d.set(&d.slots[i], &d.values[i]); err != nil {
			return d.slots[i].fail(err)
		}
	}
	if d.validate != nil {
		return d.validate()
	}
	return nil
}

func (d *jsonDecoder[T]) set(s *slot, m *member) error {
	text, parser := m.value, &d.numbers
	switch {
	case m.repeated:
		return errRepeated
	case text == nil && !s.mayBeEmpty:
		return errMissing
	case text == nil, text[0] == 'n':
		text = nil
	case s.kind == nestedKind:
	case text[0] == '"':
		if text, parser = text[1:len(text)-1], &d.strings; m.escaped {
			text = unquote(m.value)
		}
		if s.kind == textKind {
			return s.set(parser, text)
		}
		if len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
			text = trimBlanks(text)
		}
	case text[0] == '{', text[0] == '[':
		return errNested
	case s.kind == durationKind: // as encoding/json writes it
		text = append(slices.Clip(text), "ns"...)
	}
	if len(text) > 0 {
		return s.set(parser, text)
	} else if !s.mayBeEmpty {
		return errEmpty
	}
	return nil
}
