package connect

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/gyre/gyre/timely/connect/internal/cell"
)

// A setter fills one field of a decoder's scratch record.
type setter func(p *cell.Parser, text []byte) error

// A slot is a field with its setter.
type slot struct {
	field
	set setter
}

func slotsOf[T any](scratch *T, fields []field) []slot {
	slots := make([]slot, len(fields))
	for i, f := range fields {
		slots[i] = slot{f, setterOf(reflect.ValueOf(scratch).Elem().FieldByIndex(f.index), f.kind)}
	}
	return slots
}

// validatorOf returns the scratch record's Validate method, or nil.
func validatorOf[T any](scratch *T) func() error {
	if v, ok := any(scratch).(interface{ Validate() error }); ok {
		return v.Validate
	}
	return nil
}

var errEmpty = errors.New("the value is empty (a pointer field or an omitempty tag allows that)")

func (s *slot) fail(cause error) error { return fmt.Errorf("%s: %w", s.name, cause) }

func setterOf(v reflect.Value, k kind) setter {
	if v.Kind() == reflect.Pointer && k != nestedKind {
		target := reflect.New(v.Type().Elem()).Elem()
		set := setterOf(target, k)
		return func(p *cell.Parser, text []byte) error {
			target.SetZero()
			err := set(p, text)
			v.Set(reflect.New(target.Type()))
			v.Elem().Set(target)
			return err
		}
	}
	switch k {
	case textKind:
		to, seen := as[string](v), new(recentStrings)
		return func(_ *cell.Parser, text []byte) (err error) { *to, err = seen.get(text); return err }
	case boolKind:
		to := as[bool](v)
		return func(_ *cell.Parser, text []byte) (err error) { *to, err = cell.Bool(text); return err }
	case timeKind:
		to := as[time.Time](v)
		return func(p *cell.Parser, text []byte) (err error) { *to, err = p.Time(text); return err }
	case durationKind:
		to := as[time.Duration](v)
		return func(_ *cell.Parser, text []byte) (err error) { *to, err = time.ParseDuration(string(text)); return err }
	case marshalerKind:
		if to, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
			return func(_ *cell.Parser, text []byte) error { return to.UnmarshalText(text) }
		}
		return func(*cell.Parser, []byte) error { return fmt.Errorf("%v has no UnmarshalText method", v.Type()) }
	case numberKind:
		return numberSetters[v.Kind()](v)
	}
	to := v.Addr().Interface()
	return func(_ *cell.Parser, text []byte) error { return json.Unmarshal(text, to) }
}

var numberSetters = map[reflect.Kind]func(reflect.Value) setter{
	reflect.Int: intSetter[int], reflect.Int8: intSetter[int8], reflect.Int16: intSetter[int16],
	reflect.Int32: intSetter[int32], reflect.Int64: intSetter[int64],
	reflect.Uint: uintSetter[uint], reflect.Uint8: uintSetter[uint8], reflect.Uint16: uintSetter[uint16],
	reflect.Uint32: uintSetter[uint32], reflect.Uint64: uintSetter[uint64],
	reflect.Float32: func(v reflect.Value) setter {
		to := as[float32](v)
		return func(p *cell.Parser, text []byte) (err error) { *to, err = p.Float32(text); return err }
	},
	reflect.Float64: func(v reflect.Value) setter {
		to := as[float64](v)
		return func(p *cell.Parser, text []byte) (err error) { *to, err = p.Float(text); return err }
	},
}

func intSetter[N int | int8 | int16 | int32 | int64](v reflect.Value) setter {
	to, bits := as[N](v), v.Type().Bits()
	return func(p *cell.Parser, text []byte) error {
		n, err := p.Int(text, bits)
		*to = N(n)
		return err
	}
}

func uintSetter[N uint | uint8 | uint16 | uint32 | uint64](v reflect.Value) setter {
	to, bits := as[N](v), v.Type().Bits()
	return func(p *cell.Parser, text []byte) error {
		n, err := p.Uint(text, bits)
		*to = N(n)
		return err
	}
}

// recentStrings saves allocating a column's repeated values. Slices of the block
// would save more, but a key kept in state would then pin its whole block.
type recentStrings [2048][2]string

const maxRecentString = 64

func (r *recentStrings) get(text []byte) (string, error) {
	var uncached [2]string
	set := &uncached
	if len(text) <= maxRecentString {
		if set = &r[xxh3.Hash(text)%uint64(len(r))]; set[0] == string(text) {
			return set[0], nil
		} else if set[1] == string(text) {
			return set[1], nil
		}
	}
	if !utf8.Valid(text) {
		return "", fmt.Errorf("%s is not UTF-8: save the file in that encoding", cell.Quote(text))
	}
	set[0], set[1] = string(text), set[0]
	return set[0], nil
}
