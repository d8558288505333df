package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"time"

	"github.com/gyre/gyre/internal/porttest"
)

func TestSmallAnswers(t *testing.T) {
	for _, c := range []struct{ args, stdin, want string }{
		{"wcc -", "", ""},
		{"wcc -", "10 9\n9 2\n5 5\n", "2 2; 5 5; 9 2; 10 2"},
		{"wcc -", "18446744073709551615 4294967296\n", "4294967296 4294967296; 18446744073709551615 4294967296"},
		{"wcc -", "007 b\n7 10\n\"a\tb\\\" 7\n", `7 7; 10 7; 007 007; a\tb\\ 7; b 007`},
		{"wcc - --header --delimiter=:", "1:2\n3:4\n", "3 3; 4 3"},
		{"wcc - --no-header", "from,to\n1,to\n", "1 1; from 1; to 1"},
		{"scc -", "1 2\n2 3\n3 2\n", "1 1; 2 2; 3 2"},
		{"bfs - --source=2", "1 2\n2 3\n", "2 0; 3 1"},
		{"bfs - --source=2 --undirected", "1 2\n2 3\n", "1 1; 2 0; 3 1"},
		{"sssp - --source=a", "a b 5\na b 0.1\nb c 0.2\nc d\na e 2e6\n", "a 0; b 0.1; c 0.30000000000000004; d 1.3; e 2000000"},
		{"pagerank - --iterations=1 --damping=0.5", "1 1\n1 2\n1 2\n", "1 0.5; 2 0.5"},
		{"pagerank - --iterations=1 --damping=0.5", "1 2\n", "1 0.375; 2 0.625"},
		{"cdlp - --iterations=1", "3 1\n3 2\n2 3\n", "1 3; 2 3; 3 2"},
		{"lcc -", "1 2\n2 3\n3 1\n1 3\n", "1 0.5; 2 1; 3 0.5"},
		{"triangles -", "1 2\n2 3\n3 1\n1 3\n3 4\n", "1 1; 2 1; 3 1; 4 0"},
		{"kcore -", "1 2\n2 3\n3 1\n3 4\n5 5\n", "1 2; 2 2; 3 2; 4 1; 5 0"},
		{"wordcount -", "It's ÉTÉ, e\u0301té\r\nit_2 東京", "it 2; s 1; été 2; 東京 1"},
		{"gen grid --nodes=4", "", "0 1; 0 2; 1 3; 2 3"},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Parallel()
			if got := everyShape(t, c.stdin, strings.Fields(c.args)...); got != tabbed(c.want) {
				t.Errorf("got %q, want %q", got, tabbed(c.want))
			}
		})
	}
}

// chain is a path from 0 to n that fills several splits of a file.
func chain(n int) string {
	var text strings.Builder
	for v := range n {
		fmt.Fprintf(&text, "%d %d\n", v, v+1)
	}
	return text.String()
}

func TestIDsWidenLateInAFile(t *testing.T) {
	t.Parallel()
	path := file(t, "graph", "0 1\n"+chain(30000)+"30000 99999999999\n"+chain(30000)+"99999999999 last\n")
	got := everyShape(t, "", "bfs", path, "--source=0")
	if want := tabbed("30000 30000; 99999999999 30001; last 30002"); !strings.HasSuffix(got, want) || strings.Count(got, "\n") != 30003 {
		t.Errorf("ends in %q", got[len(got)-len(want):])
	}
}

func TestGeneratedGraphsAreSortedUnlessAsked(t *testing.T) {
	t.Parallel()
	args := strings.Fields("gen rmat --nodes=1000 --edges=20000 --seed=7")
	rows := slices.Collect(strings.Lines(mustRun(t, "", append(args, "--unsorted")...)))
	slices.SortFunc(rows, func(a, b string) int {
		aFrom, aTo, _ := strings.Cut(a, "\t")
		bFrom, bTo, _ := strings.Cut(b, "\t")
		return cmp.Or(len(aFrom)-len(bFrom), strings.Compare(aFrom, bFrom), len(aTo)-len(bTo), strings.Compare(aTo, bTo))
	})
	if got := mustRun(t, "", args...); len(rows) != 20000 || got != strings.Join(rows, "") || got == mustRun(t, "", append(args, "--seed=8")...) {
		t.Errorf("%d rows that differ when sorted, or ignore the seed", len(rows))
	}
}

