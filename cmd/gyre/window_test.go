package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
)

const visits = `at,page,paid
2024-05-01 10:59:59,b,0.1
2024-05-01T12:00:00+02:00,10,1e100
2024-05-01 11:00:00,b,
2024-05-01 10:10:00,,2
2024-05-01 10:30:00,10,-1e100
2024-05-01 10:20:00,10,0.5
2024-05-01 10:20:00,9,1
`

// onMayDay is tabbed, where @10:30 stands for that time on 1 May 2024 and _ for nothing.
func onMayDay(rows string) string {
	cells := strings.Fields(rows)
	for i, cell := range cells {
		if clock, isTime := strings.CutPrefix(cell, "@"); isTime {
			cells[i] = "2024-05-01T" + (clock + ":00")[:8] + "Z"
		}
	}
	return strings.ReplaceAll(tabbed(strings.Join(cells, " ")), "_", "")
}

func TestWindowKinds(t *testing.T) {
	for flags, want := range map[string]string{
		"--tumble 1h":                       "@10:00 @11:00 _ 6; @11:00 @12:00 _ 1",
		"--tumble 1h --key page --sum paid": "@10:00 @11:00 9 1 1; @10:00 @11:00 10 3 0.5; @10:00 @11:00 _ 1 2; @10:00 @11:00 b 1 0.1; @11:00 @12:00 b 1 0",
		"--slide 1h --step 30m":             "@09:30 @10:30 _ 4; @10:00 @11:00 _ 6; @10:30 @11:30 _ 3; @11:00 @12:00 _ 1",
		"--session 20m --key page":          "@10:00 @10:20 10 1; @10:10 @10:30 _ 1; @10:20 @10:40 9 1; @10:20 @10:50 10 2; @10:59:59 @11:20 b 2",
	} {
		if got := everyShape(t, visits, strings.Fields("window - --time at "+flags)...); got != onMayDay(want) {
			t.Errorf("%s: got\n%swant\n%s", flags, got, onMayDay(want))
		}
	}
}

func TestWindowReadsJSONLinesAndOrdersKeys(t *testing.T) {
	var lines string
	for _, key := range []string{`"a\tb"`, `"007"`, `12`, `-3`, `-20`, `null`, `2`} {
		lines += `{"t":1714557600123,"k":` + key + "}\n"
	}
	got := mustRun(t, "", "window", file(t, "events.jsonl", lines), "--time=t", "--time-unit=ms", "--key=k", "--tumble=1w")
	var want string
	for _, key := range []string{"-20", "-3", "2", "12", "", "007", `a\tb`} {
		want += "2024-04-25T00:00:00Z\t2024-05-02T00:00:00Z\t" + key + "\t1\n"
	}
	if got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
}

