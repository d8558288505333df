package dashboard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/dashboard"
	"github.com/gyre/gyre/worker"
)

type sourceFunc func() timely.Stats

func (f sourceFunc) Stats() timely.Stats { return f() }

func request(h http.Handler, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

// loadedStats is ten seconds on two workers, the second of which gets nine keys in ten.
func loadedStats(busy time.Duration) timely.Stats {
	now := time.Now()
	keyed := []worker.Work{{RecordsIn: 1000, Busy: busy / 9}, {RecordsIn: 9000, Busy: busy}}
	return timely.Stats{
		Started: now.Add(-10 * time.Second), Taken: now, Oldest: 4, Stall: "something",
		Stages: []worker.StageStats{
			{ID: "in", Loop: -1, Work: worker.Work{RecordsOut: 10_000}, Vertices: make([]worker.Work, 2)},
			{ID: "join", Loop: -1, Work: worker.Work{RecordsIn: 10_000}, Vertices: keyed},
			{ID: "after", Loop: -1, Work: worker.Work{RecordsIn: 10_000}, Vertices: []worker.Work{{RecordsIn: 1000}, {RecordsIn: 9000}}},
		},
		Connectors: []worker.ConnectorStats{{To: 1, Partition: "by key", Records: 10_000}, {From: 1, To: 2, Partition: "pipeline", Records: 10_000}},
		Workers:    []worker.Activity{{Busy: busy / 9, Stuck: -1}, {Busy: busy, Stuck: -1}},
		Processes:  make([]worker.ProcessStats, 1),
	}
}

func TestVerdicts(t *testing.T) {
	const skew = "join gets 90% of its records on worker 1, one of 2."
	quiet := func(stuck int) timely.Stats {
		s := loadedStats(0)
		s.Connectors, s.Epochs.Waiting, s.Workers[0].Stuck = nil, time.Minute, stuck
		return s
	}
	silent := quiet(-1)
	silent.Processes[0].Stale = true
	for _, c := range []struct {
		stats timely.Stats
		want  []string
	}{
		{loadedStats(9 * time.Second), []string{"running", "Epoch 4 is the oldest open: something.", "join takes 90% of worker 1, which is 90% busy.", skew}},
		{loadedStats(time.Second), []string{"running", "Epoch 4 is the oldest open: something.", skew}},
		{quiet(1), []string{"stuck", "Epoch 4 has been the oldest open for 1m0s: something."}},
		{silent, []string{"waiting", "Epoch 4 has been the oldest open for 1m0s: something.", "Process 0 did not answer, so its figures are old."}},
		{timely.Stats{Ended: true, Stall: "it is over"}, []string{"ended", "It is over."}},
	} {
		var view struct {
			State, Sentence string
			Notes           []struct{ Text string }
		}
		h := dashboard.Handler(sourceFunc(func() timely.Stats { return c.stats }), dashboard.Options{})
		if err := json.Unmarshal(request(h, http.MethodGet, "/view.json?stage=99").Body.Bytes(), &view); err != nil {
			t.Fatal(err)
		}
		got := []string{view.State, view.Sentence}
		for _, note := range view.Notes {
			got = append(got, note.Text)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestHandlerIsReadOnlyAndSparing(t *testing.T) {
	var gathered atomic.Int32
	h := dashboard.Handler(sourceFunc(func() timely.Stats { gathered.Add(1); return loadedStats(0) }), dashboard.Options{})
	for _, c := range []struct {
		method, path string
		status       int
	}{
		{"GET", "/", 200}, {"GET", "/any/prefix/", 200}, {"GET", "/any/prefix/page.js", 200}, {"GET", "/assets", 404},
		{"GET", "/../dashboard.go", 404}, {"POST", "/view.json", 405},
	} {
		response := request(h, c.method, c.path)
		if policy := response.Header().Get("Content-Security-Policy"); response.Code != c.status || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s %s: %d with policy %q", c.method, c.path, response.Code, policy)
		}
	}
	if gathered.Load() != 0 {
		t.Error("statistics were gathered for assets")
	}
	began := time.Now()
	for range 100 {
		request(h, http.MethodGet, "/view.json")
	}
	if n := gathered.Load(); n < 1 || time.Duration(n-1) > time.Since(began)/(400*time.Millisecond) {
		t.Errorf("statistics were gathered %d times in %v", n, time.Since(began))
	}
}

func TestLoopbackServerRefusesForeignHosts(t *testing.T) {
	server := must(dashboard.Serve("0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))(t)
	defer server.Close()
	if !strings.HasPrefix(server.URL(), "http://127.0.0.1:") {
		t.Fatalf("an address with no host gave %s", server.URL())
	}
	for host, want := range map[string]int{
		"127.0.0.1:1": 200, "localhost": 200, "LocalHost:9000": 200, "[::1]:80": 200,
		"rebound.example": 403, "localhost.example:80": 403, "127.0.0.1.example": 403, "192.0.2.1": 403, ":80": 403,
	} {
		// Only the header changes: the request goes to the test's own server.
		r := must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL(), nil))(t)
		r.Host, r.Close = host, true
		response := must(http.DefaultClient.Do(r))(t)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("host %q: status %d, want %d", host, response.StatusCode, want)
		}
	}
	for _, address := range []string{"", "localhost", "http://localhost:80", "localhost:"} {
		if _, err := dashboard.Serve(address, nil); err == nil || !strings.Contains(err.Error(), "HOST:PORT") {
			t.Errorf("address %q: %v", address, err)
		}
	}
}

const awkward = `a" [x]; \N &lt; <b>` + "`*`\n-->é"

func awkwardStats(t *testing.T) timely.Stats {
	return start(t, 1, func(in walks) walks {
		return loop.Iterate(in, awkward, func(_ *loop.Context, in walks) (again, out walks) {
			return fork(plain(in, awkward, func(*walk) bool { return true }), func(walk) bool { return false })
		})
	})[0].Stats()
}

func TestMermaidEscapesNames(t *testing.T) {
	const want = `["a#34; #91;x#93;#59; #92;N #38;lt#59; #60;b#62;#96;#42;#96;#92;n#45;#45;#62;é"]`
	if text := dashboard.Mermaid(awkwardStats(t)); strings.Count(text, want) != 2 {
		t.Error(text)
	}
}

func TestGraphvizShowsNamesAsTheyAre(t *testing.T) {
	path, err := exec.LookPath("dot")
	if err != nil {
		t.Skip("needs Graphviz")
	}
	dot := exec.CommandContext(t.Context(), path, "-Tsvg")
	dot.Stdin = strings.NewReader(dashboard.DOT(awkwardStats(t)))
	var drawing struct {
		Texts []string `xml:"g>g>text"`
	}
	if err := xml.NewDecoder(bytes.NewReader(must(dot.Output())(t))).Decode(&drawing); err != nil {
		t.Fatal(err)
	}
	shown := slices.DeleteFunc(slices.Clone(drawing.Texts), func(text string) bool { return text != strings.ReplaceAll(awkward, "\n", `\n`) })
	if len(shown) != 2 {
		t.Errorf("the drawing has %q", drawing.Texts)
	}
}

func halving() *timely.Computation {
	g := timely.NewGraph()
	_, numbers := timely.NewInput[int](g, "numbers")
	loop.Iterate(numbers, "halve", func(_ *loop.Context, n timely.Stream[int]) (again, out timely.Stream[int]) {
		return timely.Map(timely.Filter(n, func(n int) bool { return n > 1 }), func(n int) int { return n / 2 }), n
	})
	run, err := timely.Start(context.Background(), g, timely.Config{})
	if err != nil {
		panic(err)
	}
	return run
}

func ExampleHandler() {
	run := halving()
	defer run.Close()

	server, err := dashboard.Serve(":0", dashboard.Handler(run, dashboard.Options{Title: "halving"}))
	if err != nil {
		panic(err)
	}
	defer server.Close()
	fmt.Println(strings.HasPrefix(server.URL(), "http://127.0.0.1:"))
	// Output: true
}

func ExampleMermaid() {
	run := halving()
	defer run.Close()
	fmt.Print(dashboard.Mermaid(run.Stats()))
	// Output:
	// flowchart TD
	//   s0["numbers"]
	//   subgraph l0 ["halve"]
	//     s1(["enter"])
	//     s2["concat"]
	//     s3["filter"]
	//     s4["map"]
	//     s5(["feedback"])
	//     s6(["leave"])
	//   end
	//   s0 -->|"local-first"| s1
	//   s1 --> s2
	//   s5 -.-> s2
	//   s2 --> s3
	//   s3 --> s4
	//   s4 --> s5
	//   s2 --> s6
}
