// Package cell reads numbers and times as people and programs spell them. Where
// a spelling has two readings, it says so and picks neither.
package cell

import (
	"fmt"
	"strconv"
	"time"
)

// Order says which of day and month comes first in a date such as 01/02/2024.
type Order uint8

// The orders. The zero Order is unknown.
const (
	DayFirst Order = iota + 1
	MonthFirst
)

// SpreadsheetDays is the unit of serial dates, which count from 30 December 1899.
const SpreadsheetDays = 24 * time.Hour

// A Parser holds what is known of a file's notation. It is for one goroutine.
type Parser struct {
	// Mark is the decimal mark, or 0 if unknown.
	Mark byte
	// LikelyPoint reads 1.234 as a fraction even where Mark is unknown.
	LikelyPoint bool
	Order       Order
	// Layout, if set, is the only spelling of times, as package time writes it.
	Layout string
	// Unit is that of times written as numbers, or 0 if unknown.
	Unit time.Duration
	// Zone is that of times that state none; nil is UTC.
	Zone *time.Location

	plain []byte
}

// An AmbiguityError is a value that has more than one reading.
type AmbiguityError struct {
	// Value is the text, and Readings says what it could mean.
	Value, Readings string
	// Option is the name of the option that settles it.
	Option string
}

// Error names the value, its readings and the option.
func (e *AmbiguityError) Error() string {
	return fmt.Sprintf("%s could be %s: set ReadOptions.%s", Quote(e.Value), e.Readings, e.Option)
}

// Quote returns the start of a value, fit for a message.
func Quote[S string | []byte](text S) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// Evidence collects what a file's unambiguous values say of its notation.
type Evidence struct{ point, comma, dayFirst, monthFirst bool }

// Number takes note of a number.
func (e *Evidence) Number(text []byte) {
	var p Parser
	if _, err := p.Float(text); err == nil {
		_, body, exponent := numberParts(text)
		mark, _ := markOf(body, len(exponent) > 0)
		e.point, e.comma = e.point || mark == '.', e.comma || mark == ','
	}
}

// Time takes note of a time.
func (e *Evidence) Time(text []byte) {
	day, month := Parser{Order: DayFirst}, Parser{Order: MonthFirst}
	if _, err := new(Parser).Time(text); err == nil {
		_, notDay := day.Time(text)
		_, notMonth := month.Time(text)
		e.dayFirst, e.monthFirst = e.dayFirst || notMonth != nil, e.monthFirst || notDay != nil
	}
}

// Mark returns the decimal mark, or 0 if the values show none or both.
func (e *Evidence) Mark() byte { return only[byte](e.point, '.', e.comma, ',') }

// Order returns the order of dates, or 0 if the values show none or both.
func (e *Evidence) Order() Order { return only(e.dayFirst, DayFirst, e.monthFirst, MonthFirst) }

func only[T any](sawA bool, a T, sawB bool, b T) (neither T) {
	switch {
	case sawA == sawB:
		return neither
	case sawA:
		return a
	}
	return b
}
