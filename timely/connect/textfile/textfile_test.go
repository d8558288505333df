package textfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely/connect/textfile"

	"github.com/gyre/gyre/internal/texttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string, opts textfile.Options) *textfile.File {
	f := texttest.Must(textfile.Open(t.Context(), path, opts))
	t.Cleanup(func() { check(t, f.Close()) })
	return f
}

var encodings = map[string]func(string) string{
	"plain": func(s string) string { return s },
	"bom":   func(s string) string { return "\ufeff" + s },
	"gzip":  func(s string) string { return texttest.Gzip(s[:len(s)/2]) + texttest.Gzip(s[len(s)/2:]) },
	"zstd":  func(s string) string { return texttest.Zstd("\ufeff"+s[:len(s)/2]) + texttest.Zstd(s[len(s)/2:]) },
	"utf16": func(s string) string {
		var b []byte
		for _, u := range utf16.Encode([]rune("\ufeff" + s)) {
			b = append(b, byte(u), byte(u>>8))
		}
		return string(b)
	},
}

var linePattern = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n)|[^\r\n]+`)

// splits reads a share with three readers.
func splits(t testing.TB, f *textfile.File, share textfile.Share) (map[int]string, error) {
	scan := f.Scan(t.Context(), share)
	defer scan.Close()
	var mu sync.Mutex
	var wg sync.WaitGroup
	var fault error
	got := map[int]string{}
	for range 3 {
		wg.Go(func() {
			var err error
			for r := scan.Reader(); err == nil; {
				var b textfile.Block
				b, err = r.Next()
				mu.Lock()
				if err == nil {
					got[b.Split] += string(b.Text)
				} else if !errors.Is(err, io.EOF) {
					fault = err
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return got, fault
}

func TestSplitsDependOnlyOnTheText(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var text string
		for range rng.IntN(40) {
			text += []string{"a", "é", "long line", "\n", "\r", "\r\n"}[rng.IntN(6)]
		}
		size, parts := 1+rng.IntN(12), 1+rng.IntN(3)
		lines, want := linePattern.FindAllStringIndex(text, -1), map[int]string{}
		for _, at := range lines {
			line := text[at[0]:at[1]]
			if !strings.ContainsAny(line, "\r\n") {
				line += "\n"
			}
			want[at[0]/size] += line
		}
		for name, encode := range encodings {
			path := texttest.Save(t, "f", encode(text))
			f, got := open(t, path, textfile.Options{SplitSize: size}), map[int]string{}
			for part := range parts {
				for i, split := range texttest.Must(splits(t, f, textfile.Share{Part: part, Parts: parts})) {
					if got[i] += split; i%parts != part {
						t.Fatalf("part %d of %d read split %d", part, parts, i)
					}
				}
			}
			if !maps.Equal(got, want) {
				t.Fatalf("%s %q by %d:\n got %#v\nwant %#v", name, text, size, got, want)
			}
			checkLines(t, f, path, text, lines)
		}
	}
}

// checkLines holds line numbers and Lines against the lines of text.
func checkLines(t *testing.T, f *textfile.File, path, text string, lines [][]int) {
	if len(lines) == 0 {
		return
	}
	mid := len(lines) / 2
	if got, want := f.ErrorAt(t.Context(), int64(lines[mid][0]), io.EOF).Error(), fmt.Sprintf("%s:%d: EOF", path, mid+1); got != want {
		t.Fatalf("%q: got %s, want %s", text, got, want)
	}
	reader := texttest.Must(textfile.OpenLines(t.Context(), path))
	for i, at := range lines {
		if got := texttest.Must(reader.Next()); string(got) != strings.TrimRight(text[at[0]:at[1]], "\r\n") || reader.Line() != int64(i+1) {
			t.Fatalf("%q: line %d is %q", text, reader.Line(), got)
		}
	}
	if _, err := reader.Next(); !errors.Is(err, io.EOF) {
		t.Fatalf("%q ends with %v", text, err)
	}
	check(t, errors.Join(reader.Close()))
}

func TestCutArchiveIsAnError(t *testing.T) {
	text := strings.Repeat("some words\n1 2\n", 20)
	for name, whole := range map[string]string{"f.gz": texttest.Gzip(text), "f.zst": texttest.Zstd(text)} {
		for n := range len(whole) {
			_, err := splits(t, open(t, texttest.Save(t, name, whole[:n]), textfile.Options{SplitSize: 16}), textfile.Share{})
			if at, ok := errors.AsType[*textfile.Error](err); !ok || at.Line == 0 || !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%d of %d bytes of %s: %v", n, len(whole), name, err)
			}
		}
	}
}

func TestLineLimit(t *testing.T) {
	longest := strings.Repeat("x", textfile.MaxLine)
	for _, prefix := range []string{"", "\ufeff"} {
		_, err := splits(t, open(t, texttest.Save(t, "f", prefix+"a\n"+longest+"\r\n"+longest+"x\n"), textfile.Options{}), textfile.Share{})
		if at, ok := errors.AsType[*textfile.Error](err); !ok || at.Line != 3 || !errors.Is(err, textfile.ErrLongLine) {
			t.Errorf("got %v, want a long line 3", err)
		}
	}
}

func TestContinuesKeepsRecordsWhole(t *testing.T) {
	f := open(t, texttest.Save(t, "f", "a\n\"b\nc\nd\"\ne\n"), textfile.Options{SplitSize: 1})
	got := texttest.Must(splits(t, f, textfile.Share{Continues: func(lines []byte, inside bool) bool {
		return inside != (bytes.Count(lines, []byte(`"`))%2 == 1)
	}}))
	if want := map[int]string{0: "a\n", 2: "\"b\nc\nd\"\n", 10: "e\n"}; !maps.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestFileThatShrinks(t *testing.T) {
	path := texttest.Save(t, "f", strings.Repeat("line\n", 100))
	f := open(t, path, textfile.Options{SplitSize: 64})
	check(t, os.Truncate(path, 200))
	if _, err := splits(t, f, textfile.Share{}); err == nil || !strings.Contains(err.Error(), "shrank") {
		t.Errorf("got %v", err)
	}
}

