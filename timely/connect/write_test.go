package connect_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

func contents(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// written runs a writer on records, which the workers share.
func written[T any](t testing.TB, path string, workers int, records []T, write func(timely.Stream[T], string, connect.WriteOptions) *timely.Probe, opts connect.WriteOptions) string {
	g := timely.NewGraph()
	write(timely.Generate(g, "records", func(v *timely.Vertex, out *timely.Output[T]) error {
		for i := v.Worker(); i < len(records); i += v.Workers() {
			out.Send(records[i])
		}
		return nil
	}), path, opts)
	must(t, timely.Run(deadline(t), g, timely.Config{Workers: workers}))
	return contents(t, path)
}

// Enough rows for several runs on each worker, and several compressed frames.
func TestLargeOutputIsSortedByItsColumns(t *testing.T) {
	type row struct {
		Name  string
		Count *int
		Size  float64
		At    time.Time
	}
	random, rows := rand.New(rand.NewPCG(5, 6)), make([]row, 60_000)
	for i := range rows {
		rows[i] = row{
			[]string{"", "a", "a\x00", "a\x01", "ab", "é"}[random.IntN(6)], new(random.IntN(21) - 10),
			float64(random.IntN(9)-4) * 2.5, time.Unix(random.Int64N(1e9)-5e8, random.Int64N(3)*5e8).UTC(),
		}
		if i%9 == 0 {
			rows[i].Count = nil
		}
	}
	path := filepath.Join(t.TempDir(), "rows.jsonl.gz")
	packed := written(t, path, 1, rows, connect.WriteJSONLines, connect.WriteOptions{})
	if written(t, path, 3, rows, connect.WriteJSONLines, connect.WriteOptions{}) != packed {
		t.Error("the file depends on the workers")
	}
	slices.SortFunc(rows, func(a, b row) int {
		least := new(math.MinInt)
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(*cmp.Or(a.Count, least), *cmp.Or(b.Count, least)), cmp.Compare(a.Size, b.Size), a.At.Compare(b.At))
	})
	var want bytes.Buffer
	for _, r := range rows {
		must(t, json.NewEncoder(&want).Encode(r))
	}
	text, err := gzip.NewReader(strings.NewReader(packed))
	must(t, err)
	if got, err := io.ReadAll(text); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("got %.300s\nwant %.300s: %v", got, &want, err)
	}
}

func TestWrittenRecordsReadBackEqual(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		want := []everything{drawEverything(rt)}
		path := filepath.Join(dir, rapid.SampledFrom([]string{"out", "out", "out.gz", "out.zst"}).Draw(rt, "name"))
		write := connect.WriteCSV[everything]
		if rapid.Bool().Draw(rt, "JSON") {
			write = connect.WriteJSONLines[everything]
		}
		if text := written(t, path, 1, want, write, connect.WriteOptions{Verbatim: true}); text[0] == '{' && !json.Valid([]byte(text)) {
			rt.Fatalf("%s is not JSON", text)
		}
		g := timely.NewGraph()
		var got []everything
		timely.Subscribe(connect.Read[everything](g, path, connect.ReadOptions{}), func(_ uint64, records []everything) error { got = records; return nil })
		if err := timely.Run(deadline(t), g, timely.Config{Workers: 1}); err != nil || !reflect.DeepEqual(got, want) {
			rt.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	cells := []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "＝1", "a;=1", "a\n=1", `a",=1`, "plain", "007"}
	var notes []note
	for i, cell := range cells {
		notes = append(notes, note{i - 1, cell})
	}
	text := written(t, filepath.Join(t.TempDir(), "out.csv"), 2, notes, connect.WriteCSV, connect.WriteOptions{Columns: map[string]string{"Text": "=A1"}})
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	must(t, err)
	want := [][]string{{"ID", "'=A1"}}
	for i, cell := range cells {
		if i < 7 {
			cell = "'" + cell
		}
		want = append(want, []string{fmt.Sprint(i - 1), cell})
	}
	if !reflect.DeepEqual(rows, want) || !strings.Contains(text, `"a;=1"`) {
		t.Fatalf("got %q", text)
	}
}

func TestOutputDoesNotDependOnTheWorkers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	type unordered struct{ M map[string]int }
	floats := []timely.Pair[int, float64]{{Key: 10, Value: 0.5}, {Key: 9}, {Key: 9, Value: math.Copysign(0, -1)}, {Key: 9, Value: math.NaN()}}
	for workers := 1; workers <= 3; workers++ {
		got := written(t, path, workers, floats, connect.WriteCSV, connect.WriteOptions{Delimiter: ';', DecimalMark: ','})
		got += written(t, path, workers, floats[3:], connect.WriteJSONLines, connect.WriteOptions{})
		got += written(t, path, workers, []unordered{{map[string]int{"b": 1}}, {}, {map[string]int{"a": 1}}}, connect.WriteJSONLines, connect.WriteOptions{})
		expect(t, []string{got}, nil, "Key;Value\n9;NaN\n9;-0\n9;0\n10;0,5\n"+`{"Key":9,"Value":"NaN"}`+"\n"+`{"M":null}`+"\n"+`{"M":{"a":1}}`+"\n"+`{"M":{"b":1}}`+"\n")
	}
}

