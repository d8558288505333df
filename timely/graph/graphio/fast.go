package graphio

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// slack is how far the fast paths may look past the end of its text.
const slack = 8

// A shape describes the rows that readIntegers and readNames take: two ids, then perhaps
// more fields. It must give for them just what the general parser would.
type shape struct {
	tag            byte // starts each row, before a space; or 0
	sep, otherSep  byte
	lowest         uint64
	maxFrom, maxTo uint64
	needsThird     bool
	maxFields      int
	mark           decimalMark
	weighted       bool // the third field is the weight
}

// shape returns nil if the table's rows have another.
func (t *table) shape(largest uint64) *shape {
	s := &shape{sep: t.delim, otherSep: t.delim, maxFrom: largest, maxTo: largest, maxFields: t.maxFields, mark: t.mark}
	if t.delim == blanks {
		s.otherSep = '\t'
	}
	first := 0
	if d := t.declared; d != nil {
		s.tag, s.lowest, s.maxFrom, s.maxTo = d.tag, 1, min(d.maxFrom, largest), min(d.maxTo, largest)
		first = t.from
	}
	s.needsThird, s.weighted = t.minFields > first+2, t.weight == first+2
	if t.from != first || t.to != first+1 || t.direction != none {
		return nil
	}
	return s
}

// digitsAt returns the eight bytes at text[i], each less '0', and how many of
// them lead as digits.
func digitsAt(text []byte, i int) (word uint64, n int) {
	word = binary.LittleEndian.Uint64(text[i:i+8]) ^ 0x3030303030303030
	return word, bits.TrailingZeros64((word+0x7676767676767676|word)&0x8080808080808080) >> 3
}

// digitsValue returns the number in the first n bytes of word, for n from 1 to 8.
func digitsValue(word uint64, n int) uint64 {
	word <<= uint(64-8*n) & 63
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

var powersOfTen = [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// longInteger returns the number at text[i] and its length, which is 0 if it overflows.
func longInteger(text []byte, i int) (v uint64, length int) {
	for {
		word, n := digitsAt(text, i+length)
		if n == 0 {
			return v, length
		}
		hi, lo := bits.Mul64(v, powersOfTen[n])
		if v = lo + digitsValue(word, n); hi != 0 || v < lo {
			return 0, 0
		}
		if length += n; n < 8 {
			return v, length
		}
	}
}

// readIntegers parses rows from text[i] until dst is full, the text ends or a
// row has another shape. It fills weights too unless that is nil. The text must
// end in a line end and have slack spare capacity.
func readIntegers[N uint32 | uint64](s *shape, text []byte, i int, dst []Edge[N], weights []float64) (rows, next int) {
	end := len(text)
	text = text[:end+slack]
	for ; rows < len(dst) && i < end; rows++ {
		p := i
		if s.tag != 0 {
			if text[p] != s.tag || text[p+1] != ' ' {
				break
			}
			p += 2
		}
		word, n := digitsAt(text, p)
		from := digitsValue(word, n)
		if n == 8 {
			from, n = longInteger(text, p)
		}
		if n == 0 || byte(word) == 0 && n > 1 {
			break
		}
		if p += n; text[p] != s.sep && text[p] != s.otherSep {
			break
		}
		for p++; text[p] == ' '; {
			p++
		}
		word, n = digitsAt(text, p)
		to := digitsValue(word, n)
		if n == 8 {
			to, n = longInteger(text, p)
		}
		if n == 0 || byte(word) == 0 && n > 1 || from > s.maxFrom || to > s.maxTo || from < s.lowest || to < s.lowest {
			break
		}
		if p += n; text[p] != '\n' || s.needsThird || weights != nil { // else there is no need of a call
			if p = s.endRow(text, p, weights, rows); p < 0 {
				break
			}
		}
		dst[rows], i = Edge[N]{N(from), N(to)}, nextRow(text, p, end)
	}
	return rows, i
}

// endRow reads on from the end of the second field, at text[p]. It returns the index of
// the line end, or -1 to leave the row to the general parser.
func (s *shape) endRow(text []byte, p int, weights []float64, row int) int {
	switch c := text[p]; {
	case isLineEnd(c) && !s.needsThird:
		if weights != nil {
			weights[row] = 1
		}
		return p
	case c == s.sep || c == s.otherSep:
		return s.restOfRow(text, p+1, weights, row)
	}
	return -1
}

// nextRow returns the index after the line end at text[p], in a text of some length.
func nextRow(text []byte, p, length int) int {
	if text[p] == '\r' && p+1 < length && text[p+1] == '\n' {
		return p + 2
	}
	return p + 1
}

// notable marks the bytes of a row's further fields that need a closer look.
var notable = [256]bool{0: true, '\n': true, '\r': true, '"': true, '#': true, '%': true, '{': true}

// restOfRow is endRow from the third field, at text[start].
func (s *shape) restOfRow(text []byte, start int, weights []float64, row int) int {
	if isBlank(text[start]) || s.needsThird && isLineEnd(text[start]) {
		return -1
	}
	word, n := digitsAt(text, start)
	p := start + n
	for !notable[text[p]] && text[p] != s.sep && text[p] != s.otherSep {
		p++
	}
	if weights != nil {
		weights[row] = float64(digitsValue(word, n))
		if n == 0 || p != start+n {
			var err error
			if weights[row], err = parseWeight(text[start:p], s.mark); err != nil {
				return -1
			}
		}
	}
	fields := 3
	for ; !notable[text[p]]; p++ {
		if text[p] == s.sep || text[p] == s.otherSep {
			fields++
		}
	}
	if !isLineEnd(text[p]) || fields > s.maxFields {
		return -1
	}
	return p
}

// largestID returns the largest integer that N holds as such, or 0 for Name.
func largestID[N ID]() uint64 {
	switch any(*new(N)).(type) {
	case uint32:
		return math.MaxUint32
	case uint64:
		return math.MaxUint64
	}
	return 0
}