func TestWindowCountsLateRows(t *testing.T) {
	args := []string{"window", file(t, "visits.csv", visits), "--time=at", "--tumble=1h", "--lateness=40m"}
	if got, want := everyShape(t, "", args...), onMayDay("@10:00 @11:00 _ 4; @11:00 @12:00 _ 1"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if r := gyre(t, "", args...); !strings.Contains(r.stderr, "2 late rows") {
		t.Errorf("it reported %q", r.stderr)
	}
}

func TestWindowSortsAPipesSessionsByStart(t *testing.T) {
	cmd := command(t, "window", "-", "--time=at", "--key=who", "--session=10m", "--lateness=0s")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	rows := bufio.NewReader(stdout)
	step := func(events, want string) {
		t.Helper()
		_, writeErr := io.WriteString(stdin, strings.NewReplacer("@", "2024-05-01 ", " ", "\n").Replace(events+" "))
		got := make([]byte, len(onMayDay(want)))
		if _, err := io.ReadFull(rows, got); writeErr != nil || err != nil || string(got) != onMayDay(want) {
			t.Fatalf("got %q, want %q: %v, %v", got, onMayDay(want), writeErr, err)
		}
	}
	step("at,who @09:00,first @10:00,long @10:01,brief @10:09,long @10:18,long", "@09:00 @09:10 first 1")
	step("@10:30,last", "@10:00 @10:28 long 3; @10:01 @10:11 brief 1")
	closeErr := stdin.Close()
	rest, readErr := io.ReadAll(rows)
	if err := errors.Join(closeErr, readErr, cmd.Wait()); err != nil || string(rest) != onMayDay("@10:30 @10:40 last 1") {
		t.Fatalf("it ended with %q: %v", rest, err)
	}
}

func TestWindowSortsAFilesSessionsByStart(t *testing.T) {
	path := file(t, "visits.csv", "at,who\n2024-05-01 10:00,long\n2024-05-01 10:01,brief\n2024-05-01 10:09,long\n2024-05-01 10:18,long\n")
	got := mustRun(t, "", "window", path, "--time=at", "--key=who", "--session=10m", "--lateness=0s")
	if want := onMayDay("@10:00 @10:28 long 3; @10:01 @10:11 brief 1"); got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
}

func TestWindowClosesWhileAPipeStaysOpen(t *testing.T) {
	cmd := command(t, "window", "-", "--time=at", "--tumble=1h", "--lateness=1m")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	_, writeErr := io.WriteString(stdin, "at,page\n2024-05-01 10:05,a\n2024-05-01 11:01,a\n")
	rows := bufio.NewReader(stdout)
	first, firstErr := rows.ReadString('\n')
	closeErr := stdin.Close()
	rest, restErr := io.ReadAll(rows)
	if err := errors.Join(writeErr, firstErr, closeErr, restErr, cmd.Wait()); err != nil {
		t.Fatal(err)
	}
	if first != onMayDay("@10:00 @11:00 _ 1") || string(rest) != onMayDay("@11:00 @12:00 _ 1") {
		t.Fatalf("got %q, then %q", first, rest)
	}
}

func TestAnInterruptedFollowerCountsLateRows(t *testing.T) {
	path := file(t, "visits.csv", "at\n2024-05-01 10:05\n2024-05-01 11:01\n2024-05-01 10:06\n")
	cmd, report := command(t, "window", path, "--time=at", "--tumble=1h", "--lateness=1m", "--follow", "--workers=1"), new(strings.Builder)
	cmd.Stderr = report
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	_, readErr := bufio.NewReader(stdout).ReadString('\n')
	if err := errors.Join(readErr, cmd.Process.Signal(os.Interrupt)); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || !strings.Contains(report.String(), "1 late row") {
		t.Fatalf("it ended with %v, and reported %q", err, report)
	}
}

func TestWindowErrors(t *testing.T) {
	for _, c := range []struct {
		flags, text string
		status      int
		want        string
	}{
		{"--tumble 1h", visits, 2, "needs --time"},
		{"--time at", visits, 2, "exactly one of"},
		{"--time at --tumble 1h --session 1h", visits, 2, "exactly one of"},
		{"--time at --slide 1h", visits, 2, "go together"},
		{"--time at --tumble 0s", visits, 2, "must be positive"},
		{"--time at --tumble 5", visits, 2, "such as 500ms"},
		{"--time at --tumble 1h --lateness -1s", visits, 2, "such as 500ms"},
		{"--time at --tumble 1h --follow", visits, 2, "needs --lateness"},
		{"--time at --tumble 1h --date-order ymd", visits, 2, "choose from"},
		{"--time when --tumble 1h", visits, 1, "when"},
		{"--time at --tumble 1h --sum page", visits, 1, "in.csv:2"},
		{"--time at --tumble 1h", "at,n\n2024-01-01,1\n9999-12-31,2\n", 1, "in.csv:3"},
		{"--time at --tumble 1h", "at,n\n,1\n", 1, "in.csv:2: at: the value is empty\n"},
		{"--time at --tumble 1h", "at,n\n01/02/2024,1\n", 1, "--date-order"},
	} {
		r := gyre(t, "", append([]string{"window", file(t, "in.csv", c.text)}, strings.Fields(c.flags)...)...)
		if r.status != c.status || r.stdout != "" || !strings.Contains(r.stderr, c.want) {
			t.Errorf("%s: got %+v, want status %d and %q", c.flags, r, c.status, c.want)
		}
	}
}

func TestWindowOnTaxis(t *testing.T) {
	rows := func(flags ...string) []string {
		text := everyShape(t, "", append([]string{"window", dataFile(t, "events/taxis.csv"), "--time=pickup"}, flags...)...)
		return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	if days := rows("--tumble=1d"); len(days) != 32 || days[14] != "2019-03-14T00:00:00Z\t2019-03-15T00:00:00Z\t\t260" {
		t.Errorf("days: %q", days)
	}
	hours, total := rows("--tumble=1h", "--sum=total"), 0.0
	for _, hour := range hours {
		sum, err := strconv.ParseFloat(strings.Split(hour, "\t")[4], 64)
		if total += sum; err != nil {
			t.Fatal(err)
		}
	}
	if got := strconv.FormatFloat(total, 'f', 2, 64); len(hours) != 711 || got != "119124.97" {
		t.Errorf("%d hours that sum to %s", len(hours), got)
	}
}
