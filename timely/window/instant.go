package window

import (
	"fmt"
	"math"
	"time"
)

// An Instant is a point in event time, in nanoseconds since the Unix epoch. Events
// must lie in the years 1700 to 2199.
type Instant int64

const (
	// Beginning is the watermark of a stream about which nothing is known yet.
	Beginning Instant = math.MinInt64
	// End is the watermark of a stream that has ended.
	End Instant = math.MaxInt64

	// MaxSpan is the longest window, gap, join interval or expiry: about 20 years.
	MaxSpan = 20 * 366 * 24 * time.Hour
	// Unbounded is the lateness that makes no event late, for finite input in any
	// order. Windows then close only when the input ends.
	Unbounded time.Duration = math.MaxInt64

	// An event's time, give or take MaxSpan, fits in an Instant.
	firstSecond, lastSecond = -8520336000, 7258118400 - 1

	firstInstant Instant = firstSecond * 1e9
	lastInstant  Instant = (lastSecond+1)*1e9 - 1
)

// At returns the instant of t, or an error if no event may have that time.
func At(t time.Time) (Instant, error) {
	if s := t.Unix(); s < firstSecond || s > lastSecond {
		return 0, outOfRange(t)
	}
	return Instant(t.UnixNano()), nil
}

func outOfRange(t time.Time) error {
	if t.IsZero() {
		return fmt.Errorf("an event has no time: it is the zero %T", t)
	}
	return fmt.Errorf("the event time %s is outside the years 1700 to 2199", t.Format(time.RFC3339Nano))
}

// Time returns the instant in UTC.
func (i Instant) Time() time.Time { return time.Unix(0, int64(i)).UTC() }

// String returns the instant in RFC 3339, in UTC.
func (i Instant) String() string { return i.Time().Format(time.RFC3339Nano) }

// MarshalText is [Instant.String], so that files and messages show a time.
func (i Instant) MarshalText() ([]byte, error) { return i.Time().MarshalText() }

// UnmarshalText reads RFC 3339.
func (i *Instant) UnmarshalText(text []byte) error {
	var t time.Time
	if err := t.UnmarshalText(text); err != nil {
		return err
	}
	if t.Before(Beginning.Time()) || t.After(End.Time()) {
		return outOfRange(t)
	}
	*i = Instant(t.UnixNano())
	return nil
}

// Add returns i+d, stopping at [Beginning] or [End].
func (i Instant) Add(d time.Duration) Instant {
	switch sum := i + Instant(d); {
	case d > 0 && sum < i:
		return End
	case d < 0 && sum > i:
		return Beginning
	default:
		return sum
	}
}

// floor returns the last multiple of unit that is not after i.
func (i Instant) floor(unit Instant) Instant {
	rest := i % unit
	if rest < 0 {
		rest += unit
	}
	return i - rest
}

func checkSpan(what string, d time.Duration) error {
	if d <= 0 || d > MaxSpan {
		return fmt.Errorf("%s is %v: it must be positive and at most 20 years", what, d)
	}
	return nil
}
