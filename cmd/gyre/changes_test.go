package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// difference returns the rows of an epoch, from two one-off results with ids under 100.
func difference(epoch int, before, after string) string {
	var rows []string
	for sign, sides := range map[string][2]string{"-": {before, after}, "+": {after, before}} {
		for row := range strings.Lines(sides[0]) {
			if !strings.Contains("\n"+sides[1], "\n"+row) {
				rows = append(rows, fmt.Sprintf("%d\t%s\t%s", epoch, sign, row))
			}
		}
	}
	place := func(row string) string {
		fields := strings.Fields(row)
		return fmt.Sprintf("%2s %v", fields[2], fields[1] == "+")
	}
	slices.SortFunc(rows, func(a, b string) int { return strings.Compare(place(a), place(b)) })
	return strings.Join(rows, "") + fmt.Sprintf("%d\tcommit\n", epoch)
}

func TestChangesEqualOneOffRuns(t *testing.T) {
	for seed, job := range []string{"wcc", "scc", "bfs --source=0", "sssp --source=0", "pagerank", "cdlp", "lcc", "triangles", "kcore"} {
		for _, undirected := range []bool{false, true} {
			t.Run(fmt.Sprint(job, " ", undirected), func(t *testing.T) {
				t.Parallel()
				r := rand.New(rand.NewPCG(uint64(seed), 1))
				draw := func() [3]int { return [3]int{r.IntN(14), r.IntN(14), r.IntN(4)} }
				line := func(e [3]int) string { return fmt.Sprintf("%d %d 0.%d\n", e[0], e[1], e[2]) }
				edges := [][3]int{{0, 1, 1}}
				for range 20 {
					edges = append(edges, draw())
				}
				args := append(strings.Fields(job), fmt.Sprint("--undirected=", undirected), "--vertices", file(t, "vertices", "5\n40\n"))
				var first, changes, want, before string
				for epoch := range 12 {
					var text string
					for _, e := range edges {
						text += line(e)
					}
					path := file(t, "graph", text)
					var after, stderr strings.Builder
					if run(t.Context(), append(args, path, "--workers=1"), &after, &stderr) != done && !strings.Contains(stderr.String(), "not a vertex") {
						t.Fatal(stderr.String())
					}
					want, before = want+difference(epoch, before, after.String()), after.String()
					if epoch == 0 {
						first = path
					}
					for n := r.IntN(8); n > 0 && epoch < 11; n-- {
						if i := r.IntN(2 * (len(edges) + 1)); i >= len(edges) {
							edges = append(edges, draw())
							changes += "+ " + line(edges[len(edges)-1])
						} else {
							e := edges[i]
							if undirected {
								e[0], e[1] = e[1], e[0]
							}
							changes, edges = changes+"- "+line(e), slices.Delete(edges, i, i+1)
						}
					}
					if epoch < 11 {
						changes += "commit\n"
					}
				}
				if got := everyShape(t, changes, append(args, first, "--changes=-", "--mark-epochs")...); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			})
		}
	}
}

