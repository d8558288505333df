package connect

import (
	"encoding/binary"
	"math"
	"reflect"
	"time"
)

// A keyer appends bytes that sort as one field of an encoder's scratch record does.
type keyer func(dst []byte) []byte

// keyersOf returns those for some values, as far as the first that has no order but
// that of its text. It reports whether that was all of them.
func keyersOf(values ...reflect.Value) (keyers []keyer, whole bool) {
	for _, v := range values {
		more, whole := keyersOfValue(v)
		if keyers = append(keyers, more...); !whole {
			return keyers, false
		}
	}
	return keyers, true
}

func keyersOfValue(v reflect.Value) (_ []keyer, whole bool) {
	word := func(read func() uint64) []keyer {
		return []keyer{func(dst []byte) []byte { return binary.BigEndian.AppendUint64(dst, read()) }}
	}
	switch {
	case !v.CanInterface():
	case v.CanInt():
		return word(func() uint64 { return uint64(v.Int()) ^ 1<<63 }), true
	case v.CanUint():
		return word(v.Uint), true
	case v.CanFloat():
		return word(func() uint64 { return floatKey(v.Float()) }), true
	case v.Kind() == reflect.Bool:
		return []keyer{func(dst []byte) []byte { return appendBit(dst, v.Bool()) }}, true
	case v.Kind() == reflect.String:
		s := as[string](v)
		return []keyer{func(dst []byte) []byte { return appendStringKey(dst, *s) }}, true
	case v.Type() == reflect.TypeFor[time.Time]():
		t := as[time.Time](v)
		return []keyer{func(dst []byte) []byte {
			return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, uint64(t.Unix())^1<<63), uint32(t.Nanosecond()))
		}}, true
	case v.Kind() == reflect.Struct:
		fields := make([]reflect.Value, v.NumField())
		for i := range fields {
			fields[i] = v.Field(i)
		}
		return keyersOf(fields...)
	case v.Kind() == reflect.Pointer && kindOf(v.Type().Elem()) != nestedKind: // which may be recursive
		target := reflect.New(v.Type().Elem()).Elem()
		keyers, whole := keyersOf(target)
		return []keyer{func(dst []byte) []byte {
			if dst = appendBit(dst, !v.IsNil()); v.IsNil() {
				return dst
			}
			target.Set(v.Elem())
			return appendKey(dst, keyers)
		}}, whole
	}
	return nil, false
}

func appendKey(dst []byte, keyers []keyer) []byte {
	for _, key := range keyers {
		dst = key(dst)
	}
	return dst
}

func appendBit(dst []byte, bit bool) []byte {
	if bit {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// floatKey puts NaN first.
func floatKey(x float64) uint64 {
	if math.IsNaN(x) {
		return 0
	}
	bits := math.Float64bits(x)
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

// appendStringKey ends a string with a byte below all of its own, so that a prefix sorts first.
func appendStringKey(dst []byte, s string) []byte {
	for _, c := range []byte(s) {
		if c <= 1 {
			dst, c = append(dst, 1), c+1
		}
		dst = append(dst, c)
	}
	return append(dst, 0)
}
