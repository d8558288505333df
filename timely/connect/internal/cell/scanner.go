package cell

import (
	"fmt"
	"strings"
	"time"
)

// scanner reads the parts of a written time, from left to right.
type scanner struct {
	text []byte
	at   int
}

// iso reads "2024-01-31T12:00:00" or the same with a space, as most files have it.
func (s *scanner) iso(c *civil) bool {
	t := s.text
	if len(t) < 19 || t[4] != '-' || t[7] != '-' || t[10] != 'T' && t[10] != ' ' || t[13] != ':' || t[16] != ':' {
		return false
	}
	var worst byte
	two := func(high, low byte) int {
		worst = max(worst, high-'0', low-'0')
		return int(high-'0')*10 + int(low-'0')
	}
	c.year, c.month, c.day = two(t[0], t[1])*100+two(t[2], t[3]), two(t[5], t[6]), two(t[8], t[9])
	c.hour, c.minute, c.second = two(t[11], t[12]), two(t[14], t[15]), two(t[17], t[18])
	if worst > 9 {
		*c = civil{}
		return false
	}
	s.at = 19
	return true
}

// take consumes the next byte if it is one of those given.
func (s *scanner) take(oneOf string) bool {
	for i := 0; s.at < len(s.text) && i < len(oneOf); i++ {
		if s.text[s.at] == oneOf[i] {
			s.at++
			return true
		}
	}
	return false
}

func (s *scanner) skip(anyOf string) {
	for s.take(anyOf) {
		continue
	}
}

// number reads up to most digits.
func (s *scanner) number(most int) (n, digits int) {
	value, end := leadingDigits(s.text[:min(s.at+most, len(s.text))], s.at, 0)
	digits, s.at = end-s.at, end
	return int(value), digits
}

func (s *scanner) word() []byte {
	start := s.at
	for s.at < len(s.text) && s.text[s.at]|0x20-'a' < 26 {
		s.at++
	}
	return s.text[start:s.at]
}

// fraction reads a decimal mark and digits, if they come next, as billionths.
func (s *scanner) fraction() int {
	if s.at+1 >= len(s.text) || !isDigit(s.text[s.at+1]) || !s.take(".,") {
		return 0
	}
	n, digits := s.number(9)
	s.skip("0123456789")
	return n * int(powersOfTen[9-digits])
}

// named returns the number, from first to last, whose English name word shortens.
func named[N interface {
	~int
	fmt.Stringer
}](word []byte, first, last N) (int, bool) {
	for n := first; n <= last && len(word) >= 3; n++ {
		if name := n.String(); len(word) <= len(name) && strings.EqualFold(string(word), name[:len(word)]) {
			return int(n), true
		}
	}
	return 0, false
}

// date reads a day, a month and a year, in any usual order, after any weekday.
func (s *scanner) date(c *civil, order Order) error {
	if _, ok := named(s.word(), time.Sunday, time.Saturday); ok {
		s.skip("., ")
	} else {
		s.at = 0
	}
	var value, digits [3]int // a month's name has no digits
	dotted := false
	for i := range value {
		if i > 0 {
			before := s.at
			if s.skip("-/., "); s.at == before {
				return notTime(s.text)
			}
			dotted = s.text[before] == '.'
		}
		if value[i], digits[i] = s.number(4); digits[i] == 0 {
			var ok bool
			if value[i], ok = named(s.word(), time.January, time.December); !ok {
				return notTime(s.text)
			}
		}
	}
	short := func(i int) bool { return digits[i] == 1 || digits[i] == 2 }
	if digits[0] == 4 && digits[1] <= 2 && short(2) {
		c.year, c.month, c.day = value[0], value[1], value[2]
		return nil
	}
	first, second := value[0], value[1]
	switch {
	case digits[2] != 2 && digits[2] != 4, digits[0] > 2, digits[1] > 2, !short(0) && !short(1):
		return notTime(s.text)
	case digits[0] == 0:
		order = MonthFirst
	case digits[1] == 0:
		order = DayFirst
	case order != 0:
	case digits[2] == 2:
		return &AmbiguityError{string(s.text), "day first, month first or year first", "DateOrder or ReadOptions.TimeLayout"}
	case dotted, first > 12, first == second:
		order = DayFirst
	case second > 12:
		order = MonthFirst
	default:
		return &AmbiguityError{string(s.text), "day first or month first", "DateOrder"}
	}
	if c.year, c.month, c.day = value[2], first, second; order == DayFirst {
		c.month, c.day = second, first
	}
	if digits[2] == 2 { // as in POSIX and package time
		c.year = 1969 + (c.year+31)%100
	}
	return nil
}

// clock reads the time of day, if anything follows the date.
func (s *scanner) clock(c *civil) bool {
	if s.at == len(s.text) {
		return true
	}
	var digits int
	s.skip("Tt_:, ")
	if c.hour, digits = s.number(2); digits == 0 || !s.take(":") {
		return false
	}
	if c.minute, digits = s.number(2); digits == 2 && s.take(":") {
		c.second, digits = s.number(2)
		c.nanos = s.fraction()
	}
	return digits == 2 && (s.at == len(s.text) || s.text[s.at] != '.' && s.text[s.at] != ',')
}

// suffix reads what may follow the seconds: a fraction, AM or PM, and a zone.
func (s *scanner) suffix(c *civil) error {
	c.nanos += s.fraction()
	if s.at+1 == len(s.text) && s.text[s.at] == 'Z' {
		c.zoned = true
		return nil
	}
	s.skip(" \u00a0\u202f")
	word := s.word()
	if len(word) == 2 && word[1]|0x20 == 'm' && (word[0]|0x20 == 'a' || word[0]|0x20 == 'p') {
		if c.hour > 12 {
			return notTime(s.text)
		}
		if c.hour %= 12; word[0]|0x20 == 'p' {
			c.hour += 12
		}
		s.skip(" ")
		word = s.word()
	}
	switch string(word) {
	case "":
	case "Z", "z", "UTC", "GMT", "UT":
		c.zoned = true
	default:
		if len(word) > 5 || s.at < len(s.text) || strings.ToUpper(string(word)) != string(word) {
			return notTime(s.text)
		}
		return &AmbiguityError{string(s.text), "in any zone called " + string(word), "TimeLayout and ReadOptions.Zone"}
	}
	if s.take("+-") && !s.offset(c) || s.at < len(s.text) {
		return notTime(s.text)
	}
	return nil
}

// offset reads what follows a zone's sign, and any name that Go or Java adds to it.
func (s *scanner) offset(c *civil) bool {
	west := s.text[s.at-1] == '-'
	hours, hourDigits := s.number(2)
	colon := s.take(":")
	minutes, minuteDigits := s.number(2)
	if c.offset, c.zoned = hours*3600+minutes*60, true; west {
		c.offset = -c.offset
	}
	if s.take(" ") {
		s.word()
	} else if s.take("[") && s.text[len(s.text)-1] == ']' {
		s.at = len(s.text)
	}
	return hourDigits > 0 && hours <= 23 && minutes <= 59 && (minuteDigits == 2 || minuteDigits == 0 && !colon)
}
