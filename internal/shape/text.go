package shape

import (
	"encoding/binary"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// shortText is the length of the longest string that can be packed.
const shortText = 11

// packed stands for one short string, and for no other.
type packed struct {
	word uint64
	more uint32 // its top byte is the length
}

// pack reads a short string in parts that overlap, so that most lengths take one branch.
// Hashes depend on it, so it must never change.
func pack(s string) packed {
	return inline(func() packed {
		switch n := uint(len(s)); {
		case n >= 4:
			return packed{uint64(four(s, 0)) | uint64(four(s, n/8*4))<<32, four(s, n-4)>>8 | uint32(n)<<24}
		case n > 0:
			return packed{uint64(s[0]) | uint64(s[n/2])<<8 | uint64(s[n-1])<<16, uint32(n) << 24}
		}
		return packed{}
	})
}

// four returns some bytes of s, which must exist.
func four(s string, at uint) uint32 {
	return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), at))[:])
}

// fold returns the word that is mixed to give a short string's hash. The key group comes
// from one more multiplication, which needs the help of this one: text is not a run of ids.
func (p packed) fold() uint64 {
	x := (p.word + uint64(p.more)*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}

func hashText(s string) uint64 {
	if len(s) > shortText {
		return xxh3.HashString(s)
	}
	return mix(pack(s).fold())
}

// groupTexts sets the top byte of each hash to that of a string's, and no more of it.
func groupTexts(first unsafe.Pointer, stride uintptr, hashes []uint64) {
	for i := 0; i < len(hashes); i++ {
		if i += groupShort(unsafe.Add(first, uintptr(i)*stride), stride, hashes[i:]); i < len(hashes) {
			hashes[i] = xxh3.HashString(*(*string)(unsafe.Add(first, uintptr(i)*stride)))
		}
	}
}

// groupShort is to groupTexts as printShort is to printTexts.
func groupShort(first unsafe.Pointer, stride uintptr, hashes []uint64) int {
	for i := range hashes {
		s := *(*string)(unsafe.Add(first, uintptr(i)*stride))
		if len(s) > shortText {
			return i
		}
		hashes[i] = pack(s).fold() * spread
	}
	return len(hashes)
}