func TestAFailedRunLeavesTheEarlierFile(t *testing.T) {
	path, g := save(t, "out", "earlier\n"), timely.NewGraph()
	connect.WriteLines(timely.Generate(g, "lines", func(_ *timely.Vertex, out *timely.Output[string]) error {
		out.Send("two\nlines")
		return nil
	}), path)
	expectError(t, timely.Run(deadline(t), g, timely.Config{}), "more than one line")
	expect(t, []string{contents(t, path)}, nil, "earlier\n")
}

func numbersFile(path string) timely.Destination[int] {
	return connect.File(path, []byte("head\n"), func(w io.Writer, e timely.Epoch[int]) error {
		_, err := fmt.Fprintln(w, e.Records)
		return err
	})
}

func commit(t *testing.T, to timely.Destination[int], from, next uint64) error {
	var epochs []timely.Epoch[int]
	for e := from; e < next; e++ {
		epochs = append(epochs, timely.Epoch[int]{Number: e, Records: []int{int(e)}})
	}
	return to.Commit(t.Context(), epochs, next)
}

// Attempts are abandoned at random, some with bytes written past their position, some
// after finishing, and each tries to go on once it has been replaced.
func TestFileSinkSurvivesAndFences(t *testing.T) {
	const epochs = 12
	var undisturbed string
	for seed := range uint64(6) {
		path, random := filepath.Join(t.TempDir(), "out.gz"), rand.New(rand.NewPCG(seed, 0))
		var earlier timely.Destination[int]
		for number, position := uint64(1), uint64(0); position < epochs; number++ {
			to := numbersFile(path)
			at, err := to.Open(t.Context(), timely.Attempt{Job: "job", Number: number})
			if err != nil || at != position {
				t.Fatalf("opened at %d, %v; want %d", at, err, position)
			}
			if earlier != nil {
				expectError(t, commit(t, earlier, position, epochs), "taken over")
				expectError(t, earlier.Close(true), "taken over")
			}
			next := min(position+1+random.Uint64N(4), epochs)
			if seed == 0 {
				next = epochs
			}
			must(t, commit(t, to, position, next))
			if position, earlier = next, to; position == epochs || random.IntN(3) == 0 {
				must(t, to.Close(true))
				earlier = nil
			} else {
				appendTo(t, path+".partial", strings.Repeat("torn", 100))
			}
		}
		if seed == 0 {
			undisturbed = contents(t, path)
		}
		expect(t, []string{contents(t, path)}, nil, undisturbed)
	}
	r, err := gzip.NewReader(strings.NewReader(undisturbed))
	must(t, err)
	text, err := io.ReadAll(r)
	expect(t, []string{string(bytes.Join(bytes.Fields(text), nil))}, err, "head[0][1][2][3][4][5][6][7][8][9][10][11]")
}

func TestFileSinkRefusals(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	open := func(job string, number uint64) (timely.Destination[int], uint64, error) {
		to := numbersFile(path)
		at, err := to.Open(t.Context(), timely.Attempt{Job: job, Number: number})
		t.Cleanup(func() { must(t, to.Close(false)) })
		return to, at, err
	}
	first, _, err := open("a", 5)
	must(t, err)
	must(t, commit(t, first, 0, 2))
	_, _, err = open("a", 5)
	expectError(t, err, "two sinks")
	_, _, err = open("a", 4)
	expectError(t, err, "taken over")
	must(t, os.Truncate(path+".partial", 3))
	_, _, err = open("a", 6)
	expectError(t, err, "gone or has changed")

	other, at, err := open("b", 1)
	if must(t, err); at != 0 {
		t.Fatalf("another job starts at %d", at)
	}
	expectError(t, commit(t, first, 2, 3), "taken over")
	must(t, other.Close(true))
	expect(t, []string{contents(t, path)}, nil, "head\n")

	must(t, os.WriteFile(path, []byte("HEAD\n"), 0o600))
	_, _, err = open("b", 2)
	expectError(t, err, "gone or has changed")
	must(t, os.WriteFile(path+".partial", []byte("another run's rows\n"), 0o600))
	_, _, err = open("b", 3)
	expectError(t, err, "gone or has changed")
	_, err = numbersFile("-").Open(t.Context(), timely.Attempt{Job: "a"})
	expectError(t, err, "must go to a regular file")
}

func TestAnEmptyOnlyCellReadsBack(t *testing.T) {
	type name struct{ Name string }
	path := filepath.Join(t.TempDir(), "out")
	written(t, path, 1, []name{{"a"}, {""}, {"b"}}, connect.WriteCSV[name], connect.WriteOptions{})
	appendTo(t, path, "\n")
	got, err := gather(t, 1, func(g *timely.Graph) timely.Stream[name] {
		return connect.ReadCSV[name](g, path, connect.ReadOptions{})
	})
	expect(t, got, err, "{}", "{a}", "{b}")
}

func TestAnOpenFileIsAddedTo(t *testing.T) {
	path := save(t, "log", "first\n")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	descriptor := fmt.Sprint("/dev/fd/", log.Fd())
	if _, err := os.Stat(descriptor); err != nil {
		t.Skip(err)
	}
	g := timely.NewGraph()
	connect.WriteLines(connect.ReadLines(g, save(t, "in", "second\n"), connect.ReadOptions{}), descriptor)
	must(t, timely.Run(deadline(t), g, timely.Config{Workers: 1}))
	expect(t, []string{contents(t, path)}, nil, "first\nsecond\n")
}
