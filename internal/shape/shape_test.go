package shape

import (
	"fmt"
	"math/rand"
	"reflect"
	"runtime"
	"testing"
	"testing/quick"
)

// The exchange package tests chosen types. These tests make types at random.

func randomType(r *rand.Rand, depth int, key bool) reflect.Type {
	leaves := []any{false, int8(0), uint16(0), int32(0), 0, uint64(0), float32(0), complex128(0), "", struct{}{}}
	choices := 7
	if key {
		choices = 4
	}
	switch choice := r.Intn(choices); {
	case depth == 0 || choice == 0:
		return reflect.TypeOf(leaves[r.Intn(len(leaves))])
	case choice == 1:
		return reflect.ArrayOf(r.Intn(4), randomType(r, depth-1, key))
	case choice == 4:
		return reflect.SliceOf(randomType(r, depth-1, false))
	case choice == 5:
		return reflect.PointerTo(randomType(r, depth-1, false))
	case choice == 6:
		return reflect.MapOf(randomType(r, depth-1, true), randomType(r, depth-1, false))
	}
	fields := make([]reflect.StructField, 1+r.Intn(4))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(r, depth-1, key)}
	}
	return reflect.StructOf(fields)
}

func randomValue(t *testing.T, r *rand.Rand, typ reflect.Type) reflect.Value {
	t.Helper()
	v, ok := quick.Value(typ, r)
	if !ok {
		t.Fatalf("no random %v", typ)
	}
	return v
}

func TestRandomTypesSurviveWireAndClone(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for i := range 400 {
		typ := randomType(r, 3, false)
		n, want, got := describe(typ), randomValue(t, r, typ), reflect.New(typ).Elem()
		var e encoder
		wire := e.elements(nil, n, address(want), 1)
		d := decoder{src: wire, unclaimed: len(wire)}
		d.elements(n, address(got), d.claim(1, max(n.minWire, 1)))
		if e.err != nil || d.err != nil || d.read != len(wire) {
			t.Fatalf("%v: read %d of %d bytes, errors %v and %v", typ, d.read, len(wire), e.err, d.err)
		}
		new(cloner).unshare(n, address(got), 1)
		if i%10 == 0 {
			runtime.GC() // to lose whatever was stored where the collector does not look
		}
		if !reflect.DeepEqual(got.Interface(), want.Interface()) {
			t.Fatalf("%v: got %v, want %v", typ, got, want)
		}
	}
}

func TestRandomKeysAgreeWithGoEquality(t *testing.T) {
	r := rand.New(rand.NewSource(2))
	for range 1000 {
		typ := randomType(r, 3, true)
		key, a, b := deriveKey(describe(typ)), randomValue(t, r, typ), randomValue(t, r, typ)
		p, q := address(a), address(b)
		order := compare(key.root, p, q)
		if same := a.Equal(b); same != (order == 0) || same != (key.hash(p) == key.hash(q)) || order != -compare(key.root, q, p) {
			t.Fatalf("%v: order and hash of %v and %v disagree with ==", typ, a, b)
		}
		if !key.text && key.hash(p) != key.hashLeaves(p) {
			t.Fatalf("%v: the dense hash of %v differs from its leaves'", typ, a)
		}
	}
}
