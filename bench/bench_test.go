package main

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/internal/porttest"
)

// The test binary also stands in for the processes of a run, and for a peer.
func TestMain(m *testing.M) {
	serveTrial()
	if len(os.Args) > 1 && os.Args[1] == "peer" {
		fmt.Fprintln(os.Stderr, "peer got", strings.Join(os.Args[2:], " "))
		fmt.Println("starting\n" + `{"case":"theirs","metrics":{"us_per_round":1e6,"records_per_s":0.001}}`)
		return
	}
	// The race detector otherwise sleeps for a second as each process ends.
	os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
	os.Exit(m.Run())
}

func runSmall(t *testing.T, args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	err = run(t.Context(), append([]string{"--small", "--warm-up=0", "--repeats=1", "--timeout=30s", "--charts="}, args...), &out, &errOut)
	return out.String(), errOut.String(), err
}

func runJSON(t *testing.T, args ...string) (results []result, stderr string) {
	t.Helper()
	stdout, stderr, err := runSmall(t, append(args, "--json")...)
	if err != nil {
		t.Fatalf("%v\n%s", err, stderr)
	}
	for line := range strings.Lines(stdout) {
		var r result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		results = append(results, r)
	}
	return results, stderr
}

func TestEveryCaseGivesTheRightAnswer(t *testing.T) {
	for _, layout := range []string{"--workers=1", "--workers=3", "--workers=1 --processes=2 --rmat"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			results, _ := runJSON(t, strings.Fields(layout)...)
			if len(results) != len(registered) {
				t.Fatalf("%d results for %d cases", len(results), len(registered))
			}
			for i, r := range results {
				if delete(r.Metrics, "peak_mib"); r.Case != registered[i].Name || len(r.Metrics) == 0 {
					t.Errorf("%s gave %+v", registered[i].Name, r)
				}
			}
		})
	}
}

func TestWrongOrUncheckedAnswersFail(t *testing.T) {
	all := registered
	defer func() { registered = all }()
	for want, oracle := range map[string]func() Answer{
		"wrong answer":   func() Answer { return Answer{"rows": 2} },
		"does not check": nil,
	} {
		registered = []Case{{Name: "bad", Run: func(_ context.Context, t *Trial) error {
			*t.Tally("rows") = 1
			t.Expect(oracle)
			return nil
		}}}
		_, err := runTrial(t.Context(), request{Case: "bad", Timeout: time.Minute}, timely.Config{Workers: 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPeerRatiosAndCharts(t *testing.T) {
	dir := t.TempDir()
	results, stderr := runJSON(t, "barrier", "exchange", "--workers=2", "--repeats=2", "--set", "rounds=7",
		"--peer", os.Args[0]+" peer", "--peer-case", "barrier=fence", "--charts", dir)
	if want := "peer got fence --workers 2 --processes 1 --set rounds=7\n"; strings.Count(stderr, want) != 2 {
		t.Errorf("want %q twice in:\n%s", want, stderr)
	}
	if got := results[0].Answer["notified"]; got != 14 {
		t.Errorf("7 rounds on 2 workers gave %d notifications", got)
	}
	for i, want := range []float64{1e6 / results[0].Metrics["us_per_round"], results[1].Metrics["records_per_s"] / 0.001} {
		metric := []string{"us_per_round", "records_per_s"}[i]
		if got := results[i].Ratios[metric]; got != rounded(want) {
			t.Errorf("the ratio of %s is %v, want %v", metric, got, want)
		}
		var svg struct {
			Dots []struct{} `xml:"g>circle"`
		}
		text, _ := os.ReadFile(filepath.Join(dir, metric+".svg"))
		if err := xml.Unmarshal(text, &svg); err != nil || len(svg.Dots) != 2 {
			t.Errorf("the chart of %s has %d dots: %v", metric, len(svg.Dots), err)
		}
	}
}

func TestCasesWithOnePeerShareItsRuns(t *testing.T) {
	results, stderr := runJSON(t, "collection-bfs", "barrier", "graph-bfs", "*-bfs", "--repeats=2", "--peer", os.Args[0]+" peer")
	if got := strings.Count(stderr, "peer got bfs "); got != 2 {
		t.Errorf("the peer's bfs ran %d times for 2 repeats:\n%s", got, stderr)
	}
	if len(results) != 3 || slices.ContainsFunc(results, func(r result) bool { return r.Peer == nil }) {
		t.Errorf("want 3 results, each with a peer: %+v", results)
	}
}

func TestHosts(t *testing.T) {
	hosts := porttest.Addresses(t, 2)
	var tables [2]string
	var group errgroup.Group
	for process := range hosts {
		group.Go(func() error {
			stdout, stderr, err := runSmall(t, "--hosts", strings.Join(hosts, ","), fmt.Sprint("--process=", process), "--repeats=2", "pingpong")
			tables[process] = stdout + stderr
			return err
		})
	}
	if err := group.Wait(); err != nil || !strings.Contains(tables[0], "processes: 2") || !strings.Contains(tables[0], "us_per_round") || tables[1] != "" {
		t.Errorf("%v; the processes printed %q", err, tables)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"barier":                        `no case is called "barier"`,
		"--set rounds=0":                "above 0",
		"--set rouds=3 barrier":         "--set rouds had no effect",
		"--repeats 0":                   "--repeats",
		"--cpuprofile p":                "one case",
		"--peer ./no-such-peer barrier": "barrier: the peer",
	} {
		if _, _, err := runSmall(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestSummary(t *testing.T) {
	var samples []sample
	for _, x := range []float64{9, 1, 4, 2} {
		samples = append(samples, sample{Metrics: map[string]float64{"seconds": x}})
	}
	if r := summarize(samples); r.Metrics["seconds"] != 3 || r.Range["seconds"] != [2]float64{1, 9} || r.spread("seconds") != "267%" {
		t.Errorf("got %+v", r)
	}
}

func TestUniformEdgesFollowTheirDefinition(t *testing.T) {
	// SplitMix64 with seed 1 starts 910a2dec89025cc1, beeb8da1658eec67.
	for i, want := range [][2]uint32{{0x8902, 0x910a}, {0x658e, 0xbeeb}} {
		if from, to := uniformEdge(i, 1<<16); [2]uint32{from, to} != want {
			t.Errorf("edge %d is %x to %x, want %x", i, from, to, want)
		}
	}
}

func TestRMATFollowsItsDefinition(t *testing.T) {
	g := randomGraph{scale: 7}
	for i := range 1000 {
		var from, to uint32
		for level := range g.scale {
			quadrant, _ := slices.BinarySearch([]uint64{56, 75, 94}, draw(i*g.scale+level)>>32*100>>32)
			from, to = 2*from+uint32(quadrant/2), 2*to+uint32(quadrant%2)
		}
		if a, b := g.Edge(i); a != from || b != to {
			t.Fatalf("edge %d is %d to %d, want %d to %d", i, a, b, from, to)
		}
	}
}