func TestChangesAndTheirFaults(t *testing.T) {
	const first = "0 + 1 1; 0 + 2 1"
	graph := file(t, "graph", "1 2\n")
	for name, c := range map[string]struct{ job, changes, want, fault string }{
		"none":             {"wcc", "", first, ""},
		"no last commit":   {"wcc", "commit\n+ 2 0", first + "; 2 + 0 0; 2 - 1 1; 2 + 1 0; 2 - 2 1; 2 + 2 0", ""},
		"briefly negative": {"wcc", "- 3 4\n+ 3 4\ncommit\n", first, ""},
		"one of two":       {"wcc", "+ 1 2\ncommit\n- 1 2\ncommit\n- 1 2\n", first + "; 3 - 1 1; 3 - 2 1", ""},
		"source returns":   {"bfs --source=2", "- 1 2\ncommit\n+ 2 3\n", "0 + 2 0; 1 - 2 0; 2 + 2 0; 2 + 3 1", ""},
		"wider ids": {
			"wcc --mark-epochs", "+ 3 4\ncommit\n- 1 2\ncommit\n+ 4 5000000000\ncommit\ncommit\n+ 3 x\ncommit\n- 3 4\n",
			first + "; 0 commit; 1 + 3 3; 1 + 4 3; 1 commit; 2 - 1 1; 2 - 2 1; 2 commit; 3 + 5000000000 3; 3 commit; 4 commit; " +
				"5 + x 3; 5 commit; 6 - 4 3; 6 + 4 4; 6 - 5000000000 3; 6 + 5000000000 4; 6 commit", "",
		},
		"missing edge":   {"wcc", "+ 3 3\ncommit\n- 1 2\n- 1 2\n+ 5 6\n", first + "; 1 + 3 3", `stdin:4: there is no edge "1" "2" to remove`},
		"reversed edge":  {"wcc", "- 2 1\n", first, `stdin:1: there is no edge "2" "1"`},
		"missing name":   {"wcc", "- 1 x\n", first, `stdin:1: there is no edge "1" "x"`},
		"another weight": {"sssp --source=2", "- 1 2 3\n", "0 + 2 0", "of weight 3"},
		"bad line":       {"wcc", "+ 3 3\ncommit\n+ 4\n", first + "; 1 + 3 3", "stdin:3: expected"},
		"no source":      {"bfs --source=3 --mark-epochs", "+ 3 1\n", "", `the --source "3" is not a vertex`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, shape := range shapes {
				r := gyre(t, c.changes, append(strings.Fields(c.job), graph, "--changes=-", shape)...)
				if r.stdout != tabbed(c.want) || (r.status == done) != (c.fault == "") || !strings.Contains(r.stderr, c.fault) {
					t.Errorf("%s: %+v", shape, r)
				}
			}
		})
	}
}

func TestChangesWaitForAGraphThatWidensLate(t *testing.T) {
	t.Parallel()
	graph := file(t, "graph", strings.Repeat("1 2\n", 80000)+"2 z\n")
	want := tabbed("0 + 1 1; 0 + 2 1; 0 + z 1; 1 + 3 1; 2 - 3 1")
	if got := everyShape(t, "+ 1 3\ncommit\n- 1 3\n", "wcc", graph, "--changes=-"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAnOpenPipeGetsEachEpochAtOnce(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	t.Parallel()
	for _, shape := range shapes {
		cmd := command(t, "bfs", file(t, "graph", "1 2\n"), "--source=1", "--changes=-", "--mark-epochs", shape)
		stdin, _ := cmd.StdinPipe()
		stdout, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		rows := bufio.NewReader(stdout)
		for _, step := range [][2]string{
			{"", "0 + 1 0; 0 + 2 1; 0 commit"}, {"commit\n", "1 commit"}, {"+ 2 a\ncommit\n", "2 + a 2; 2 commit"},
		} {
			fmt.Fprint(stdin, step[0])
			got := make([]byte, len(tabbed(step[1])))
			if _, err := io.ReadFull(rows, got); err != nil || string(got) != tabbed(step[1]) {
				t.Fatalf("%s: got %q, %v", shape, got, err)
			}
		}
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); cmd.ProcessState.ExitCode() != interrupted {
			t.Errorf("%s: %v", shape, err)
		}
	}
}

func TestAFailureDoesNotWaitForThePipe(t *testing.T) {
	t.Parallel()
	cmd := command(t, "bfs", file(t, "graph", "1 2\n"), "--source=3", "--changes=-")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != failed || !strings.Contains(string(out), "not a vertex") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes {
		got := strings.Join(strings.Fields(mustRun(t, "", "demo", "--nodes=1000", shape)), " ")
		for _, want := range []string{"+ 1000 1001 2 0 ", "+ 1001 1002 1 0 ", "200 more changes", "gives the same labels"} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %q in %s", shape, want, got)
			}
		}
	}
}
