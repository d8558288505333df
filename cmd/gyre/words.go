package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect/textfile"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// A shortWord is a word's bytes and then zeros. It needs no allocation, and one that
// fits in A alone is counted as a number, which is faster still.
type shortWord struct{ A, B, C uint64 }

const shortBytes = 24

func (w shortWord) name() graphio.Name {
	var text [shortBytes]byte
	binary.LittleEndian.PutUint64(text[:], w.A)
	binary.LittleEndian.PutUint64(text[8:], w.B)
	binary.LittleEndian.PutUint64(text[16:], w.C)
	return nameOf(bytes.TrimRight(text[:], "\x00"))
}

func nameOf(word []byte) graphio.Name {
	name, _ := graphio.ParseID[graphio.Name](string(word)) // any word is a name
	return name
}

// A wordSplitter sends the words of one worker's blocks.
type wordSplitter struct {
	tiny    *timely.Output[uint64]
	short   *timely.Output[shortWord]
	long    *timely.Output[graphio.Name]
	letters []byte
	known   [1 << 16]letter // by rune, once it has been met
}

func (s *wordSplitter) split(block textfile.Block) error {
	for at, valid := 0, utf8.Valid(block.Text); !valid; {
		r, size := utf8.DecodeRune(block.Text[at:])
		if r == utf8.RuneError && size == 1 {
			return block.ErrorAt(at, errors.New("the text is not UTF-8; convert it, for example with iconv -f WINDOWS-1252 -t UTF-8"))
		}
		at += size
	}
	if !s.spell(block.Text) {
		s.spell(norm.NFC.Bytes(block.Text)) // an accent may be saved apart from its letter
	}
	end := len(s.letters)
	s.letters = append(s.letters, make([]byte, shortBytes+1)...)
	for text, at := s.letters, 0; at < end; {
		if text[at] == 0 {
			at++
			continue
		}
		var w shortWord
		size := 0
		if w.A, size = beforeZero(text[at:]); size == 8 {
			if w.B, size = beforeZero(text[at+8:]); size == 8 {
				w.C, size = beforeZero(text[at+16:])
				size += 8
			}
			size += 8
		}
		switch {
		case w.B == 0:
			s.tiny.Send(w.A)
		case text[at+size] == 0:
			s.short.Send(w)
		default:
			size = bytes.IndexByte(text[at:], 0)
			s.long.Send(nameOf(text[at : at+size]))
		}
		at += size + 1
	}
	return nil
}

// beforeZero returns those of eight bytes that are before the first zero, and how many.
func beforeZero(text []byte) (word uint64, size int) {
	word = binary.LittleEndian.Uint64(text)
	size = bits.TrailingZeros64((word-0x0101010101010101)&^word&0x8080808080808080) / 8
	return word &^ (math.MaxUint64 << (8 * size)), size
}

// A letter is a rune in lower case, or 0 if it is no letter, and some flags above that.
type letter uint32

const (
	met      letter = 1 << 31
	unstable letter = 1 << 30 // composing may change it
)

func (s *wordSplitter) learn(r rune) letter {
	l := met
	if unicode.IsLetter(r) {
		l |= letter(unicode.ToLower(r))
	}
	if text := string(r); !norm.NFC.IsNormalString(text) || !norm.NFC.PropertiesString(text).BoundaryBefore() {
		l |= unstable
	}
	if int(r) < len(s.known) {
		s.known[r] = l
	}
	return l
}

// spell sets letters from valid text, and reports whether that is known to be composed.
func (s *wordSplitter) spell(text []byte) (composed bool) {
	letters, flags := s.letters[:0], letter(0)
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf && s.known[c] != 0 {
			letters, i = append(letters, byte(s.known[c])), i+1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		l := s.known[uint16(r)]
		if l == 0 || int(r) >= len(s.known) {
			l = s.learn(r)
		}
		letters, flags, i = utf8.AppendRune(letters, rune(l&^(met|unstable))), flags|l, i+size
	}
	s.letters = letters
	return flags&unstable == 0
}
