package shape

import (
	"reflect"
	"unsafe"
)

// A Slice is a []T with its type set aside; a Record knows what T was. The engine moves
// records as Slices so that its code is compiled once, and not again for every type in
// every program.
type Slice struct {
	data     unsafe.Pointer
	Len, Cap int
}

// Erase returns s as a Slice.
func Erase[T any](s []T) Slice { return Slice{unsafe.Pointer(unsafe.SliceData(s)), len(s), cap(s)} }

// Typed undoes Erase. T must be the same.
func Typed[T any](s Slice) []T { return *(*[]T)(unsafe.Pointer(&s)) }

// Header returns a slice variable as a Slice variable.
func Header[T any](s *[]T) *Slice { return (*Slice)(unsafe.Pointer(s)) }

// Room returns how many more records fit.
func (s Slice) Room() int { return s.Cap - s.Len }

// Size returns the bytes that one record takes in a slice.
func (r *Record) Size() int { return int(r.root.size) }

// Make returns an empty Slice with room for n records.
func (r *Record) Make(n int) Slice {
	return Slice{reflect.MakeSlice(reflect.SliceOf(r.root.typ), n, n).UnsafePointer(), 0, n}
}

// Sub returns s[from:to:to].
func (r *Record) Sub(s Slice, from, to int) Slice {
	if from < 0 || from > to || to > s.Cap {
		panic("shape: slice bounds out of range")
	}
	if from == to {
		return Slice{} // a pointer past the end would keep the wrong object alive
	}
	return Slice{r.root.at(s.data, from), to - from, to - from}
}

// Extend appends as many of src as fit in dst, and returns the rest.
func (r *Record) Extend(dst *Slice, src Slice) (rest Slice) {
	n := min(src.Len, dst.Room())
	if n == 0 {
		return src
	}
	if to := r.root.at(dst.data, dst.Len); r.Flat {
		copy(r.root.bytes(to, n), r.root.bytes(src.data, n))
	} else {
		r.assign(Slice{to, n, n}, src)
	}
	dst.Len += n
	return r.Sub(src, n, src.Len)
}

// Release drops the references that records hold.
func (r *Record) Release(records Slice) {
	if !r.Flat {
		r.assign(records, Slice{})
	}
}

// assign copies src to dst, or clears dst if src is empty, with the collector's barriers.
func assign[T any](dst, src Slice) {
	if src.Len == 0 {
		clear(Typed[T](dst))
	}
	copy(Typed[T](dst), Typed[T](src))
}

// Grown returns a copy of s with room for n in all. The collector reads the whole of an
// array that holds pointers, and a fresh page that is read before it is written faults
// twice, the second time stopping the other cores. So such an array is written first.
func Grown[T any](s []T, n int) []T {
	const page = 4096
	grown := make([]T, len(s), n)
	if size := uintptr(n) * unsafe.Sizeof(s[0]); size > 8*page && !RecordOf[T]().Flat {
		for at := uintptr(0); at < size; at += page {
			*(*byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(grown)), at)) = 0
		}
	}
	copy(grown, s)
	return grown
}
