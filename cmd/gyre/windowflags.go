package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

// A windowJob is the flags of the window command, and what check makes of them.
type windowJob struct {
	time, key, sum                         string
	tumble, slide, step, session, lateness spanFlag
	delimiter, decimal, order, unit, zone  string

	own  []*pflag.Flag
	kind window.Kind
	read connect.ReadOptions
}

func (w *windowJob) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&w.time, "time", "", "the `COL`umn or JSON key with each row's time")
	flags.StringVar(&w.key, "key", "", "keep separate windows for each value of `COL`")
	flags.StringVar(&w.sum, "sum", "", "also add up `COL`; an empty cell adds nothing")
	flags.Var(&w.tumble, "tumble", "windows of this size that do not overlap, such as 90s, 1h or 7d")
	flags.Var(&w.slide, "slide", "windows of this size, one starting every --step")
	flags.Var(&w.step, "step", "how far apart the windows of --slide start")
	flags.Var(&w.session, "session", "windows that end this long after a key's last row")
	flags.Var(&w.lateness, "lateness", "close windows as the input streams, leaving out rows more than this behind an earlier one")
	flags.BoolVar(&w.read.Follow, "follow", false, "keep reading as the file grows; needs --lateness")
	flags.StringVar(&w.delimiter, "delimiter", "", "the `CHAR`acter between cells, or tab (default: from the header)")
	flags.StringVar(&w.decimal, "decimal-mark", "", "`.` or , for numbers such as 1.234")
	flags.StringVar(&w.order, "date-order", "", "`dmy` or mdy, for dates such as 01/02/2024")
	flags.StringVar(&w.read.TimeLayout, "time-layout", "", "how times are written, as a Go `LAYOUT` such as \"Jan 2 2006 15:04\"")
	flags.StringVar(&w.unit, "time-unit", "", "the `UNIT` of times that are numbers: s, ms, us or ns since 1970, or spreadsheet")
	flags.StringVar(&w.zone, "zone", "", "the `ZONE` of times that state none, such as Europe/Paris (default UTC)")
	flags.VisitAll(func(f *pflag.Flag) { w.own = append(w.own, f) })
}

var optionFlags = strings.NewReplacer(
	"ReadOptions.DateOrder", "--date-order to dmy or mdy", "ReadOptions.DecimalMark", "--decimal-mark", "ReadOptions.Delimiter", "--delimiter",
	"ReadOptions.TimeLayout", "--time-layout", "ReadOptions.TimeUnit", "--time-unit", "ReadOptions.Zone", "--zone",
	" (a pointer field or an omitempty tag allows that)", "",
)

func (w *windowJob) check([]string) error {
	switch {
	case w.time == "":
		return errors.New("window needs --time COL")
	case w.slide.set != w.step.set:
		return errors.New("--slide and --step go together")
	case w.tumble.set && !w.slide.set && !w.session.set:
		w.kind = window.Tumbling(w.tumble.span)
	case w.slide.set && !w.tumble.set && !w.session.set:
		w.kind = window.Sliding(w.slide.span, w.step.span)
	case w.session.set && !w.tumble.set && !w.slide.set:
		w.kind = window.Session(w.session.span)
	default:
		return errors.New("window needs exactly one of --tumble, --slide and --session")
	}
	if w.read.Follow && !w.lateness.set {
		return errors.New("--follow needs --lateness, or no window would ever close")
	}
	w.read.Columns = map[string]string{"Time": w.time, "Key": cmp.Or(w.key, "-"), "Sum": cmp.Or(w.sum, "-")}
	w.read.InOrder = w.lateness.set
	return cmp.Or(w.kind.Err(), w.checkDelimiter(), w.checkZone(),
		choose(&w.read.DecimalMark, "--decimal-mark", w.decimal, map[string]byte{".": '.', ",": ','}),
		choose(&w.read.DateOrder, "--date-order", w.order, map[string]connect.DateOrder{"dmy": connect.DayFirst, "mdy": connect.MonthFirst}),
		choose(&w.read.TimeUnit, "--time-unit", w.unit, map[string]time.Duration{
			"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond, "spreadsheet": connect.SpreadsheetDays,
		}))
}

func (w *windowJob) checkDelimiter() error {
	switch d := w.delimiter; {
	case d == "tab" || d == `\t`:
		w.read.Delimiter = '\t'
	case len(d) == 1 && !strings.ContainsAny(d, "\"\r\n"):
		w.read.Delimiter = d[0]
	case d != "":
		return fmt.Errorf("--delimiter is %q: give one ASCII character, or tab", d)
	}
	return nil
}

func (w *windowJob) checkZone() (err error) {
	if w.zone != "" {
		if w.read.Zone, err = time.LoadLocation(w.zone); err != nil {
			return fmt.Errorf("--zone: %w", err)
		}
	}
	return nil
}

// choose sets a value by its name, if one was given.
func choose[T any](value *T, flag, name string, values map[string]T) error {
	chosen, known := values[name]
	if !known && name != "" {
		return fmt.Errorf("%s is %q: choose from %q", flag, name, slices.Sorted(maps.Keys(values)))
	}
	*value = chosen
	return nil
}

// describe records the flags that the result depends on.
func (w *windowJob) describe(parameters map[string]string) {
	for _, f := range w.own {
		if f.Changed {
			parameters["--"+f.Name] = f.Value.String()
		}
	}
}

// A spanFlag is a duration that may start with days or weeks, and may be absent.
type spanFlag struct {
	span time.Duration
	set  bool
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})([dw])(\d.*)?$`)

func (f *spanFlag) Set(text string) (err error) {
	var days int
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		if days, _ = strconv.Atoi(parts[1]); parts[2] == "w" { // the pattern admits only digits
			days *= 7
		}
		text = cmp.Or(parts[3], "0")
	}
	rest, err := time.ParseDuration(text)
	if f.span, f.set = time.Duration(days)*24*time.Hour+rest, true; err != nil || f.span < 0 {
		return errors.New("write a length of time such as 500ms, 90s, 15m, 1h30m, 7d or 2w")
	}
	return nil
}

func (f *spanFlag) String() string {
	if !f.set {
		return ""
	}
	return f.span.String()
}

func (*spanFlag) Type() string { return "duration" }
