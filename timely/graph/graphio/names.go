package graphio

import (
	"encoding/binary"
	"math/bits"
)

// plainEnd returns the index of the first byte from text[i] on that is sep, or is '%' or
// below, as blanks, line ends, quotes and comment marks are.
func plainEnd(text []byte, i int, sep byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; ; i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		other := word ^ ones*uint64(sep)
		if stops := ((word-ones*('%'+1))&^word | (other-ones)&^other) & highs; stops != 0 {
			return i + bits.TrailingZeros64(stops)>>3
		}
	}
}

// nameRun is scratch for the names of some rows, which then share one string.
type nameRun struct {
	text []byte
	ends [512]int
}

// readNames is [readIntegers] for rows that start with two unquoted names. It leaves
// alone a row that starts as the header does.
func (r *nameRun) readNames(s *shape, header []string, text []byte, i int, dst []Edge[Name], weights []float64) (rows, next int) {
	end, names := len(text), r.text[:0]
	text, dst = text[:end+slack], dst[:min(len(dst), len(r.ends)/2)]
	for ; rows < len(dst) && i < end && len(names) < maxChunk; rows++ {
		gap := plainEnd(text, i, s.sep)
		if gap == i || text[i] == bom[0] || text[gap] != s.sep && text[gap] != s.otherSep {
			break
		}
		stop := plainEnd(text, gap+1, s.sep)
		from, to := text[i:gap], text[gap+1:stop]
		if len(to) == 0 || len(header) > 0 && header[0] == string(from) {
			break
		}
		p := s.endRow(text, stop, weights, rows)
		if p < 0 {
			break
		}
		names = appendName(names, from)
		r.ends[2*rows] = len(names)
		names = appendName(names, to)
		r.ends[2*rows+1] = len(names)
		i = nextRow(text, p, end)
	}
	r.text = names
	all, start := Name(names), 0
	for row := range rows {
		middle, stop := r.ends[2*row], r.ends[2*row+1]
		dst[row], start = Edge[Name]{all[start:middle], all[middle:stop]}, stop
	}
	return rows, i
}

// appendName appends the encoding of an id, which is not empty.
func appendName(dst, id []byte) []byte {
	if id[0]-'0' <= 9 {
		if v, ok := parseInteger(id); ok {
			return binary.BigEndian.AppendUint64(append(dst, integerTag), v)
		}
	}
	return append(append(dst, textTag), id...)
}
