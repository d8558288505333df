package graphio

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/texttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A plan says how to read a file.
type plan struct {
	Options
	weighted       bool
	parts, readers int
	narrowest      IDKind
}

// load returns the sorted rows "from>to[:weight]", "vertex" and "undirected".
func load(t testing.TB, path string, p plan) (rows []string, err error) {
	f, err := Open(t.Context(), path, p.Options)
	if err != nil {
		return nil, err
	}
	defer func() { texttest.Must(0, f.Close()) }()
	err = ErrWiderID
	for kind := max(f.IDKind(), p.narrowest); errors.Is(err, ErrWiderID); kind++ {
		rows, err = []func(testing.TB, *File, plan) ([]string, error){loadAs[uint32], loadAs[uint64], loadAs[Name]}[kind](t, f, p)
	}
	if f.Undirected() {
		rows = append(rows, "undirected")
	}
	slices.Sort(rows)
	return rows, err
}

func loadAs[N ID](t testing.TB, f *File, p plan) (rows []string, fault error) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	var scans []*scan[N]
	for part := range max(p.parts, 1) {
		scan := newScan[N](t.Context(), f, part, p.parts)
		scans = append(scans, scan)
		for range max(p.readers, 1) {
			wg.Go(func() {
				got, err := rowsOf(scan.reader(), p.weighted)
				mu.Lock()
				defer mu.Unlock()
				if rows = append(rows, got...); !errors.Is(err, io.EOF) && !errors.Is(fault, ErrWiderID) {
					fault = err
				}
			})
		}
	}
	wg.Wait()
	for _, scan := range scans {
		scan.Close()
	}
	return rows, fault
}

