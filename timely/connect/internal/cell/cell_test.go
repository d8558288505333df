package cell

import (
	"errors"
	"flag"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

// Every run makes the same cases, unless -rapid.seed=0 asks for new ones.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestFloatsEqualStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{1,18}(\.[0-9]{0,18})?([eE][-+]?[0-9]{1,2})?`).Draw(t, "text")
		want, _ := strconv.ParseFloat(text, 64)
		for mark, text := range map[byte]string{'.': text, ',': strings.Replace(text, ".", ",", 1)} {
			if got, err := (&Parser{Mark: mark}).Float([]byte(text)); err != nil || math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%s is %v, %v", text, got, err)
			}
		}
	})
}

func TestIntegersEqualStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, bits := rapid.StringMatching(`-?[0-9]{1,21}`).Draw(t, "text"), 8<<rapid.IntRange(0, 3).Draw(t, "bits")
		want, wantErr := strconv.ParseInt(text, 10, bits)
		if got, err := new(Parser).Int([]byte(text), bits); got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("int: %v, %v", got, err)
		}
		wantUint, wantErr := strconv.ParseUint(text, 10, bits)
		if got, err := new(Parser).Uint([]byte(text), bits); got != wantUint || (err == nil) != (wantErr == nil) {
			t.Fatalf("uint: %v, %v", got, err)
		}
	})
}

func TestNumberSpellings(t *testing.T) {
	for text, want := range map[string]float64{
		"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234,567": 1234.567, "1'234.5": 1234.5, "12,34,567": 1234567, "1.234.567": 1234567,
		"0,123": 0.123, "1234,567": 1234.567, "1,234e3": 1234, "(5)": -5, "5-": -5, "\u22125": -5, ",5": 0.5, "-Inf": math.Inf(-1),
	} {
		if got, err := new(Parser).Float([]byte(text)); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-", ".", "1,2,3", "1.2.3", "1,23.4", "1,234,56", "1 2", "0x10", "1_000", "--1", "1e", "e1", "$5", "5%", "1e999", "1,234 567", "1\x002"} {
		if got, err := new(Parser).Float([]byte(text)); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
	for text, want := range map[string]int64{"12.0": 12, "1.2e3": 1200, "1,234,567": 1234567, "9007199254740993.00": 9007199254740993} {
		if got, err := new(Parser).Int([]byte(text), 64); got != want || err != nil {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"12.5", "1e-1", "9.007199254740993e15", "NaN"} {
		if got, err := new(Parser).Int([]byte(text), 64); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
}

func TestTimesReadAsPackageTimeWritesThem(t *testing.T) {
	layouts := []string{
		time.RFC3339Nano, time.RFC1123Z, "2006-01-02 15:04:05.999999999 -0700 MST", "2006-01-02 15:04:05,000Z07:00", "02/Jan/2006:15:04:05 -0700",
		time.DateTime, time.DateOnly, "2006/1/2 15:04", "02.01.2006 15:04", "January 2, 2006 3:04:05 PM", "2 Jan 2006", "1/2/2006 3:04pm",
	}
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(-3e10, 2e11).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos"))
		at = at.In(time.FixedZone("ABC", 900*rapid.IntRange(-48, 56).Draw(t, "quarters")))
		for i, layout := range layouts {
			var p Parser
			if i == len(layouts)-1 {
				p.Order = MonthFirst
			}
			text := at.Format(layout)
			want, _ := time.Parse(layout, text)
			if got, err := p.Time([]byte(text)); err != nil || !got.Equal(want) {
				t.Fatalf("%s is %v, %v", text, got, err)
			}
		}
	})
}

func TestALayoutChangesNothingAboutZones(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"2024-10-27 02:30", "", "00:30"}, {"2024-03-31 02:30", "", ""}, {"2024-01-01 12:00 GMT+2", " MST", "10:00"},
		{"2024-01-01 12:00 UTC", " MST", "12:00"}, {"2024-01-01 12:00 -0100", " -0700", "13:00"},
	} {
		for _, layout := range []string{"", "2006-01-02 15:04" + c[1]} {
			got, err := (&Parser{Zone: paris, Layout: layout}).Time([]byte(c[0]))
			if (err != nil) != (c[2] == "") || err == nil && got.Format("15:04") != c[2] {
				t.Errorf("%s by %q is %v, %v", c[0], layout, got, err)
			}
		}
	}
}

func TestCalendarEqualsPackageTime(t *testing.T) {
	for _, year := range []int{1, 1900, 1969, 2000, 2023, 2024, 9999} {
		for month := range 14 {
			for d := range 33 {
				want := time.Date(year, time.Month(month), d, 0, 0, 0, 0, time.UTC)
				got, ok := (&civil{year: year, month: month, day: d}).unix()
				if ok != (want.Day() == d && int(want.Month()) == month) || ok && got != want.Unix() {
					t.Fatalf("%d-%d-%d is %d, %v", year, month, d, got, ok)
				}
			}
		}
	}
}

func TestLocalTimesAroundClockChanges(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2024-03-31 01:59": "00:59", "2024-03-31 02:30": "", "2024-03-31 03:00": "01:00",
		"2024-10-27 02:30": "00:30", "2024-10-27 03:00": "02:00", "2024-10-27 03:00Z": "03:00",
	} {
		if got, err := (&Parser{Zone: zone}).Time([]byte(text)); (err != nil) != (want == "") || err == nil && got.Format("15:04") != want {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
}

func TestCounts(t *testing.T) {
	want := time.Unix(1706724000, 250e6)
	for _, text := range []string{"1706724000.25", "1706724000250", "1706724000250000", "1706724000250000000"} {
		if got, err := new(Parser).Time([]byte(text)); err != nil || !got.Equal(want) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	if got, err := (&Parser{Unit: time.Millisecond}).Time([]byte("-1500.5")); err != nil || got.UnixMicro() != -1500500 {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"0", "20240131", "202401311200", "45322.5"} {
		if got, err := new(Parser).Time([]byte(text)); !errors.As(err, new(*AmbiguityError)) {
			t.Errorf("%s is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"2024-01-31 24:00", "2024-01-31 12", "2024-01-31 12:00.5", "2024-01-31T12:00:00+", "2024-01-31T12:00:00Zx", "31 Jan", "1/2/3", "2024-01-31 13:00 PM"} {
		if got, err := new(Parser).Time([]byte(text)); err == nil {
			t.Errorf("%s is %v", text, got)
		}
	}
}

func FuzzParser(f *testing.F) {
	for _, seed := range []string{"-1,234.5e3", "(1 234)", "2024-01-31T12:00:00.5+01:00[Europe/Paris]", "Tue, 2 Jan 24 9:30 PM GMT", "1706724000.25"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p := Parser{Mark: '.'}
		x, err := p.Float(text)
		if want, notPlain := strconv.ParseFloat(string(text), 64); err == nil && notPlain == nil && math.Float64bits(x) != math.Float64bits(want) {
			t.Fatalf("got %v, want %v", x, want)
		}
		if n, notWhole := p.Int(text, 32); notWhole == nil && (err != nil || float64(n) != x) {
			t.Fatalf("as an integer %v, but as a float %v, %v", n, x, err)
		}
		at, err := p.Time(text)
		if want, other := time.Parse(time.RFC3339, string(text)); err == nil && other == nil && !at.Equal(want) {
			t.Fatalf("got %v, want %v", at, want)
		}
	})
}
