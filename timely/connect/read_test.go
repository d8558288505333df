package connect_test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

// Every run makes the same cases, unless -rapid.seed=0 asks for new ones.
func init() { _ = flag.Set("rapid.seed", "1") }

type note struct {
	ID   int
	Text string
}

func gzipped(t testing.TB, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(text))
	must(t, errors.Join(err, w.Close()))
	return packed.String()
}

// Blocks of a few bytes put a boundary at every awkward place.
func TestCSVEqualsEncodingCSVAndEpochsDependOnlyOnTheText(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		var text strings.Builder
		var notes []note
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t")).Draw(rt, "delimiter"), rapid.Bool().Draw(rt, "CRLF")
		must(t, w.Write([]string{"text", "id"}))
		for i, cell := range rapid.SliceOfN(rapid.StringMatching(`([a,;"\n é]{0,20}[b"\n])?`), 1, 30).Draw(rt, "cells") {
			must(t, w.Write([]string{cell, strconv.Itoa(i)}))
			if w.UseCRLF {
				cell = strings.ReplaceAll(cell, "\n", "\r\n")
			}
			notes = append(notes, note{i, cell})
		}
		w.Flush()
		opts := connect.ReadOptions{EpochBytes: rapid.IntRange(1, 100).Draw(rt, "epoch bytes")}
		read := func(text string, workers int) map[uint64][]string {
			path := filepath.Join(dir, "notes")
			must(t, os.WriteFile(path, []byte(text), 0o600))
			epochs, err := byEpoch(t, workers, func(g *timely.Graph) timely.Stream[note] { return connect.ReadCSV[note](g, path, opts) })
			if err != nil {
				rt.Fatal(err)
			}
			return epochs
		}
		one, three := read(text.String(), 1), read(gzipped(t, text.String()), 3)
		if got := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(one))...))); !slices.Equal(got, printed(notes)) {
			rt.Fatalf("got %q, want %q", got, printed(notes))
		}
		if !reflect.DeepEqual(one, three) {
			rt.Fatalf("one worker has %v, three %v", one, three)
		}
	})
}

type level int8

type place struct{ City string }

type stamp struct {
	At time.Time `json:"at"`
}

type everything struct {
	stamp
	Name    string `json:"n"`
	Level   level
	Big     uint64
	Small   float32
	Ratio   *float64
	OK      bool
	Took    time.Duration
	Address netip.Addr `json:",omitzero"`
	Tags    []string
	Counts  map[string]int
	Place   place
	Ignored int `json:"-"`
}

func drawEverything(t *rapid.T) everything {
	e := everything{
		stamp: stamp{time.Unix(rapid.Int64Range(0, 4e9).Draw(t, "at"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC()},
		Name:  rapid.String().Draw(t, "name"), Level: level(rapid.Int8().Draw(t, "level")), Big: rapid.Uint64().Draw(t, "big"),
		Small: rapid.Float32().Draw(t, "small"), Ratio: rapid.Ptr(rapid.Float64(), true).Draw(t, "ratio"), OK: rapid.Bool().Draw(t, "ok"),
		Took: time.Duration(rapid.Int64().Draw(t, "took")), Place: place{rapid.String().Draw(t, "city")},
	}
	if rapid.Bool().Draw(t, "nested") {
		e.Address, e.Tags, e.Counts = netip.MustParseAddr("192.0.2.1"), []string{e.Name, "]"}, map[string]int{e.Name: 1}
	}
	return e
}

func TestJSONEqualsEncodingJSON(t *testing.T) {
	decode, err := connect.NewJSONDecoder[everything](connect.ReadOptions{})
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		want := drawEverything(t)
		text, _ := json.Marshal(want)
		if got, err := decode(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s is %+v, %v", text, got, err)
		}
	})
}