func TestWordsOfSeveralFiles(t *testing.T) {
	t.Parallel()
	a, b := file(t, "a", "one two"), file(t, "b", "Two")
	if got := everyShape(t, "two", "wordcount", a, b, "-", a); got != tabbed("one 2; two 4") {
		t.Errorf("got %q", got)
	}
}

func TestWordsOfAnyLengthAndScript(t *testing.T) {
	t.Parallel()
	pieces := []string{"a", "Bc", "defghij", "É", "E\u0301", "\u212b", "Ж", "Ⱥ", "語", "\u1100\u1161", "𐐀", " ", "7", "’", "\n"}
	for _, pieces := range [][]string{pieces, slices.Concat(pieces[:4], pieces[6:9], pieces[10:])} { // the second is composed
		var text strings.Builder
		for random := rand.New(rand.NewPCG(3, 4)); text.Len() < 20_000; {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		counts, want := map[string]int{}, ""
		for word := range strings.FieldsFuncSeq(norm.NFC.String(text.String()), func(r rune) bool { return !unicode.IsLetter(r) }) {
			counts[strings.ToLower(word)]++
		}
		for _, word := range slices.Sorted(maps.Keys(counts)) {
			want += fmt.Sprintf("%s\t%d\n", word, counts[word])
		}
		if got := everyShape(t, text.String(), "wordcount", "-"); got != want {
			t.Errorf("got %.300q\nwant %.300q", got, want)
		}
	}
}

func TestFailuresNameFileLineAndCause(t *testing.T) {
	short := file(t, "short.txt", chain(40000)+"7\n"+chain(40000)+"x y\n8\n")
	for _, c := range []struct{ args, stdin, want string }{
		{"wcc " + short, "", short + ":40001: "},
		{"wcc missing.txt", "", "missing.txt: "},
		{"sssp - --source=1", "1 2 3\n2 3 -1\n", "stdin:2: "},
		{"bfs - --source=9", "1 2\n", `stdin: the --source "9" is not a vertex`},
		{"bfs - --source=01", "1 2\n", `stdin: the --source "01" is not a vertex`},
		{"wcc " + file(t, "cut.gz", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x33"), "", "the archive is cut short"},
		{"wordcount -", "fine\ncaf\xe9\n", "stdin:2: the text is not UTF-8"},
		{"wcc - -o " + filepath.Join(t.TempDir(), "no", "out"), "1 2\n", "out.partial"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			for _, shape := range shapes {
				r := gyre(t, c.stdin, append(strings.Fields(c.args), shape)...)
				if r.status != failed || r.stdout != "" || !strings.Contains(r.stderr, c.want) || strings.Count(r.stderr, "\n") != 1 {
					t.Errorf("%s: %+v", shape, r)
				}
			}
		})
	}
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"":                               "Usage:",
		"wc":                             "wcc",
		"wcc":                            "needs a GRAPH",
		"wcc a b":                        `"b" is a second`,
		"wcc a --source=1":               "unknown flag",
		"bfs a":                          "needs --source",
		"pagerank a --damping=2":         "from 0 to 1",
		"cdlp a --iterations=-1":         "cannot be negative",
		"wcc a --workers=x":              "invalid argument",
		"wcc a --workers=-1":             "cannot be negative",
		"wcc a --workers=999":            "at most 256",
		"wcc a --process=1":              "needs --hosts",
		"wcc a --header --no-header":     "no-header",
		"wcc a --delimiter=ab":           "one ASCII character",
		"wcc - --vertices=-":             "only once",
		"wcc a --mark-epochs":            "needs --changes",
		"wcc - --changes=-":              "only once",
		"wordcount":                      "needs a FILE",
		"gen ring --nodes=3":             "uniform, rmat and grid",
		"gen grid":                       "needs --nodes",
		"gen grid --nodes=4 --edges=3":   "takes no --edges",
		"gen uniform --nodes=1000000000": "--unsorted",
	} {
		var stdout, stderr strings.Builder
		status := run(t.Context(), strings.Fields(args), &stdout, &stderr)
		if status != wrongUsage || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("gyre %s: status %d, %q", args, status, stderr.String())
		}
	}
}

