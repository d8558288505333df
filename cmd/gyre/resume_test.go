package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/timely/checkpoint"

	"github.com/gyre/gyre/internal/porttest"
)

// resumable is a command line with a place for checkpoints and for output.
type resumable struct {
	plain       []string
	store, path string
}

func newResumable(t *testing.T, args ...string) resumable {
	dir := t.TempDir()
	return resumable{args, filepath.Join(dir, "checkpoints"), filepath.Join(dir, "out.tsv")}
}

func (r resumable) args(more ...string) []string {
	return append(append([]string{}, r.plain...), append(more, "--checkpoint", r.store, "-o", r.path)...)
}

// finish runs the job to its end, and compares its output with that of a plain run.
func (r resumable) finish(t *testing.T, more ...string) {
	t.Helper()
	mustRun(t, "", r.args(more...)...)
	if got, want := contentsOf(t, r.path), mustRun(t, "", r.plain...); got != want || want == "" {
		t.Fatalf("got %d bytes, %.200q\nwant %d, %.200q", len(got), got, len(want), want)
	}
}

func (r resumable) refuses(t *testing.T, cause string, more ...string) {
	t.Helper()
	before := contentsOf(t, r.path)
	if got := gyre(t, "", r.args(more...)...); got.status != failed || !strings.Contains(got.stderr, cause) {
		t.Errorf("got %+v, want a failure with %q", got, cause)
	}
	if contentsOf(t, r.path) != before {
		t.Error("a refused run changed the output")
	}
}

// checkpoints returns how many have been committed.
func (r resumable) checkpoints(t *testing.T) uint64 {
	info, err := checkpoint.Describe(t.Context(), checkpoint.Dir(r.store))
	if err != nil && !errors.Is(err, checkpoint.ErrNone) {
		t.Fatal(err)
	}
	return info.Number
}

func rewrite(t *testing.T, path string, edit func(string) string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(edit(contentsOf(t, path))), 0o600); err != nil {
		t.Fatal(err)
	}
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	rewrite(t, path, func(old string) string { return old + text })
}

// churn returns changes that add an edge in each commit and remove an earlier one.
func churn(commits, nodes int) string {
	var text strings.Builder
	var edges []string
	for random := rand.New(rand.NewPCG(1, 2)); len(edges) < commits; text.WriteString("commit\n") {
		edges = append(edges, fmt.Sprintln(random.IntN(nodes), random.IntN(nodes)))
		if text.WriteString("+ " + edges[len(edges)-1]); len(edges) > nodes {
			text.WriteString("- " + edges[len(edges)-1-nodes])
		}
	}
	return text.String()
}

var graphJobs = []string{"wcc", "scc", "bfs --source=0", "sssp --source=0", "pagerank", "cdlp", "lcc", "triangles", "kcore"}

func TestEveryJobResumesWhenItsInputHasGrown(t *testing.T) {
	const edges = "0 1\n1 2\n2 0\n3 4\n"
	test := func(name, first, more string, args func(t *testing.T, input string) []string) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			input := file(t, "input", first)
			r := newResumable(t, args(t, input)...)
			r.finish(t, "--workers=2")
			appendTo(t, input, more)
			r.finish(t, "--processes=2", "--workers=2")
			r.finish(t, "--workers=1")
		})
	}
	for _, job := range graphJobs {
		test(job, edges, "2 3\n", func(_ *testing.T, input string) []string { return append(strings.Fields(job), input) })
		all := churn(40, 8)
		half := strings.Index(all[len(all)/2:], "commit\n") + len(all)/2 + len("commit\n")
		test(job+" changes", all[:half], all[half:], func(t *testing.T, input string) []string {
			return append(strings.Fields(job), file(t, "graph", edges), "--changes", input, "--mark-epochs")
		})
	}
	test("wider ids", "+ 4 5\ncommit\n", "- 0 1\ncommit\n+ 5 x\ncommit\n- 3 4\ncommit\n", func(t *testing.T, input string) []string {
		return []string{"wcc", file(t, "graph", edges), "--changes", input}
	})
	test("gen", "", "", func(*testing.T, string) []string { return []string{"gen", "grid", "--nodes=4"} })
	test("wordcount", "a b a\n", "b c\n", func(_ *testing.T, input string) []string { return []string{"wordcount", input} })
	test("window", "t\n2024-01-01T00:00:00Z\n", "2024-01-01T00:30:00Z\n", func(_ *testing.T, input string) []string {
		return []string{"window", input, "--time=t", "--tumble=1h"}
	})
}

func TestACheckpointOfAnotherJobIsRefused(t *testing.T) {
	t.Parallel()
	graph, changes := file(t, "graph", "1 2\n2 3\n"), file(t, "changes", "+ 3 4\ncommit\n+ 4 5\ncommit\n")
	r := newResumable(t, "bfs", graph, "--source=1", "--changes", changes)
	r.finish(t)
	r.refuses(t, `source was "1" and is now "2"`, "--source=2")
	r.refuses(t, `source was "1" and is now "2"`, "--source=2", "--processes=2")
	for text, cause := range map[string]string{
		"+ 3 4\ncommit\n+ 4 6\ncommit\n+ 6 7\ncommit\n": "its first 2 commits are not those that were read",
		"+ 3 4\ncommit\n": "it has 1 commits, and had 2",
	} {
		rewrite(t, changes, func(string) string { return text })
		r.refuses(t, cause)
	}
	rewrite(t, changes, func(string) string { return "+ 3 4\ncommit\n+ 4 5\ncommit\n+ 5 6\ncommit\n" })
	r.finish(t)
	rewrite(t, graph, func(string) string { return "1 2\n2 4\n" })
	r.refuses(t, "input 1 (graph) was")
}