func rowsOf[N ID](r *reader[N], weighted bool) (rows []string, err error) {
	edges, weights, vertices := make([]Edge[N], 7), make([]WeightedEdge[N], 300), make([]N, 3)
	text := func(id N) string { return string(AppendID(nil, id)) }
	for n := 0; err == nil; {
		if weighted {
			n, err = r.readWeighted(weights)
			for _, e := range weights[:n] {
				rows = append(rows, fmt.Sprint(text(e.From), ">", text(e.To), ":", e.Weight))
			}
			continue
		}
		n, err = r.read(edges)
		for _, e := range edges[:n] {
			rows = append(rows, text(e.From)+">"+text(e.To))
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	for n, err := 0, error(nil); ; {
		if n, err = r.readVertices(vertices); err != nil {
			return rows, err
		}
		for _, v := range vertices[:n] {
			rows = append(rows, text(v))
		}
	}
}

const banner = "%%MatrixMarket matrix coordinate "

// Each case wants its rows joined by "|", or an error that starts as given.
var formats = []struct {
	name, text, want string
	opts             Options
	vertices         string
}{
	{name: "empty"},
	{name: "only comments", text: "# a\n\n% b"},
	{name: "only a header", text: "source,target\n"},
	{name: "blanks", text: "# c\n 1  2\n\n3\t4 \t0.5 # note\n% c\n5 6 # it's \"x\n", want: "1>2:1|3>4:0.5|5>6:1"},
	{name: "commas", text: "1, 2\n,,\n3,4,5\n5,6 # note\n", want: "1>2:1|3>4:5|5>6:1"},
	{name: "ids", text: "007 7\n-1 1.0\n0 18446744073709551615\n18446744073709551616 00\n", want: "-1>1.0:1|007>7:1|0>18446744073709551615:1|18446744073709551616>00:1"},
	{name: "names with tabs", text: "New York\tSmith, J\nFlat #2\t5%\n", want: "Flat #2>5%:1|New York>Smith, J:1"},
	{name: "tabs then spaces", text: strings.Repeat("1\t2\n", 6) + "3 4\n", want: strings.Repeat("1>2:1|", 6) + "3>4:1"},
	{name: "quotes", text: "\"a,\"\"b\"\"\",c\\d\n\"#x\", \"7\",\"2,5\"\n5\" disk,e\n", want: `#x>7:2.5|5" disk>e:1|a,"b">c\\d:1`},
	{name: "quoted blanks", text: "\"New York\" b 2\nb \"c d\"\n", want: "New York>b:2|b>c d:1"},
	{name: "quoted line end", text: "from,to,weight,note\n1,2,3,\"x\n8,9\n\"\n4,5,6,\n", want: "1>2:3|4>5:6"},
	{name: "header order", text: "Weight,TARGET,Source\n3,a,b\n", want: "b>a:3"},
	{name: "header affixes", text: "ToNodeId\tFromNodeId\n1\t2\n", want: "2>1:1"},
	{name: "header with blanks", text: "From Node To Node\n1 2\n", want: "1>2:1"},
	{name: "words above integers", text: "left right\n1 2\n", want: "1>2:1"},
	{name: "words above words", text: "left right\n1 2\n3 x\n", want: "1>2:1|3>x:1|left>right:1"},
	{name: "numbered header", text: "node1,node2\na,b\n", want: "a>b:1"},
	{name: "numbered names", text: "node1 node2\nnode3 node4\n", want: "node1>node2:1|node3>node4:1"},
	{name: "usual names as vertices", text: "a source\nsource target\n", want: "a>source:1|source>target:1"},
	{name: "weight first", text: "weight,u,v\n5,1,2\n", want: "1>2:5"},
	{name: "no target", text: "source,weight\na,2\n", want: "g:2: short row"},
	{name: "title", text: "My graph, 2024\n\nsource;target;weight\na b;c;1,5\n;;\nc;d;1,250\n", want: "a b>c:1.5|c>d:1.25"},
	{name: "title of a sheet", text: "Links,,\n,,\na,b,c\n1,2,3\n", want: "1>2:3"},
	{name: "title sentence", text: "Links from page to page\nsrc dst\n1 2\n", want: "1>2:1"},
	{name: "sep line", text: "sep=;\na,b;c\n", want: "a,b>c:1"},
	{name: "concatenated", text: "source,target\n1,2\n\ufeffsource,target\n3,4\n", want: "1>2:1|3>4:1"},
	{name: "blanks and decimal commas", text: "1 2 0,5\n2 3 1,125\n", want: "1>2:0.5|2>3:1.125"},
	{name: "networkx", text: "a b {'c': 'x, y', 'weight': 3}\nb c {}\nc d {'weight': np.float64(0.5)}\n", want: "a>b:3|b>c:1|c>d:0.5"},
	{name: "networkx commas", text: "1,2,{'c': 1, 'weight': 3}\n", want: "1>2:3"},
	{name: "pandas", text: ",source,target,cost\n0,1.0,2.0,4\n", want: "1.0>2.0:4"},
	{name: "pandas unnamed", text: ",0,1\n0,5,6\n1,6,7\n", want: "5>6:1|6>7:1"},
	{name: "pandas names", text: ",a,b\n0,x,y\n", want: "x>y:1"},
	{name: "r", text: "\"from\" \"to\"\n\"1\" 5 6\n\"2\" 6 7\n", want: "5>6:1|6>7:1"},
	{name: "gephi", text: "Source,Target,Type,Id,Label,Weight\n1,2,Undirected,0,,2.0\n", want: "1>2:2|undirected"},
	{name: "gephi mixed", text: "Source,Target,Type\n1,2,Undirected\n3,4,Directed\n", want: "1>2:1|2>1:1|3>4:1"},
	{name: "konect bipartite", text: "% bip unweighted\n1 1\n", want: "g:1: a bipartite KONECT file"},
	{name: "konect", text: "% sym positive\n% 1 2 2\n1 2\t3 1100\n", want: "1>2:3|undirected"},
	{name: "matrix market", text: banner + "real symmetric\n%\n3 3 1\n2 1 1e1\n", want: "1|2|2>1:10|3|undirected"},
	{name: "dimacs", text: "c it's \"x\np sp 3 2\nc y\na 1 2 5\na 2 1 6\n", want: "1|1>2:5|2|2>1:6|3"},
	{name: "dimacs edges", text: "p edge 2 1\ne 1 2\n", want: "1|1>2:1|2|undirected"},
	{name: "not dimacs", text: "c a\np q\na b\n", want: "a>b:1|c>a:1|p>q:1"},
	{name: "--header", text: "x y\na b\n", opts: Options{Header: WithHeader}, want: "a>b:1"},
	{name: "--no-header", text: "from to\n1 2\n", opts: Options{Header: NoHeader}, want: "1>2:1|from>to:1"},
	{name: "--delimiter", text: "a,b c,d\n", opts: Options{Delimiter: ' '}, want: "a,b>c,d:1"},
	{name: "vertices", text: "1 2\n", vertices: "# c\n9\n5000000000\n", want: "1>2:1|5000000000|9"},
	{name: "vertices of gephi", text: "1 2\n", vertices: "Label,Id\nx y,9\n", want: "1>2:1|9"},
	{name: "vertices named", text: "a,b\n", vertices: "name\nNew York\n", want: "New York|a>b:1"},

	{name: "short row", text: "1 2\n\n3\n4\n", want: "g:3: short row"},
	{name: "empty id", text: "1,2\n,3\n", want: "g:2: a vertex id is empty"},
	{name: "long row", text: "source,target,weight\n1,2,0,5\n", want: "g:2: the row has 4 fields"},
	{name: "negative", text: "1 2 1\n1 2 -1\n1 2 x\n", want: `g:2: the weight "-1" is negative`},
	{name: "nan", text: "1 2 NaN\n", want: `g:1: the weight "NaN" is not`},
	{name: "thousands", text: "1\t2\t1,234\n", want: `g:1: the weight "1,234" is ambiguous`},
	{name: "both marks", text: "1;2;0,5\n1;2;1.234\n", want: `g:2: the weight "1.234" is ambiguous`},
	{name: "open quote", text: "1,2\n3,\"4\n5,6\n", want: "g:2: a quote is never closed"},
	{name: "after quote", text: "1,2\n3,\"4\"x\n", want: "g:2: text follows"},
	{name: "header among edges", text: "a b\nfrom to\nc d\n", want: "g:2: this row looks like a header"},
	{name: "binary", text: "1\x00 \x002\x00", want: "g:1: a NUL byte"},
	{name: "gml", text: "graph [\n node [\n", want: "g:1: a file that starts with"},
	{name: "too few", text: banner + "pattern general\n3 3 2\n1 2\n", want: "g:2: 2 edges are declared, but the file has 1"},
	{name: "too many", text: "p sp 2 1\na 1 2 1\na 2 1 1\n", want: "g:1: 1 edges are declared, but the file has 2"},
	{name: "out of range", text: "p sp 2 1\na 0 2 1\n", want: `g:2: vertex "0" is not among`},
	{name: "no value", text: banner + "real general\n3 3 1\n1 2\n", want: "g:3: short row"},
	{name: "dense", text: "%%MatrixMarket matrix array real general\n", want: "g:1: a Matrix Market graph needs"},
	{name: "absurd vertices", text: "p sp 4000000000 0\n", want: "g:1: 4000000000 vertices are declared"},
	{name: "absurd edges", text: "p sp 4 9000000000000\n", want: "g:1: 9000000000000 edges are declared"},
}

func TestFormats(t *testing.T) {
	for _, c := range formats {
		t.Run(c.name, func(t *testing.T) {
			if c.opts.Name = "g"; c.vertices != "" {
				c.opts.Vertices = texttest.Save(t, "v", c.vertices)
			}
			for _, text := range []string{c.text, strings.TrimSuffix(c.text, "\n"), strings.ReplaceAll(c.text, "\n", "\r"),
				"\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n"), texttest.Gzip(c.text[:len(c.text)/2]) + texttest.Gzip(c.text[len(c.text)/2:])} {
				path := texttest.Save(t, "g", text)
				for _, p := range []plan{{}, {Options: Options{splitSize: 3}, parts: 2, readers: 2}, {Options: Options{splitSize: 5}, readers: 3, narrowest: NameIDs}} {
					c.opts.splitSize = p.splitSize
					p.Options, p.weighted = c.opts, true
					rows, err := load(t, path, p)
					if err != nil && (c.want == "" || !strings.HasPrefix(err.Error(), c.want)) || err == nil && strings.Join(rows, "|") != c.want {
						t.Fatalf("%q by %+v:\n got %q, %v\nwant %s", text, p, rows, err, c.want)
					}
				}
			}
		})
	}
}

func TestWeightsAreReadOnlyWhenAsked(t *testing.T) {
	if rows := texttest.Must(load(t, texttest.Save(t, "g", "1 2 -5\n3 4 friend\n"), plan{})); !slices.Equal(rows, []string{"1>2", "3>4"}) {
		t.Errorf("got %q", rows)
	}
}

func TestRowsPastTheHead(t *testing.T) {
	head := strings.Repeat("1,2\n", headRows+1)
	for last, want := range map[string]string{"4294967296,2": "4294967296>2", "3,007": "3>007", "\"a\nb\",2": `a\nb>2`} {
		path := texttest.Save(t, "g", head+last)
		f := texttest.Must(Open(t.Context(), path, Options{splitSize: 1}))
		if _, err := loadAs[uint32](t, f, plan{}); f.IDKind() != Uint32IDs || !errors.Is(err, ErrWiderID) {
			t.Errorf("%q: kind %v, %v", last, f.IDKind(), err)
		}
		texttest.Must(0, f.Close())
		if rows := texttest.Must(load(t, path, plan{Options: Options{splitSize: 1}, readers: 2})); len(rows) != headRows+2 || rows[headRows+1] != want {
			t.Errorf("%q: %d rows, the last %q", last, len(rows), rows[len(rows)-1])
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range formats {
		f.Add(c.text, uint8(2), true)
	}
	f.Fuzz(checkAgreement)
}

func TestDamagedFiles(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	damage := []string{" ", "\t", ",", ";", "\n", "\r", `"`, "#", "%", "{}", "0", "7", "99999999", ".", "x", "\ufeff", "1 2\n", "3,4,5\n", "1\t2\t"}
	for range 500 {
		text := formats[rng.IntN(len(formats))].text
		for range 1 + rng.IntN(4) {
			at := rng.IntN(len(text) + 1)
			text = text[:at] + damage[rng.IntN(len(damage))] + text[min(at+rng.IntN(2), len(text)):]
		}
		t.Run("", func(t *testing.T) { checkAgreement(t, text, uint8(1+rng.IntN(9)), rng.IntN(2) == 0) })
	}
}

// checkAgreement holds the fast paths, in small splits and in parallel, against
// the general parser reading names in one piece.
func checkAgreement(t *testing.T, text string, size uint8, weighted bool) {
	path := texttest.Save(t, "g", text)
	if file, err := Open(t.Context(), path, Options{}); err == nil {
		texttest.Must(0, file.Close())
		if d := file.edges.declared; d != nil && d.vertices() > 1000 {
			t.Skip("too many vertices to list")
		}
	}
	want, wantErr := load(t, path, plan{Options: Options{general: true}, weighted: weighted, narrowest: NameIDs})
	for _, narrowest := range []IDKind{Uint32IDs, NameIDs} {
		got, err := load(t, path, plan{Options: Options{splitSize: int(size)}, weighted: weighted, narrowest: narrowest, parts: 2, readers: 2})
		if strings.HasPrefix(text, "\x1f\x8b") && err != nil && wantErr != nil {
			return // the split size decides whether a bad row or a broken archive is met first
		}
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || err == nil && !slices.Equal(got, want) {
			t.Fatalf("%q:\n got %q, %v\nwant %q, %v", text, got, err, want, wantErr)
		}
	}
}
