package graphio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/texttest"
)

// naive reads blank-separated edges, Matrix Market and DIMACS as load reports them.
func naive(text, ext string, weighted bool) (rows []string) {
	sized := ext != ".mtx" && ext != ".gr"
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		f := strings.Fields(line)
		switch {
		case len(f) == 0 || strings.ContainsAny(f[0][:1], "#%c"):
			if strings.HasSuffix(line, " symmetric") {
				rows = append(rows, "undirected")
			}
		case !sized:
			sized = true
			for v := range texttest.Must(strconv.Atoi(f[len(f)-2])) {
				rows = append(rows, strconv.Itoa(v+1))
			}
		default:
			if f = append(f, "1"); f[0] == "a" {
				f = f[1:]
			}
			if rows = append(rows, f[0]+">"+f[1]); weighted {
				rows[len(rows)-1] += fmt.Sprint(":", texttest.Must(strconv.ParseFloat(f[2], 64)))
			}
		}
	}
	slices.Sort(rows)
	return rows
}

func TestRandomIntegers(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	for round := range 60 {
		var b strings.Builder
		id := func() uint64 { return rng.Uint64() >> (32*(round%2) + rng.IntN(64)) }
		for range 400 {
			fmt.Fprint(&b, pick("", "", "", " ", "# c\n", "\n"), id(), pick(" ", "\t", "  "), id(),
				pick("", "", " ", " 7", "\t0.25 9", " 123456789012", " 12345678"), pick("\n", "\r\n", "\r"))
		}
		text, sep := b.String(), pick(" ", ",", ";")
		p := plan{Options: Options{splitSize: 1 + rng.IntN(300)}, weighted: round%3 == 0, parts: 1 + rng.IntN(3), readers: 1 + rng.IntN(3)}
		want := naive(text, "", p.weighted)
		if sep != " " {
			text = strings.NewReplacer("\n ", "\n", "\r ", "\r", "  ", sep+" ", " ", sep, "\t", sep).Replace("\n" + text)
		}
		if got := texttest.Must(load(t, texttest.Save(t, "g", text), p)); !slices.Equal(got, want) {
			t.Fatalf("round %d: %d rows differ from the %d of a naive parser", round, len(got), len(want))
		}
	}
}

func TestPublishedGraphs(t *testing.T) {
	data := os.Getenv("GYRE_DATA")
	if data == "" {
		t.Skip("GYRE_DATA is not set")
	}
	paths := texttest.Must(filepath.Glob(filepath.Join(data, "graphalytics", "*", "graph.e")))
	for _, name := range []string{"wiki-Vote.txt", "ca-GrQc.txt", "CollegeMsg.txt", "rome99.gr", "karate.mtx"} {
		paths = append(paths, filepath.Join(data, "graphs", name))
	}
	for _, path := range paths {
		ext := filepath.Ext(path)
		p := plan{Options: Options{splitSize: 997}, weighted: ext != ".txt", parts: 2, readers: 2}
		want := naive(string(texttest.Must(os.ReadFile(path))), ext, p.weighted)
		if ext == ".e" {
			p.Vertices = strings.TrimSuffix(path, "e") + "v"
			want = append(want, strings.Fields(string(texttest.Must(os.ReadFile(p.Vertices))))...)
			slices.Sort(want)
		}
		if got := texttest.Must(load(t, path, p)); !slices.Equal(got, want) {
			t.Errorf("%s: %d rows differ from the %d of a naive parser", path, len(got), len(want))
		}
	}
}

func TestNamesSortAsOutputDoes(t *testing.T) {
	ids := []string{"0", "9", "10", "256", "18446744073709551615", "\x02", "-1", "007", "1.0", "18446744073709551616", "A", "a", "aa", "é"}
	for i, a := range ids {
		for j, b := range ids {
			if x, y := texttest.Must(ParseID[Name](a)), texttest.Must(ParseID[Name](b)); cmp.Compare(x, y) != cmp.Compare(i, j) || x.String() != a {
				t.Errorf("%q, read as %q, is out of order with %q", a, x, b)
			}
		}
	}
}