// A process that starts before the wider job's first checkpoint must take the wider ids at once.
func TestWiderIDsOutlastTheCheckpoint(t *testing.T) {
	t.Parallel()
	r := newResumable(t, "wcc", file(t, "graph", chain(40000)+"40000 z\n"))
	r.finish(t)
	manifests, err := filepath.Glob(filepath.Join(r.store, "gyre-manifest-*"))
	for _, path := range manifests {
		err = errors.Join(err, os.Remove(path))
	}
	if err != nil {
		t.Fatal(err)
	}
	r.plain[1] = file(t, "graph", "1 2\n")
	r.finish(t)
	if info, err := checkpoint.Describe(t.Context(), checkpoint.Dir(r.store)); info.Parameters[idsParameter] != "2" {
		t.Errorf("got %v, %v; want names as ids", info.Parameters, err)
	}
}

func TestALostOutputIsExplained(t *testing.T) {
	t.Parallel()
	r := newResumable(t, "wcc", file(t, "graph", "1 2\n"))
	r.finish(t)
	rewrite(t, r.path, strings.NewReplacer("1", "7").Replace)
	r.refuses(t, "does not hold the rows written before the checkpoint")
}

func TestPipesAreRefusedWithCheckpoints(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"wcc", "-"}, {"wcc", file(t, "graph", "1 2\n"), "--changes=-"}, {"wordcount", "-"}, {"window", "-", "--time=t", "--tumble=1h"},
	} {
		if got := gyre(t, "1 2\n", newResumable(t, args...).args()...); got.status != failed || !strings.Contains(got.stderr, "stdin cannot be read again") {
			t.Errorf("%v: %+v", args, got)
		}
	}
}

func TestKilledAndStoppedJobsEndTheSame(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent a signal")
	}
	t.Parallel()
	r := newResumable(t, "scc", file(t, "graph", "0 1\n"), "--changes", file(t, "changes", churn(1000, 20)))
	stopped := 0
	for i, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGTERM} {
		var stderr bytes.Buffer
		before, cmd := r.checkpoints(t), command(t, r.args(shapes[(i+1)%len(shapes)], "--checkpoint-every=5ms")...)
		cmd.Stderr = &stderr
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		ended := make(chan struct{})
		go func() { _ = cmd.Wait(); close(ended) }()
		for waiting := true; waiting && r.checkpoints(t) == before; {
			select {
			case <-ended:
				waiting = false
			case <-time.After(time.Millisecond):
			}
		}
		_ = cmd.Process.Signal(signal) // it may have finished
		<-ended
		switch status := cmd.ProcessState.ExitCode(); {
		case status == interrupted && signal == syscall.SIGTERM, status == -1 && signal == syscall.SIGKILL:
			stopped++
		case status != done:
			t.Fatalf("after %v: status %d: %s", signal, status, &stderr)
		}
	}
	if r.finish(t); stopped == 0 {
		t.Error("the job always finished before the signal")
	}
}

func TestAFollowerWritesEachRowOnceThoughAProcessDies(t *testing.T) {
	t.Parallel()
	events := file(t, "events.csv", "t\n2024-05-01 10:00\n")
	args := []string{
		"window", events, "--time=t", "--tumble=1h", "--follow", "--lateness=0s", "--workers=1",
		"--hosts", strings.Join(porttest.Addresses(t, 2), ","), "--checkpoint", t.TempDir(), "--checkpoint-every=1h",
	}
	start := func(cmd *exec.Cmd) (kill func()) {
		if cmd.Stderr = t.Output(); cmd.Start() != nil {
			t.Fatal("it did not start")
		}
		kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
		t.Cleanup(kill)
		return kill
	}
	first := command(t, args...)
	stdout, outErr := first.StdoutPipe()
	log, openErr := os.OpenFile(events, os.O_WRONLY|os.O_APPEND, 0)
	if err := errors.Join(outErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	start(first)
	rows, hour := bufio.NewReader(stdout), 10
	for range 2 {
		kill := start(command(t, append(args, "--process=1")...))
		for range 3 {
			fmt.Fprintf(log, "2024-05-01 %d:00\n", hour+1)
			if got, err := rows.ReadString('\n'); got != onMayDay(fmt.Sprintf("@%d:00 @%d:00 _ 1", hour, hour+1)) {
				t.Fatalf("the row for %d:00 is %q: %v", hour, got, err)
			}
			hour++
		}
		kill()
	}
}

func TestHealthFollowsTheCluster(t *testing.T) {
	t.Parallel()
	addresses := porttest.Addresses(t, 3)
	events := file(t, "events.csv", "t\n2024-01-01T00:00:00Z\n")
	r := newResumable(t, "window", events, "--time=t", "--tumble=1h", "--follow", "--lateness=1m", "--workers=1", "--hosts", strings.Join(addresses[:2], ","))
	member := func(more ...string) (kill func()) {
		cmd := command(t, r.args(more...)...)
		cmd.Stderr = t.Output()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		kill = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
		t.Cleanup(kill)
		return kill
	}
	await := func(path string, want int) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addresses[2]+path, nil)
			request.Close = true
			if response, err := http.DefaultClient.Do(request); err == nil {
				if response.Body.Close(); response.StatusCode == want {
					return
				}
			}
		}
		t.Fatalf("%s never gave status %d", path, want)
	}
	member("--health", addresses[2])
	for range 2 {
		await("/readyz", http.StatusServiceUnavailable)
		await("/healthz", http.StatusOK)
		kill := member("--process=1")
		await("/readyz", http.StatusOK)
		kill()
	}
}
