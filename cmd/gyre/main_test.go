package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The test binary is the command too, so tests run real processes with no build.
const asCommand = "GYRE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// command returns a gyre process that is killed if it outlasts the test, or hangs.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

type result struct {
	stdout, stderr string
	status         int
}

func gyre(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := command(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// mustRun returns the output of a command that succeeds.
func mustRun(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	r := gyre(t, stdin, args...)
	if r.status != done {
		t.Fatalf("gyre %s: status %d: %s", strings.Join(args, " "), r.status, r.stderr)
	}
	return r.stdout
}

var shapes = []string{"--workers=1", "--workers=3", "--processes=2"}

// everyShape returns a command's output, which must not depend on its workers.
func everyShape(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	first := mustRun(t, stdin, append(args, shapes[0])...)
	for _, shape := range shapes[1:] {
		if got := mustRun(t, stdin, append(args, shape)...); got != first {
			t.Fatalf("gyre %s: %s gives %.300q, and %s %.300q", strings.Join(args, " "), shapes[0], first, shape, got)
		}
	}
	return first
}

// file writes a temporary file and returns its path.
func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contentsOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// dataFile returns a path in the folder of public data, or skips the test.
func dataFile(t *testing.T, path string) string {
	t.Helper()
	if os.Getenv("GYRE_DATA") == "" {
		t.Skip("GYRE_DATA does not name the folder of public data")
	}
	return filepath.Join(os.Getenv("GYRE_DATA"), path)
}

// tabbed turns "a b; c d" into rows.
func tabbed(rows string) string {
	if rows == "" {
		return ""
	}
	return strings.NewReplacer("; ", "\n", " ", "\t").Replace(rows) + "\n"
}
