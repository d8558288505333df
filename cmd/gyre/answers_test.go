package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// tsvRecords reads a table with a header.
func tsvRecords(t *testing.T, path string) (records []map[string]string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(contentsOf(t, path)), "\n")
	for _, line := range lines[1:] {
		record := map[string]string{}
		for i, field := range strings.Split(line, "\t") {
			record[strings.Fields(lines[0])[i]] = field
		}
		records = append(records, record)
	}
	return records
}

func vertexValues(t *testing.T, rows string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for row := range strings.Lines(rows) {
		fields := strings.Fields(row)
		value, err := strconv.ParseFloat(fields[1], 64)
		if _, twice := values[fields[0]]; err != nil || twice {
			t.Fatalf("bad row %q", row)
		}
		values[fields[0]] = value
	}
	return values
}

type figures struct {
	rows, distinct, commonest, atMax int
	sum, max                         float64
}

func figuresOf(values map[string]float64) figures {
	f, counts := figures{rows: len(values)}, map[float64]int{}
	for _, value := range values {
		counts[value]++
		f.sum, f.max = f.sum+value, max(f.max, value)
	}
	f.distinct, f.commonest, f.atMax = len(counts), slices.Max(slices.Collect(maps.Values(counts))), counts[f.max]
	return f
}

func TestPublishedFigures(t *testing.T) {
	for _, want := range tsvRecords(t, dataFile(t, "graphs/answers.tsv")) {
		t.Run(want["file"], func(t *testing.T) {
			t.Parallel()
			of := func(args ...string) figures {
				return figuresOf(vertexValues(t, everyShape(t, "", append(args, dataFile(t, "graphs/"+want["file"]))...)))
			}
			wcc, scc, cores, bfs := of("wcc"), of("scc"), of("kcore"), of("bfs", "--source", want["bfs_source"])
			for column, got := range map[string]any{
				"nodes": wcc.rows, "wcc_count": wcc.distinct, "wcc_largest": wcc.commonest,
				"scc_count": scc.distinct, "scc_largest": scc.commonest, "max_core": cores.max, "max_core_size": cores.atMax,
				"triangles": of("triangles").sum / 3, "avg_lcc": fmt.Sprintf("%.4f", of("lcc", "--undirected").sum/float64(wcc.rows)),
				"bfs_reached": bfs.rows, "bfs_max_depth": bfs.max, "bfs_depth_sum": bfs.sum,
			} {
				if fmt.Sprint(got) != want[column] {
					t.Errorf("%s is %v, want %s", column, got, want[column])
				}
			}
			if ranks := of("pagerank"); math.Abs(ranks.sum-1) > 1e-9 || of("cdlp").rows != wcc.rows {
				t.Errorf("ranks sum to %v, or cdlp misses vertices", ranks.sum)
			}
		})
	}
}

func TestRoadDistances(t *testing.T) {
	distances := vertexValues(t, everyShape(t, "", "sssp", "--source=1", dataFile(t, "graphs/rome99.gr")))
	if sum := figuresOf(distances).sum; distances["3353"] != 30305 || sum != 116006476 {
		t.Errorf("%v to 3353, and %v in all", distances["3353"], sum)
	}
}

func TestGraphalytics(t *testing.T) {
	cases := tsvRecords(t, dataFile(t, "graphalytics/params.tsv"))
	if len(cases) != 24 {
		t.Fatalf("%d cases", len(cases))
	}
	for _, c := range cases {
		t.Run(c["graph"]+"/"+c["algorithm"], func(t *testing.T) {
			t.Parallel()
			folder := dataFile(t, "graphalytics/"+c["graph"]) + "/"
			args := []string{
				strings.Replace(c["algorithm"], "pr", "pagerank", 1), folder + "graph.e", "--vertices", folder + "graph.v",
				fmt.Sprint("--undirected=", c["directed"] == "false"),
			}
			for _, flag := range []string{"source", "damping", "iterations"} {
				if c[flag] != "-" {
					args = append(args, "--"+flag, c[flag])
				}
			}
			got, want := vertexValues(t, everyShape(t, "", args...)), vertexValues(t, contentsOf(t, folder+c["algorithm"]+".expected"))
			maps.DeleteFunc(want, func(_ string, value float64) bool { return value >= math.MaxInt64 }) // unreachable
			if c["rule"] == "equivalence" {
				least := map[float64]float64{}
				for vertex, label := range want {
					if id, _ := strconv.ParseFloat(vertex, 64); least[label] == 0 || id < least[label] {
						least[label] = id
					}
				}
				for vertex, label := range want {
					want[vertex] = least[label]
				}
			}
			near := func(a, b float64) bool { return a == b || c["rule"] == "epsilon" && math.Abs(a-b) <= 1e-4*b }
			if !maps.EqualFunc(got, want, near) {
				t.Errorf("got %v\nwant %v", got, want)
			}
		})
	}
}

func TestWordsOfANovel(t *testing.T) {
	counts := vertexValues(t, everyShape(t, "", "wordcount", dataFile(t, "text/pride-and-prejudice.txt")))
	if counts["the"] != 4507 || counts["elizabeth"] != 635 || counts["darcy"] != 418 {
		t.Errorf("the %v, elizabeth %v, darcy %v", counts["the"], counts["elizabeth"], counts["darcy"])
	}
}