func TestAFailedRunLeavesTheEarlierOutput(t *testing.T) {
	t.Parallel()
	out := file(t, "out", "earlier")
	for _, c := range []struct{ stdin, want string }{{"1 2\n3\n", "earlier"}, {"1 2\n", tabbed("1 1; 2 1")}} {
		r := gyre(t, c.stdin, "wcc", "-", "-o", out, "--processes=2")
		left, _ := filepath.Glob(out + "*")
		if got := contentsOf(t, out); got != c.want || r.stdout != "" || len(left) != 1 {
			t.Errorf("%q: the output is %q, beside %q: %+v", c.stdin, got, left, r)
		}
	}
}

func TestAClusterAgreesOnWiderIDs(t *testing.T) {
	t.Parallel()
	hosts := porttest.Addresses(t, 3)
	path := file(t, "graph", chain(40000)+"40000 z\n")
	outputs := make([]strings.Builder, len(hosts))
	var processes sync.WaitGroup
	for i := range hosts {
		cmd := command(t, "wcc", path, "--hosts", strings.Join(hosts, ","), "--process", fmt.Sprint(i))
		cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "GYRE_SECRET=a secret of this test only"), &outputs[i], new(strings.Builder)
		processes.Go(func() {
			if err := cmd.Run(); err != nil {
				t.Errorf("process %d: %v: %s", i, err, cmd.Stderr)
			}
		})
	}
	processes.Wait()
	if outputs[0].String() != mustRun(t, "", "wcc", path) || outputs[1].Len()+outputs[2].Len() > 0 {
		t.Errorf("the processes wrote %d, %d and %d bytes", outputs[0].Len(), outputs[1].Len(), outputs[2].Len())
	}
}

func TestInterrupt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	t.Parallel()
	for _, shape := range shapes {
		out, temporary := file(t, "out", "earlier"), t.TempDir()
		cmd := command(t, "pagerank", "-", "--iterations=2000000000", "-o", out, shape)
		cmd.Stdin, cmd.Env = strings.NewReader("1 2\n"), append(cmd.Env, "TMPDIR="+temporary)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for range 3000 {
			if _, err := os.Stat(out + ".partial"); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait())
		left, _ := os.ReadDir(temporary)
		if cmd.ProcessState.ExitCode() != interrupted || contentsOf(t, out) != "earlier" || len(left) > 0 {
			t.Errorf("%s: %v, leaving %v", shape, err, left)
		}
	}
}

func TestHostsWithOtherFlagsOrFilesAreRefused(t *testing.T) {
	t.Parallel()
	path := file(t, "graph", chain(100))
	for cause, other := range map[string][]string{"damping": {path, "--damping=0.5"}, "input 1": {file(t, "graph", chain(99))}} {
		hosts := strings.Join(porttest.Addresses(t, 2), ",")
		var processes sync.WaitGroup
		for i, args := range [][]string{{path}, other} {
			cmd := command(t, append([]string{"pagerank", "--hosts", hosts, "--process", fmt.Sprint(i)}, args...)...)
			processes.Go(func() {
				if said, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(said), "differ") || !strings.Contains(string(said), cause) {
					t.Errorf("process %d gave %v: %s", i, err, said)
				}
			})
		}
		processes.Wait()
	}
}