func FuzzJSONIsValidAsEncodingJSONSays(f *testing.F) {
	for _, seed := range []string{
		`{"a":-0.5e+3, "b":[{"c":"\""}],"d":null,"\u00e9":true}`, `{}`, `{"a":1,}`, `{,"a":1}`, `{"a":01}`, `{"a":1.}`, `{"a":"\x"}`,
		`{"a":[}`, `{"a":tru}`, `{"a" 1}`, `{"a":1}x`, "{\"a\":\"\t\"}", `{"a":"\`, `{"a":`, `[1]`, "{\"a\":1\x00}",
	} {
		f.Add([]byte(seed))
	}
	decode, err := connect.NewJSONDecoder[struct{ Unlikely json.RawMessage }](connect.ReadOptions{})
	must(f, err)
	f.Fuzz(func(t *testing.T, text []byte) {
		valid := json.Valid(text) && bytes.TrimSpace(text)[0] == '{'
		if _, err := decode(text); (err == nil) != valid {
			t.Fatalf("valid is %v, but the error %v", valid, err)
		}
	})
}

type positive struct{ N int }

func (p *positive) Validate() error {
	if p.N <= 0 {
		return errors.New("not positive")
	}
	return nil
}

func TestRejectsHaveTheirLines(t *testing.T) {
	for text, want := range map[string][]string{
		"n,x\r\n1,\"a\r\nb\"\r\nx,\r\n\r\n2,\r\n0,\r\n3": {`4 x, N: "x" is not a number`, "7 0, not positive", "8 3 the row has 1 cells, but there are 2 columns"},
		"{\"n\":1}\n\n[]\n{\"n\":2}\n{\"n\":0}\n":        {"3 [] the line is not a JSON object", `5 {"n":0} not positive`},
	} {
		for _, size := range []int{1, 2, 3, 5, 7, 0} {
			path := save(t, "n", text)
			got, err := gather(t, 2, func(g *timely.Graph) (all timely.Stream[string]) {
				good := connect.Read[positive](g, path, connect.ReadOptions{EpochBytes: size, Rejects: func(bad timely.Stream[connect.BadRecord]) {
					all = timely.Map(bad, func(b connect.BadRecord) string { return fmt.Sprint(b.Position, " ", b.Text, " ", b.Cause) })
				}})
				return all.Concat(timely.Map(good, func(p positive) string { return fmt.Sprint(p) }))
			})
			expect(t, got, err, append(want, "{1}", "{2}")...)
		}
	}
}

func TestLinesKeepEmptyOnesAtEveryBlockSize(t *testing.T) {
	path := save(t, "lines", "a\r\n\r\n b \rc\n\nd")
	for size := range 8 {
		got, err := gather(t, 2, func(g *timely.Graph) timely.Stream[string] {
			return connect.ReadLines(g, path, connect.ReadOptions{EpochBytes: size})
		})
		expect(t, got, err, "a", "", " b ", "c", "", "d")
	}
}

func TestGlobs(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.csv": "id,text\n1,a\n", "b.csv.gz": gzipped(t, "Text;ID\nb;2"), "c.jsonl": `{"id":3,"text":"c"}`, "d": "", "e": "id,text\n",
		".hidden": "no", "f[1]": "\xff\xfei\x00d\x00,\x00t\x00e\x00x\x00t\x00\n\x004\x00,\x00d\x00",
	} {
		appendTo(t, filepath.Join(dir, name), text)
	}
	must(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	read := func(pattern string, opts connect.ReadOptions) ([]string, error) {
		return gather(t, 3, func(g *timely.Graph) timely.Stream[note] {
			return connect.Read[note](g, filepath.Join(dir, pattern), opts)
		})
	}
	for _, interleave := range []bool{false, true} {
		got, err := read("*", connect.ReadOptions{Interleave: interleave})
		expect(t, got, err, "{1 a}", "{2 b}", "{3 c}", "{4 d}")
	}
	got, err := read("f[1]", connect.ReadOptions{})
	expect(t, got, err, "{4 d}")
	for pattern, want := range map[string]string{"*.txt": "no file matches", "z": "z: no such file", "folder": "is a directory", "[": "syntax error"} {
		_, err = read(pattern, connect.ReadOptions{})
		expectError(t, err, want)
	}
}

func TestEachFileHasItsOwnWatermark(t *testing.T) {
	dir := t.TempDir()
	for file := range 3 {
		text := "id\n"
		for second := range 200 {
			text += fmt.Sprintln(second * (file + 1))
		}
		appendTo(t, filepath.Join(dir, strconv.Itoa(file)), text)
	}
	for _, interleave := range []bool{false, true} {
		late, err := gather(t, 2, func(g *timely.Graph) timely.Stream[window.Event[struct{ ID int64 }]] {
			records := connect.ReadSplits[struct{ ID int64 }](g, filepath.Join(dir, "*"), connect.ReadOptions{EpochBytes: 64, Interleave: interleave})
			_, late := window.FromSplits(records, func(r struct{ ID int64 }) time.Time { return time.Unix(r.ID, 0) }, 0)
			return late.Events
		})
		expect(t, late, err)
	}
}

func TestMistakesAreRefusedWhenBuilt(t *testing.T) {
	for want, build := range map[string]func(*timely.Graph){
		"must be structs":   func(g *timely.Graph) { connect.ReadCSV[int](g, "x", connect.ReadOptions{}) },
		"no exported field": func(g *timely.Graph) { connect.ReadCSV[struct{}](g, "x", connect.ReadOptions{}) },
		`has no field "Txt"`: func(g *timely.Graph) {
			connect.Read[note](g, "x", connect.ReadOptions{Columns: map[string]string{"Txt": "t"}})
		},
		"ReadOptions.TimeUnit": func(g *timely.Graph) { connect.Read[note](g, "x", connect.ReadOptions{TimeUnit: time.Hour}) },
		"cannot separate":      func(g *timely.Graph) { connect.Read[note](g, "x", connect.ReadOptions{Delimiter: '"'}) },
	} {
		g := timely.NewGraph()
		build(g)
		expectError(t, timely.Run(deadline(t), g, timely.Config{}), want, "read_test.go")
	}
}

func TestTaxis(t *testing.T) {
	data := os.Getenv("GYRE_DATA")
	if data == "" {
		t.Skip("GYRE_DATA is not set")
	}
	type trip struct {
		Pickup time.Time
		Total  float64
	}
	g, trips, onTheDay, total := timely.NewGraph(), 0, 0, 0.0
	timely.Subscribe(connect.ReadCSV[trip](g, filepath.Join(data, "events", "taxis.csv"), connect.ReadOptions{}), func(_ uint64, records []trip) error {
		for _, r := range records {
			if trips, total = trips+1, total+r.Total; r.Pickup.Format(time.DateOnly) == "2019-03-14" {
				onTheDay++
			}
		}
		return nil
	})
	if must(t, timely.Run(deadline(t), g, timely.Config{})); trips != 6433 || onTheDay != 260 || math.Abs(total-119124.97) > 1e-6 {
		t.Fatalf("%d trips, %d on the day, for %v", trips, onTheDay, total)
	}
}
