package cell

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"time"
)

const day = 24 * 60 * 60

// civil is a time as it is written.
type civil struct {
	year, month, day            int
	hour, minute, second, nanos int
	offset                      int // seconds east
	zoned                       bool
}

// Time reads a date, with or without a time of day and a zone, or a count since
// 1970. The result is in UTC.
func (p *Parser) Time(text []byte) (time.Time, error) {
	if p.Layout != "" {
		return p.byLayout(text)
	}
	var c civil
	s := scanner{text: text}
	if !s.iso(&c) {
		if t, isCount, err := p.count(text); isCount {
			return t, err
		}
		if err := s.date(&c, p.Order); err != nil {
			return time.Time{}, err
		}
		if !s.clock(&c) {
			return time.Time{}, notTime(text)
		}
	}
	if s.at < len(text) {
		if err := s.suffix(&c); err != nil {
			return time.Time{}, err
		}
	}
	seconds, ok := c.unix()
	if !ok {
		return time.Time{}, fmt.Errorf("%s is not on the calendar or the clock", Quote(text))
	}
	if !c.zoned && p.Zone != nil {
		return p.local(time.Unix(seconds, int64(c.nanos)), text)
	}
	return time.Unix(seconds, int64(c.nanos)).UTC(), nil
}

func notTime(text []byte) error {
	return fmt.Errorf("%s is not a time in a known spelling (see ReadOptions.TimeLayout)", Quote(text))
}

func (p *Parser) byLayout(text []byte) (time.Time, error) {
	hasOffset, hasName := strings.Contains(p.Layout, "-07") || strings.Contains(p.Layout, "Z07"), strings.Contains(p.Layout, "MST")
	zone := time.UTC
	if p.Zone != nil && hasName {
		zone = p.Zone
	}
	t, err := time.ParseInLocation(p.Layout, string(text), zone)
	switch name, offset := t.Zone(); {
	case err != nil:
		return t, fmt.Errorf("%s is not a time like %q", Quote(text), p.Layout)
	case hasOffset, t.Location() == p.Zone && hasName:
	case !hasName:
		return p.local(t, text)
	case strings.HasPrefix(name, "GMT"): // package time notes the hours of GMT+2, but does not take them off
		t = t.Add(-time.Duration(offset) * time.Second)
	case name != "UTC": // and takes any other name that the zone does not use for UTC
		return t, &AmbiguityError{string(text), "in any zone called " + name, "Zone"}
	}
	return t.UTC(), nil
}

// local returns the instant at which the clocks of Zone showed what those of UTC do at t.
func (p *Parser) local(t time.Time, text []byte) (time.Time, error) {
	if p.Zone == nil {
		return t.UTC(), nil
	}
	seconds, ok := inZone(t.Unix(), p.Zone)
	if !ok {
		return time.Time{}, fmt.Errorf("%s was skipped by the clocks in %v", Quote(text), p.Zone)
	}
	return time.Unix(seconds, int64(t.Nanosecond())).UTC(), nil
}

// inZone turns a reading of a zone's clocks into an instant: the earlier one
// where they showed it twice.
func inZone(local int64, zone *time.Location) (int64, bool) {
	for _, near := range [...]int64{local - day, local + day} {
		_, offset := time.Unix(near, 0).In(zone).Zone()
		if _, then := time.Unix(local-int64(offset), 0).In(zone).Zone(); then == offset {
			return local - int64(offset), true
		}
	}
	return 0, false
}

// count reads a time written as a number. With no unit stated, it takes the one
// that puts the time between 1998 and 2128.
func (p *Parser) count(text []byte) (t time.Time, isCount bool, err error) {
	body, negative := bytes.CutPrefix(text, []byte("-"))
	n, point := leadingDigits(body, 0, 0)
	s, nanos := scanner{body, point}, 0
	if point < len(body) {
		nanos = s.fraction()
	}
	if point == 0 || point > 19 || n > math.MaxInt64 || s.at < len(body) {
		return t, false, nil
	}
	unit := p.Unit
	for u, scale := time.Second, uint64(1); unit == 0 && u > 0 && !negative; u, scale = u/1000, scale*1000 {
		if n >= 9e8*scale && n < 5e9*scale {
			unit = u
		}
	}
	whole := int64(n)
	if negative {
		whole, nanos = -whole, -nanos
	}
	const year10000 = 253402300800
	switch {
	case unit == 0:
		return t, true, &AmbiguityError{string(text), "seconds, milliseconds, spreadsheet days or the digits of a date", "TimeUnit or ReadOptions.TimeLayout"}
	case float64(n)*unit.Seconds() >= year10000:
		return t, true, fmt.Errorf("%s is past the year 9999 in units of %v (see ReadOptions.TimeUnit)", Quote(text), unit)
	case unit == SpreadsheetDays:
		const serial1970 = 25569
		// Spreadsheets keep milliseconds, and their fractions only come close.
		t = time.Unix((whole-serial1970)*day, int64(nanos)*day).Round(time.Millisecond)
		t, err = p.local(t, text)
		return t, true, err
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(whole/perSecond, whole%perSecond*int64(unit)+int64(nanos)/perSecond).UTC(), true, nil
}

var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// unix does the work of time.Date, but refuses what that would carry over.
func (c *civil) unix() (seconds int64, ok bool) {
	if uint(c.month-1) >= 12 || c.year < 1 || c.hour > 23 || c.minute > 59 || c.second > 60 {
		return 0, false
	}
	start, end := daysBefore[c.month-1], daysBefore[c.month]
	if c.year%4 == 0 && c.month >= 2 && (c.year%100 != 0 || c.year%400 == 0) {
		if end++; c.month > 2 {
			start++
		}
	}
	const daysTo1970 = 719162
	y := uint(c.year - 1)
	days := int(y*365+y/4-y/100+y/400) + start + c.day - 1 - daysTo1970
	return int64(days)*day + int64(c.hour*3600+c.minute*60+c.second-c.offset), c.day >= 1 && c.day <= end-start
}
