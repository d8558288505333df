package graphio

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

// A decimalMark is what a file is known to put before a fraction.
type decimalMark int

const (
	unknownMark decimalMark = iota
	likelyComma             // semicolons split the fields
	commaMark               // a weight at the head of the file can only be read so
)

// NetworkX writes the repr of a dict, in which NumPy 2 wraps its numbers.
var attributeWeight = regexp.MustCompile(`['"]weight['"]: *(?:np\.\w+\()?['"]?([^,)}'"]*)`)

// parseWeight returns 1 where text holds no weight.
func parseWeight(text []byte, mark decimalMark) (float64, error) {
	if isAttributes(text) {
		match := attributeWeight.FindSubmatch(text)
		if match == nil {
			return 1, nil
		}
		text, mark = match[1], unknownMark
	}
	if len(text) == 0 {
		return 1, nil
	}
	if v, ok := parseInteger(text); ok {
		return float64(v), nil
	}
	if (mark == unknownMark && mayGroup(text, ',')) || (mark == commaMark && mayGroup(text, '.')) {
		return 0, fmt.Errorf("the weight %s is ambiguous: write it with no thousands separator, and one decimal mark throughout", show(text))
	}
	w, err := parseDecimal(text)
	switch {
	case err != nil || math.IsNaN(w) || math.IsInf(w, 0):
		return 0, fmt.Errorf("the weight %s is not a plain, finite number", show(text))
	case w < 0:
		return 0, fmt.Errorf("the weight %s is negative", show(text))
	}
	return math.Abs(w), nil // of -0
}

// parseDecimal takes a point or a comma as the decimal mark.
func parseDecimal(text []byte) (float64, error) {
	if i := bytes.IndexByte(text, ','); i >= 0 {
		var buf [32]byte
		text = append(buf[:0], text...)
		text[i] = '.'
	}
	return strconv.ParseFloat(string(text), 64)
}

// mayGroup reports whether the sep in text could separate thousands, as in 1,234.
func mayGroup(text []byte, sep byte) bool {
	i := len(text) - 4
	if i < 1 || i > 3 || text[i] != sep || text[0] == '0' {
		return false
	}
	return len(bytes.Trim(text[i+1:], "0123456789")) == 0
}

// isNumber reports whether text is a number written in digits.
func isNumber(text []byte) bool {
	if _, ok := parseInteger(text); ok || len(text) == 0 || text[len(text)-1]-'0' > 9 || text[0] > '9' {
		return ok
	}
	_, err := parseDecimal(text)
	return err == nil
}

func hasDecimalComma(text []byte) bool { return bytes.IndexByte(text, ',') >= 0 && isNumber(text) }
