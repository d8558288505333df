package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnswers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "graph")
	if err := os.WriteFile(path, []byte("2 1\n1 2\n1 2\n10\t7\n7 10\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"1\t1\n2\t1\n7\t7\n10\t7\n":             {"wcc", path},
		"7\t1\n10\t0\n":                         {"bfs", path, "10"},
		"1\t0.25\n2\t0.25\n7\t0.25\n10\t0.25\n": {"pagerank", path},
	} {
		var got strings.Builder
		if err := run(args, &got); err != nil || got.String() != want {
			t.Errorf("%s: got %q, %v; want %q", args[0], got.String(), err, want)
		}
	}
}