func TestChanges(t *testing.T) {
	path := texttest.Save(t, "c", "# c\r\n+ 1 2\r\n-\t1\t2\t0,5\r\ncommit\r\n\r\ncommit # again\r\n+ \"a b\" 007 3\r\n+,c d,e")
	changes := texttest.Must(OpenChanges(t.Context(), path, ChangeOptions{Weights: true}))
	var got []string
	change, err := ReadChange[uint32](changes)
	for ; err == nil; change, err = ReadChange[uint32](changes) {
		got = append(got, fmt.Sprint(change))
	}
	if want := "{1 {1 2 1} 2}{-1 {1 2 0.5} 3}{0 {0 0 0} 4}{0 {0 0 0} 6}"; strings.Join(got, "") != want || !errors.Is(err, ErrWiderID) {
		t.Errorf("got %v, then %v", got, err)
	}
	for _, want := range []string{"{1 {a b 007 3} 7}", "{1 {c d e 1} 8}", "{0 {  0} 8}"} {
		if got := fmt.Sprint(texttest.Must(ReadChange[Name](changes))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if _, err := ReadChange[Name](changes); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
	texttest.Must(0, changes.Close())
	for _, bad := range []string{"+ 1", "1 2", "+1 2", "commit 3", "+ 1 2 -3", "+ a b c d", "- \"a b", "+,,b"} {
		path := texttest.Save(t, "c", "\n"+bad+"\n")
		c := texttest.Must(OpenChanges(t.Context(), path, ChangeOptions{Weights: true}))
		if _, err := ReadChange[Name](c); err == nil || !strings.HasPrefix(err.Error(), path+":2: ") {
			t.Errorf("%q: %v", bad, err)
		}
		texttest.Must(0, c.Close())
	}
}

func edgeList(n int, format string) string {
	edges := make([]Edge[uint32], n)
	texttest.Must(Uniform(1e6, uint64(n), 1)).Fill(edges, 0)
	var b strings.Builder
	for _, e := range edges {
		fmt.Fprintf(&b, format, e.From, e.To)
	}
	return b.String()
}

func TestIntegersAllocateNothing(t *testing.T) {
	f := texttest.Must(Open(t.Context(), texttest.Save(t, "g", edgeList(30_000, "%d %d 0.5\n")), Options{splitSize: 1000}))
	r, edges, weighted := newScan[uint32](t.Context(), f, 0, 1).reader(), make([]Edge[uint32], 100), make([]WeightedEdge[uint32], 100)
	if n := testing.AllocsPerRun(100, func() { _, _ = texttest.Must(r.read(edges)), texttest.Must(r.readWeighted(weighted)) }); n > 0 {
		t.Errorf("%v allocations a batch", n)
	}
	texttest.Must(0, f.Close())
}

func BenchmarkRead(b *testing.B) {
	const n = 1_000_000
	b.Run("uint32", benchmarkRead[uint32](edgeList(n, "%d\t%d\n"), false, false))
	b.Run("uint64", benchmarkRead[uint64](edgeList(n, "1234567890%d,987654321%d\r\n"), false, false))
	b.Run("weighted", benchmarkRead[uint32](edgeList(n, "%d %d 0.125\n"), true, false))
	b.Run("names", benchmarkRead[Name](edgeList(n, "user%d,user%d\n"), false, false))
	b.Run("gzip", benchmarkRead[uint32](edgeList(n, "%d\t%d\n"), false, true))
}

func benchmarkRead[N ID](text string, weighted, compressed bool) func(*testing.B) {
	return func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		b.ReportAllocs()
		stored := text
		if compressed {
			stored = texttest.Gzip(text)
		}
		f := texttest.Must(Open(b.Context(), texttest.Save(b, "g", stored), Options{}))
		edges, weights := make([]Edge[N], 1024), make([]WeightedEdge[N], 1024)
		for b.Loop() {
			scan := newScan[N](b.Context(), f, 0, 1)
			var err error
			for r := scan.reader(); err == nil; {
				if weighted {
					_, err = r.readWeighted(weights)
				} else {
					_, err = r.read(edges)
				}
			}
			if scan.Close(); !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
		}
		texttest.Must(0, f.Close())
	}
}
