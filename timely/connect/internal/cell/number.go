package cell

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// exactDigits is how many digits a float64 holds exactly, as it does the powers
// of ten up to there, so that their quotient is correctly rounded.
const exactDigits = 15

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// leadingDigits continues n with the digits at text[i:], and returns where they end.
func leadingDigits(text []byte, i int, n uint64) (uint64, int) {
	for ; i < len(text) && isDigit(text[i]); i++ {
		n = n*10 + uint64(text[i]-'0')
	}
	return n, i
}

// Float reads a number.
func (p *Parser) Float(text []byte) (float64, error) {
	body, sign := text, 1.0
	if len(body) > 0 && body[0] == '-' {
		body, sign = body[1:], -1
	}
	n, point := leadingDigits(body, 0, 0)
	if point > 0 && len(body) <= exactDigits {
		if point == len(body) {
			return sign * float64(int64(n)), nil
		}
		n, end := leadingDigits(body, point+1, n)
		mark, places := body[point], end-point-1
		if end == len(body) && (mark == p.Mark && mark != 0 || p.Mark == 0 && mark == '.' && (p.LikelyPoint || places != 3)) {
			return sign * float64(int64(n)) / powersOfTen[places], nil
		}
	}
	return p.float(text, 64)
}

// Float32 reads a number, rounding it only once.
func (p *Parser) Float32(text []byte) (float32, error) {
	x, err := p.float(text, 32)
	return float32(x), err
}

func (p *Parser) float(text []byte, bits int) (float64, error) {
	plain, err := p.normalize(text)
	if err != nil {
		if x, notWord := strconv.ParseFloat(string(text), bits); notWord == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
			return x, nil
		}
		return 0, err
	}
	x, err := strconv.ParseFloat(string(plain), bits)
	return x, describe(text, err)
}

// Int reads a whole number of so many bits.
func (p *Parser) Int(text []byte, bits int) (int64, error) {
	if n, end := leadingDigits(text, 0, 0); end == len(text) && uint(end-1) < 18 && n>>(bits-1) == 0 {
		return int64(n), nil
	}
	plain, err := p.whole(text)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(string(plain), 10, bits)
	return n, describe(text, err)
}

// Uint reads a whole number of so many bits that is not negative.
func (p *Parser) Uint(text []byte, bits int) (uint64, error) {
	if n, end := leadingDigits(text, 0, 0); end == len(text) && uint(end-1) < 19 && n>>bits == 0 {
		return n, nil
	}
	plain, err := p.whole(text)
	if err != nil {
		return 0, err
	}
	if plain[0] == '-' {
		return 0, fmt.Errorf("%s is negative", Quote(text))
	}
	n, err := strconv.ParseUint(string(plain), 10, bits)
	return n, describe(text, err)
}

// Bool reads true or false, yes or no, their first letters, or 1 or 0.
func Bool(text []byte) (bool, error) {
	for i, word := range [...]string{"false", "true", "0", "1", "no", "yes", "f", "t", "n", "y"} {
		if len(text) == len(word) && strings.EqualFold(string(text), word) {
			return i%2 == 1, nil
		}
	}
	return false, fmt.Errorf("%s is neither true nor false", Quote(text))
}

func describe(text []byte, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%s is out of the field's range", Quote(text))
	}
	return notNumber(text)
}

func notNumber(text []byte) error { return fmt.Errorf("%s is not a number", Quote(text)) }

// whole returns the sign and digits of a number such as 12, 12.0 or 1.2e3.
func (p *Parser) whole(text []byte) ([]byte, error) {
	plain, err := p.normalize(text)
	if err != nil {
		return nil, err
	}
	if bytes.ContainsAny(plain, "eE") {
		x, err := strconv.ParseFloat(string(plain), 64)
		if err != nil || math.Abs(x) >= 1<<53 {
			return nil, fmt.Errorf("%s is too large to be exact in exponent notation", Quote(text))
		}
		plain = strconv.AppendFloat(plain[:0], x, 'f', -1, 64)
	}
	digits, fraction, _ := bytes.Cut(plain, []byte("."))
	if len(bytes.TrimRight(fraction, "0")) > 0 {
		return nil, fmt.Errorf("%s is not a whole number", Quote(text))
	}
	return digits, nil
}

