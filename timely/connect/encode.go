package connect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"
)

// encoder writes records of T, for one goroutine.
type encoder[T any] struct {
	record  T
	fields  []field
	getters []getter
	values  []reflect.Value
	keys    [][]byte
	options WriteOptions
	special [256]bool // bytes that a CSV cell is quoted for
	text    []byte
}

func newEncoder[T any](s syntax, opts WriteOptions) (*encoder[T], error) {
	fields, err := fieldsOf(reflect.TypeFor[T](), s, opts.Columns)
	e := &encoder[T]{fields: fields, options: opts}
	e.options.Delimiter = cmp.Or(opts.Delimiter, ',')
	// A spreadsheet may split at another delimiter than ours, and would then take
	// what follows it for a cell.
	for _, c := range []byte("\"\r\n,;\t" + string(e.options.Delimiter)) {
		e.special[c] = true
	}
	for _, f := range fields {
		v := reflect.ValueOf(&e.record).Elem().FieldByIndex(f.index)
		e.getters, e.values = append(e.getters, getterOf(v, f.kind)), append(e.values, v)
		e.keys = append(e.keys, append(appendJSONString(nil, []byte(f.name)), ':'))
	}
	return e, err
}

func (e *encoder[T]) header() (row []byte) {
	for i, f := range e.fields {
		if i > 0 {
			row = append(row, e.options.Delimiter)
		}
		row = e.appendCell(row, []byte(f.name), true)
	}
	return append(row, '\n')
}

// appendRow appends a record as CSV, without a line end.
func (e *encoder[T]) appendRow(dst []byte, record T) (_ []byte, err error) {
	e.record = record
	start := len(dst)
	for i, get := range e.getters {
		if i > 0 {
			dst = append(dst, e.options.Delimiter)
		}
		if e.text, _, err = get(e.text[:0]); err != nil {
			return dst, fmt.Errorf("%s: %w", e.fields[i].name, err)
		}
		k := e.fields[i].kind
		if k == numberKind && e.options.DecimalMark == ',' {
			if point := bytes.IndexByte(e.text, '.'); point >= 0 {
				e.text[point] = ','
			}
		}
		// "-Inf" and "-1h" would be formulas too, but ones of our own spelling.
		dst = e.appendCell(dst, e.text, k == textKind || k == marshalerKind || k == nestedKind)
	}
	if len(dst) == start { // readers drop a blank line
		dst = append(dst, `""`...)
	}
	return dst, nil
}

func (e *encoder[T]) appendCell(dst, text []byte, isText bool) []byte {
	if len(text) == 0 {
		return dst
	}
	guarded := isText && !e.options.Verbatim && isFormula(text)
	quoted := guarded || text[0] == ' ' || text[len(text)-1] == ' '
	for _, c := range text {
		quoted = quoted || e.special[c] && (isText || c == e.options.Delimiter)
	}
	if !quoted {
		return append(dst, text...)
	}
	if dst = append(dst, '"'); guarded {
		dst = append(dst, '\'')
	}
	for _, c := range text {
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// isFormula reports whether a spreadsheet might evaluate a cell.
func isFormula(text []byte) bool {
	if c := text[0]; c >= 'A' && c < utf8.RuneSelf || c-'0' <= 9 {
		return false
	}
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }))
	return text[0] == '\t' || text[0] == '\r' || strings.ContainsRune("=+-@＝＋－＠", first)
}

// appendObject appends a record as JSON.
func (e *encoder[T]) appendObject(dst []byte, record T) ([]byte, error) {
	e.record, dst = record, append(dst, '{')
	start := len(dst)
	for i, get := range e.getters {
		f := &e.fields[i]
		if f.omitEmpty && e.values[i].IsZero() {
			continue
		}
		text, present, err := get(e.text[:0])
		if e.text = text; err != nil {
			return dst, fmt.Errorf("%s: %w", f.name, err)
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		switch dst = append(dst, e.keys[i]...); {
		case !present:
			dst = append(dst, "null"...)
		case f.kind == boolKind, f.kind == nestedKind, f.kind == numberKind && text[len(text)-1] <= '9': // JSON has no NaN or Inf
			dst = append(dst, text...)
		default:
			dst = appendJSONString(dst, text)
		}
	}
	return append(dst, '}'), nil
}

func appendJSONString(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c >= utf8.RuneSelf || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(string(text)) // no string fails
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// NewJSONEncoder returns a function that appends a record as [WriteJSONLines]
// spells it, for sinks of other kinds. The function is for one goroutine.
func NewJSONEncoder[T any](opts WriteOptions) (func(dst []byte, record T) ([]byte, error), error) {
	e, err := newEncoder[T](jsonSyntax, opts)
	if err != nil {
		return nil, err
	}
	return e.appendObject, nil
}
