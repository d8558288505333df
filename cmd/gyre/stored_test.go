package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/testkit"
)

var update = flag.Bool("update", false, "write the folders that testdata/stored lacks")

// Each folder has a job's input, output and checkpoint, from the first release. They must never change.
func TestStoredJobsResume(t *testing.T) {
	for name, c := range map[string]struct{ job, graph, changes, more string }{
		"integers": {"sssp --source=0", "0 1 2\n1 2 1\n0 2 5\n", "+ 2 3 1\ncommit\n", "- 1 2 1\ncommit\n"},
		"names":    {"wcc", "a b\nb c\nd e\n", "+ c d\ncommit\n", "- b c\ncommit\n"},
	} {
		t.Run(name, func(t *testing.T) {
			folder, err := filepath.Abs(filepath.Join("testdata", "stored", name))
			testkit.Check(t, err)
			t.Chdir(t.TempDir())
			r := resumable{append(strings.Fields(c.job), "graph.txt", "--changes", "changes.txt"), "checkpoints", "out.tsv"}
			if _, err := os.Stat(folder); *update && err != nil {
				testkit.Check(t, os.WriteFile("graph.txt", []byte(c.graph), 0o600))
				testkit.Check(t, os.WriteFile("changes.txt", []byte(c.changes), 0o600))
				r.finish(t, "--workers=2")
				testkit.Check(t, os.CopyFS(folder, os.DirFS(".")))
			} else {
				testkit.Check(t, os.CopyFS(".", os.DirFS(folder)))
			}
			appendTo(t, "changes.txt", c.more)
			if got := gyre(t, "", r.args("--workers=3")...); !strings.Contains(got.stderr, "resuming after epoch") {
				t.Fatalf("it did not resume: %+v", got)
			}
			r.finish(t)
		})
	}
}