// stdin replaces standard input with a pipe, and returns its other end.
func stdin(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	check(t, err)
	old := os.Stdin
	os.Stdin = r
	t.Cleanup(func() { os.Stdin, _, _ = old, w.Close(), r.Close() })
	return w
}

func TestPipe(t *testing.T) {
	for _, onePass := range []bool{false, true} {
		w := stdin(t)
		texttest.Must(w.WriteString(texttest.Gzip("a\nb\n")))
		check(t, w.Close())
		f := texttest.Must(textfile.Open(t.Context(), "-", textfile.Options{OnePass: onePass}))
		if got := texttest.Must(splits(t, f, textfile.Share{})); got[0] != "a\nb\n" {
			t.Errorf("got %#v", got)
		}
		if _, err := splits(t, f, textfile.Share{}); (err != nil) != onePass {
			t.Errorf("second pass with OnePass %v: %v", onePass, err)
		}
		check(t, f.Close())
		if _, err := os.Stat(f.Path()); err == nil {
			t.Error("the temporary copy is left")
		}
	}
}

func TestLinesFollowsAnOpenPipe(t *testing.T) {
	w := stdin(t)
	ctx, cancel := context.WithCancel(t.Context())
	lines := texttest.Must(textfile.OpenLines(ctx, "-"))
	var got []string
	for _, sent := range []string{"first\r", "\nb\n", "c\r"} {
		texttest.Must(w.WriteString(sent))
		got = append(got, string(texttest.Must(lines.Next())))
	}
	if !slices.Equal(got, []string{"first", "b", "c"}) {
		t.Errorf("got %q", got)
	}
	go cancel()
	if _, err := lines.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancel: %v", err)
	}
	check(t, lines.Close())
}

func TestNoAllocationPerBlock(t *testing.T) {
	for _, name := range []string{"plain", "bom"} {
		f := open(t, texttest.Save(t, "f", encodings[name](strings.Repeat("a line\n", 5000))), textfile.Options{SplitSize: 100})
		r := f.Scan(t.Context(), textfile.Share{}).Reader()
		if n := testing.AllocsPerRun(100, func() { texttest.Must(r.Next()) }); n > 0 {
			t.Errorf("%s: %v allocations a block", name, n)
		}
	}
}

func Example() {
	path := filepath.Join(os.TempDir(), fmt.Sprint("textfile-example-", os.Getpid()))
	texttest.Must(0, os.WriteFile(path, []byte("one\r\ntwo\r\nthree"), 0o600))
	defer func() { texttest.Must(0, os.Remove(path)) }()

	ctx := context.Background()
	f := texttest.Must(textfile.Open(ctx, path, textfile.Options{Name: "words.txt"}))
	defer func() { texttest.Must(0, f.Close()) }()
	scan := f.Scan(ctx, textfile.Share{}) // one for each process
	defer scan.Close()
	r := scan.Reader() // one for each worker
	for block, err := r.Next(); !errors.Is(err, io.EOF); block, err = r.Next() {
		for text := texttest.Must(block, err).Text; len(text) > 0; {
			line, rest := textfile.CutLine(text)
			if len(line) > 3 {
				fmt.Println(block.ErrorAt(len(block.Text)-len(text), fmt.Errorf("%s is too long", line)))
			}
			text = rest
		}
	}
	// Output: words.txt:3: three is too long
}
