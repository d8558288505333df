package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOutputIsCompressedAsItsNameSays(t *testing.T) {
	for name, magic := range map[string]string{"labels.gz": "\x1f\x8b", "labels.zst": "\x28\xb5\x2f\xfd"} {
		path := filepath.Join(t.TempDir(), name)
		gyre(t, "1 2\n", "wcc", "-", "-o", path)
		if packed, err := os.ReadFile(path); err != nil || !strings.HasPrefix(string(packed), magic) {
			t.Fatalf("%s holds %q: %v", name, packed, err)
		}
		// The rows are a graph too, with the same components.
		if got := gyre(t, "", "wcc", path).stdout; got != "1\t1\n2\t1\n" {
			t.Errorf("%s reads back as %q", name, got)
		}
	}
}
