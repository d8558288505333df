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
// Inexact, only equal keys do: a string of up to 11 bytes, or integers of up to 12, are
// packed and then scrambled in a way that could be undone. Prints are not stable between
// platforms.
type Print struct {
	Hash uint64
	More uint64 // its low half is zero
}

// Inexact marks a Print that is only a hash.
const Inexact = 0xffffffff << 32

// scrambled returns the print of 12 bytes. The seed must be odd.
func scrambled(word uint64, more uint32, seed uint64) Print {
	x := (word + uint64(more)*seed) * seed
	return Print{(x ^ x>>32) * 0x94d049bb133111eb, uint64(more) << 32}
}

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
// whether any may be inexact. The seed must be odd.
func (ks Keys[K]) Prints(key *Key, seed uint64, from int, prints []Print) (inexact bool) {
	return key.prints(unsafe.Pointer(ks.At(from)), ks.stride, seed, prints)
}

// PrintOf returns the print of one key.
func PrintOf[K comparable](key *Key, seed uint64, k *K) Print {
	var one [1]Print
	key.prints(unsafe.Pointer(k), 0, seed, one[:])
	return one[0]
}

func (key *Key) prints(first unsafe.Pointer, stride uintptr, seed uint64, prints []Print) (inexact bool) {
	switch size := key.root.size; {
	case key.text:
		return printTexts(unsafe.Add(first, key.leaves[0].offset), stride, seed, prints)
	case key.dense && size == 4:
		for i := range prints {
			prints[i] = scrambled(load[uint32](first, uintptr(i)*stride), 0, seed)
		}
	case key.dense && size == 8:
		for i := range prints {
			prints[i] = scrambled(load[uint64](first, uintptr(i)*stride), 0, seed)
		}
	case key.dense && size <= 12:
		for i := range prints {
			var b [12]byte
			copy(b[:], key.root.bytes(unsafe.Add(first, uintptr(i)*stride), 1))
			prints[i] = scrambled(binary.LittleEndian.Uint64(b[:]), binary.LittleEndian.Uint32(b[8:]), seed)
		}
	default:
		key.touch(first, stride, len(prints))
		for i := range prints {
			prints[i] = hashed(key.hash(unsafe.Add(first, uintptr(i)*stride)), seed)
		}
		return true
	}
	return false
}

func hashed(hash, seed uint64) Print { return scrambled(hash, Inexact>>32, seed) }

func printTexts(first unsafe.Pointer, stride uintptr, seed uint64, prints []Print) (inexact bool) {
	for i := printShort(first, stride, seed, prints); i < len(prints); i++ {
		at := unsafe.Add(first, uintptr(i)*stride)
		if s := *(*string)(at); len(s) <= shortText {
			i += printShort(at, stride, seed, prints[i:]) - 1
		} else {
			if !inexact {
				inexact = true
				touchTexts(at, stride, len(prints)-i)
			}
			prints[i] = hashed(xxh3.HashString(s), seed)
		}
	}
	return inexact
}

// printShort prints strings up to the first that is not short, and counts them. It calls
// nothing, so that its loop keeps to registers.
func printShort(first unsafe.Pointer, stride uintptr, seed uint64, prints []Print) int {
	for i := range prints {
		s := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		if len(s) > shortText {
			return i
		}
		p := pack(s)
		prints[i] = scrambled(p.word, p.more, seed)
	}
	return len(prints)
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
		touched |= ends(*(*string)(unsafe.Add(first, i*stride)))
	}
	runtime.KeepAlive(touched)
}

// ends reads the first and last byte of a string.
func ends(s string) byte {
	if s == "" {
		return 0
	}
	return s[0] | s[len(s)-1]
}

// Touch starts to load the keys at some indexes, and then their strings. It passes over
// those out of range.
func Touch[K comparable](key *Key, keys []K, indexes []uint32) {
	key.touchSome(unsafe.Pointer(unsafe.SliceData(keys)), len(keys), indexes)
}

func (key *Key) touchSome(first unsafe.Pointer, count int, indexes []uint32) {
	size := key.root.size
	var inRange [256]uint32
	some := inRange[:0]
	for _, i := range indexes {
		if uint(i) < uint(count) {
			some = append(some, i)
		}
	}
	if size*uintptr(count) > cacheBytes {
		warm(first, size, some)
	}
	for _, l := range key.leaves {
		if l.kind != kindString {
			continue
		}
		var touched byte
		for _, i := range some {
			touched |= ends(*(*string)(unsafe.Add(first, uintptr(i)*size+l.offset)))
		}
		runtime.KeepAlive(touched)
	}
}

// cacheBytes is how much of a core's own cache one array can count on.
const cacheBytes = 256 << 10

// Warm starts to load the values at some indexes, which must be in range, unless all
// are likely to be in the cache. This way their misses overlap whatever is done next.
func Warm[V any](values []V, indexes []uint32) {
	if size := unsafe.Sizeof(values[0]); size*uintptr(len(values)) > cacheBytes {
		warm(unsafe.Pointer(&values[0]), size, indexes)
	}
}

func warm(first unsafe.Pointer, size uintptr, indexes []uint32) {
	var touched uint64
	for _, i := range indexes {
		touched |= load[uint8](first, uintptr(i)*size)
	}
	if 64%size != 0 { // a value may lie across two cache lines
		for _, i := range indexes {
			touched |= load[uint8](first, uintptr(i)*size+size-1)
		}
	}
	runtime.KeepAlive(touched)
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
