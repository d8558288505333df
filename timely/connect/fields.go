package connect

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A field is a part of a record type that has a column or a key of its own.
type field struct {
	goName string
	name   string // of the column
	index  []int
	kind   kind
	// mayBeEmpty fields take an empty cell or null, and mayBeAbsent ones a file
	// without their column.
	mayBeEmpty, mayBeAbsent bool
	omitEmpty               bool
}

// kind is how a field is spelled, whether or not it lies behind a pointer.
type kind uint8

const (
	textKind kind = iota
	numberKind
	boolKind
	timeKind
	durationKind
	marshalerKind // by its own text methods
	nestedKind    // as JSON
)

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func ownsJSON(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[json.Marshaler](t)
}

func kindOf(t reflect.Type) kind {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch k := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return timeKind
	case t == reflect.TypeFor[time.Duration]():
		return durationKind
	case implements[encoding.TextUnmarshaler](t), implements[encoding.TextMarshaler](t):
		return marshalerKind
	case ownsJSON(t):
		return nestedKind
	case k == reflect.String:
		return textKind
	case k == reflect.Bool:
		return boolKind
	case k >= reflect.Int && k <= reflect.Uint64, k == reflect.Float32, k == reflect.Float64:
		return numberKind
	}
	return nestedKind
}

// fieldsOf lists the fields of a struct as a syntax names them, with columns in
// place of their tags.
func fieldsOf(t reflect.Type, s syntax, columns map[string]string) ([]field, error) {
	if t.Kind() != reflect.Struct || kindOf(t) != nestedKind {
		return nil, fmt.Errorf("records must be structs with exported fields, not %v", t)
	}
	all := appendFields(nil, t, s, field{})
	for _, goName := range slices.Sorted(maps.Keys(columns)) {
		i := slices.IndexFunc(all, func(f field) bool { return f.goName == goName })
		if i < 0 {
			return nil, fmt.Errorf("%v has no field %q, which the option Columns names", t, goName)
		}
		if all[i].name, all[i].mayBeAbsent = columns[goName], false; all[i].name == "-" {
			all = slices.Delete(all, i, i+1)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%v has no exported field to read or write", t)
	}
	return all, nil
}

// appendFields flattens embedded structs and, for CSV, all others too.
func appendFields(all []field, t reflect.Type, s syntax, outer field) []field {
	tags := [...]string{"csv", "json"}
	if s == jsonSyntax {
		slices.Reverse(tags[:])
	}
	for sf := range t.Fields() {
		tag, ok := sf.Tag.Lookup(tags[0])
		if !ok {
			tag = sf.Tag.Get(tags[1])
		}
		name, flags, _ := strings.Cut(tag, ",")
		f := field{index: append(slices.Clip(outer.index), sf.Index[0]), kind: kindOf(sf.Type)}
		plainStruct := f.kind == nestedKind && sf.Type.Kind() == reflect.Struct && !ownsJSON(sf.Type)
		embedded := plainStruct && sf.Anonymous && name == ""
		if tag == "-" || !sf.IsExported() && !embedded {
			continue
		}
		if name == "" {
			name = sf.Name
		}
		f.goName, f.name = outer.goName+sf.Name, outer.name+name
		f.omitEmpty = outer.omitEmpty || slices.ContainsFunc(strings.Split(flags, ","), func(flag string) bool {
			return flag == "omitempty" || flag == "omitzero"
		})
		f.mayBeAbsent = f.omitEmpty
		f.mayBeEmpty = f.omitEmpty || f.kind == textKind || f.kind == nestedKind || sf.Type.Kind() == reflect.Pointer
		switch {
		case embedded:
			f.goName, f.name = outer.goName, outer.name
			all = appendFields(all, sf.Type, s, f)
		case plainStruct && s == csvSyntax:
			f.goName, f.name = f.goName+".", f.name+"."
			all = appendFields(all, sf.Type, s, f)
		default:
			all = append(all, f)
		}
	}
	return all
}

// fold reduces a name to its letters and digits in lower case, so that
// "Pickup Zone", pickup_zone and PickupZone are one name.
func fold(name string) string {
	folded := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
	if folded == "" {
		return name
	}
	return folded
}

// as returns the address of a value as that of its underlying type. Reflection
// ends here: records pass through one scratch value, by such pointers.
func as[U any](v reflect.Value) *U {
	return v.Addr().Convert(reflect.TypeFor[*U]()).Interface().(*U)
}
