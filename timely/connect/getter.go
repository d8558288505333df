package connect

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
)

// A getter appends the plain text of one field of an encoder's scratch record. It
// reports false for a nil pointer.
type getter func(dst []byte) (text []byte, present bool, err error)

func getterOf(v reflect.Value, k kind) getter {
	if v.Kind() == reflect.Pointer {
		target := reflect.New(v.Type().Elem()).Elem()
		get := getterOf(target, k)
		return func(dst []byte) ([]byte, bool, error) {
			if v.IsNil() {
				return dst, false, nil
			}
			target.Set(v.Elem())
			return get(dst)
		}
	}
	switch k {
	case textKind:
		return plainGetter(v, func(dst []byte, s string) []byte { return append(dst, s...) })
	case boolKind:
		return plainGetter(v, strconv.AppendBool)
	case timeKind:
		return plainGetter(v, func(dst []byte, t time.Time) []byte { return t.AppendFormat(dst, time.RFC3339Nano) })
	case durationKind:
		return plainGetter(v, func(dst []byte, d time.Duration) []byte { return append(dst, d.String()...) })
	case numberKind:
		return numberGetters[v.Kind()](v)
	}
	from := v.Addr().Interface()
	marshal := func() ([]byte, error) { return json.Marshal(from) }
	if m, ok := from.(encoding.TextMarshaler); k == marshalerKind && ok {
		marshal = m.MarshalText
	} else if k == marshalerKind {
		return func(dst []byte) ([]byte, bool, error) {
			return dst, false, fmt.Errorf("%v has no MarshalText method", v.Type())
		}
	}
	return func(dst []byte) ([]byte, bool, error) {
		text, err := marshal()
		return append(dst, text...), true, err
	}
}

func plainGetter[U any](v reflect.Value, format func([]byte, U) []byte) getter {
	from := as[U](v)
	return func(dst []byte) ([]byte, bool, error) { return format(dst, *from), true, nil }
}

var numberGetters = map[reflect.Kind]func(reflect.Value) getter{
	reflect.Int: intGetter[int], reflect.Int8: intGetter[int8], reflect.Int16: intGetter[int16],
	reflect.Int32: intGetter[int32], reflect.Int64: intGetter[int64],
	reflect.Uint: uintGetter[uint], reflect.Uint8: uintGetter[uint8], reflect.Uint16: uintGetter[uint16],
	reflect.Uint32: uintGetter[uint32], reflect.Uint64: uintGetter[uint64],
	reflect.Float32: floatGetter[float32], reflect.Float64: floatGetter[float64],
}

func intGetter[N int | int8 | int16 | int32 | int64](v reflect.Value) getter {
	return plainGetter(v, func(dst []byte, n N) []byte { return strconv.AppendInt(dst, int64(n), 10) })
}

func uintGetter[N uint | uint8 | uint16 | uint32 | uint64](v reflect.Value) getter {
	return plainGetter(v, func(dst []byte, n N) []byte { return strconv.AppendUint(dst, uint64(n), 10) })
}

// floatGetter writes the shortest text that reads back the same, with an exponent
// where encoding/json has one.
func floatGetter[N float32 | float64](v reflect.Value) getter {
	bits := v.Type().Bits()
	return plainGetter(v, func(dst []byte, n N) []byte {
		if size := math.Abs(float64(n)); size != 0 && (size < 1e-6 || size >= 1e21) {
			return strconv.AppendFloat(dst, float64(n), 'e', -1, bits)
		}
		return strconv.AppendFloat(dst, float64(n), 'f', -1, bits)
	})
}
