package shape

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A Print stands for a key in 12 bytes. Equal keys have equal prints. Unless More is
// Inexact, the print is the key itself, packed: a string of up to 11 bytes, or integers
// of up to 12. Prints are not stable between platforms.
type Print struct {
	Word uint64
	More uint32
}

// Inexact marks a Print that is only a hash.
const Inexact = ^uint32(0)

// Keys is the keys with which some records start.
type Keys[K any] struct {
	first  unsafe.Pointer
	stride uintptr
	Len    int
}

// Leading returns the keys of records. It panics unless T is K or starts with it.
func Leading[K comparable, T any](key *Key, records []T) Keys[K] {
	key.checkLeads(reflect.TypeFor[T]())
	return Keys[K]{unsafe.Pointer(unsafe.SliceData(records)), unsafe.Sizeof(records[0]), len(records)}
}

// At returns a key, which must exist.
func (ks Keys[K]) At(i int) *K { return (*K)(unsafe.Add(ks.first, uintptr(i)*ks.stride)) }

// Prints fills prints with those of the keys from one on, which must exist. It reports
// whether any may be inexact.
func (ks Keys[K]) Prints(key *Key, from int, prints []Print) (inexact bool) {
	return key.prints(unsafe.Pointer(ks.At(from)), ks.stride, prints)
}

// PrintOf returns the print of one key.
func PrintOf[K comparable](key *Key, k *K) Print {
	var one [1]Print
	key.prints(unsafe.Pointer(k), 0, one[:])
	return one[0]
}

func (key *Key) prints(first unsafe.Pointer, stride uintptr, prints []Print) (inexact bool) {
	switch size := key.root.size; {
	case key.text:
		return printTexts(unsafe.Add(first, key.leaves[0].offset), stride, prints)
	case key.dense && size == 4:
		for i := range prints {
			prints[i] = Print{Word: load[uint32](first, uintptr(i)*stride)}
		}
	case key.dense && size == 8:
		for i := range prints {
			prints[i] = Print{Word: load[uint64](first, uintptr(i)*stride)}
		}
	case key.dense && size <= 12:
		for i := range prints {
			var b [12]byte
			copy(b[:], key.root.bytes(unsafe.Add(first, uintptr(i)*stride), 1))
			prints[i] = Print{binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint32(b[8:])}
		}
	default:
		key.touch(first, stride, len(prints))
		for i := range prints {
			prints[i] = Print{key.hash(unsafe.Add(first, uintptr(i)*stride)), Inexact}
		}
		return true
	}
	return false
}

// printTexts packs a short string by reads that overlap, so that most lengths take one branch.
func printTexts(first unsafe.Pointer, stride uintptr, prints []Print) (inexact bool) {
	for i := range prints {
		s := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		switch n := uint(len(s)); {
		case n-4 < 8:
			four := func(at uint) uint32 {
				return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at))[:])
			}
			middle := (n - 4) - (n&3)*(n>>3) // the lesser of 4 and n-4
			prints[i] = Print{uint64(four(0)) | uint64(four(middle))<<32, four(n-4)>>8 | uint32(n)<<24}
		case n == 0:
			prints[i] = Print{}
		case n < 4:
			prints[i] = Print{uint64(s[0]) | uint64(s[n/2])<<8 | uint64(s[n-1])<<16, uint32(n) << 24}
		default:
			if !inexact {
				inexact = true
				touchTexts(unsafe.Add(first, uintptr(i)*stride), stride, len(prints)-i)
			}
			prints[i] = Print{xxh3.HashString(s), Inexact}
		}
	}
	return inexact
}

// touch starts to load the strings of some keys. They are often scattered, and this way
// their cache misses overlap.
func (key *Key) touch(first unsafe.Pointer, stride uintptr, count int) {
	for _, l := range key.leaves {
		if l.kind == kindString && count > 1 {
			touchTexts(unsafe.Add(first, l.offset), stride, count)
		}
	}
}

func touchTexts(first unsafe.Pointer, stride uintptr, count int) {
	address := func(i int) uintptr {
		return uintptr(unsafe.Pointer(unsafe.StringData(*(*string)(unsafe.Add(first, uintptr(i)*stride)))))
	}
	if address(count-1)-address(0) <= 64*uintptr(count) {
		return // they seem to lie in order, as words cut from a text do
	}
	var touched byte
	for i := range uintptr(count) {
		touched |= ends(unsafe.Add(first, i*stride))
	}
	runtime.KeepAlive(touched)
}

// ends reads the first and last byte of the string at p.
func ends(p unsafe.Pointer) byte {
	if s := *(*string)(p); s != "" {
		return s[0] | s[len(s)-1]
	}
	return 0
}

// Touch starts to load the strings of the keys at some indexes. It passes over those out of range.
func Touch[K comparable](key *Key, keys []K, indexes []uint64) {
	for _, l := range key.leaves {
		if l.kind != kindString {
			continue
		}
		var touched byte
		for _, i := range indexes {
			if i < uint64(len(keys)) {
				touched |= ends(unsafe.Add(unsafe.Pointer(&keys[i]), l.offset))
			}
		}
		runtime.KeepAlive(touched)
	}
}

// Detach gives a key its own copy of each string in it, so that keeping the key does not
// keep a longer text that the string was cut from.
func Detach[K comparable](key *Key, k *K) {
	for _, l := range key.leaves {
		if l.kind == kindString {
			s := (*string)(unsafe.Add(unsafe.Pointer(k), l.offset))
			*s = strings.Clone(*s)
		}
	}
}