// numberParts takes off the sign, in any of the usual forms, and the exponent.
func numberParts(text []byte) (negative bool, body, exponent []byte) {
	for _, form := range [...][2]string{{"-", ""}, {"+", ""}, {"\u2212", ""}, {"(", ")"}, {"", "-"}} {
		if end := len(text) - len(form[1]); end > len(form[0]) && string(text[:len(form[0])]) == form[0] && string(text[end:]) == form[1] {
			text, negative = text[len(form[0]):end], form[0] != "+"
			break
		}
	}
	for i, c := range text {
		if c|0x20 == 'e' {
			return negative, text[:i], text[i:]
		}
	}
	return negative, text, nil
}

// markOf returns the decimal mark that a number's digits and marks imply, if any.
// It is unsure where the only mark could as well set off thousands.
func markOf(body []byte, hasExponent bool) (mark byte, unsure bool) {
	last := bytes.LastIndexAny(body, ".,")
	if last < 0 {
		return 0, false
	}
	mark = body[last]
	if bytes.IndexByte(body, mark) < last {
		return '.' + ',' - mark, false
	}
	_, lead := leadingDigits(body, 0, 0)
	_, end := leadingDigits(body, last+1, 0)
	return mark, !hasExponent && lead == last && lead >= 1 && lead <= 3 && body[0] != '0' && end == len(body) && end == last+4
}

// normalize spells a number as strconv does, in a buffer that the next call reuses.
func (p *Parser) normalize(text []byte) ([]byte, error) {
	negative, body, exponent := numberParts(text)
	mark := p.Mark
	if mark == 0 {
		var unsure bool
		if mark, unsure = markOf(body, len(exponent) > 0); unsure && (mark != '.' || !p.LikelyPoint) {
			return nil, &AmbiguityError{string(text), "a fraction or a number in the thousands", "DecimalMark"}
		} else if mark == ',' && p.LikelyPoint {
			return nil, &AmbiguityError{string(text), "right, but then any 1.234 in the file is no fraction", "DecimalMark"}
		}
	}
	integer, fraction := body, body[:0]
	if at := bytes.IndexByte(body, mark); at >= 0 && mark != 0 {
		integer, fraction = body[:at], body[at+1:]
	}
	plain := p.plain[:0]
	if negative {
		plain = append(plain, '-')
	}
	if len(integer) == 0 {
		plain = append(plain, '0')
	}
	plain, ok := appendUngrouped(plain, integer)
	if _, end := leadingDigits(fraction, 0, 0); !ok || end < len(fraction) || len(integer)+len(fraction) == 0 {
		if other, _ := markOf(body, false); other != mark && other != 0 && len(bytes.Trim(body, "0123456789.,")) == 0 {
			return nil, fmt.Errorf("%s is not a number with the decimal mark %q (see ReadOptions.DecimalMark)", Quote(text), mark)
		}
		return nil, notNumber(text)
	}
	if len(fraction) > 0 {
		plain = append(append(plain, '.'), fraction...)
	}
	plain = append(plain, exponent...)
	p.plain = plain
	return plain, nil
}

// appendUngrouped appends digits without the marks between their thousands. The
// last group has three digits; earlier ones may have two, as in India.
func appendUngrouped(dst, text []byte) ([]byte, bool) {
	_, end := leadingDigits(text, 0, 0)
	dst = append(dst, text[:end]...)
	if end == len(text) {
		return dst, true
	}
	separator, size := utf8.DecodeRune(text[end:])
	if end == 0 || end > 3 || text[0] == '0' || !strings.ContainsRune(".,' \u00a0\u202f\u2009\u2019", separator) {
		return dst, false
	}
	for between := text[end : end+size]; bytes.HasPrefix(text[end:], between); {
		start := end + size
		_, end = leadingDigits(text, start, 0)
		if dst = append(dst, text[start:end]...); end == len(text) || end-start < 2 || end-start > 3 {
			return dst, end-start == 3
		}
	}
	return dst, false
}
