package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func Example() {
	main()
	// Output:
	// epoch 0: 6 reaches 1 in 8 steps
	// epoch 1: 27 reaches 1 in 111 steps
	// epoch 2: 97 reaches 1 in 118 steps
}

// The project is committed to a new repository, which git is told to use in place
// of the module's address. A module cache of its own keeps that version out of the user's.
func TestRunsInAnotherModule(t *testing.T) {
	const module = "github.com/gyre/gyre"
	if _, err := exec.LookPath("git"); err != nil || testing.Short() {
		t.Skip("needs git, and takes a few seconds")
	}
	project, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	repository, app := t.TempDir(), t.TempDir()
	fileURL := func(path string) string { return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/") }
	env := append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url."+fileURL(repository)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	run := func(dir, name string, args ...string) string {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
		}
		return strings.TrimSpace(string(out))
	}

	run(repository, "git", "init")
	run(repository, "git", "--work-tree", project, "add", "--all")
	run(repository, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Snapshot")
	run(repository, "git", "tag", "v0.0.1")

	// The libraries are used where building this test put them, so they are compiled already.
	const replacement = `{{with .Module}}{{if not .Main}}-replace={{.Path}}={{.Dir}}{{end}}{{end}}`
	libraries := strings.Split(run(".", "go", "list", "-deps", "-f", replacement), "\n")
	proxy := fileURL(filepath.Join(run(app, "go", "env", "GOMODCACHE"), "cache", "download")) + "," + run(app, "go", "env", "GOPROXY")
	env = append(env, "GOPRIVATE="+module, "GONOPROXY="+module, "GOPROXY="+proxy, "GOSUMDB=off",
		"GOMODCACHE="+t.TempDir(), "GOFLAGS=-mod=mod -modcacherw", "GOWORK=off")
	source, err := os.ReadFile("main.go")
	if err == nil {
		err = os.WriteFile(filepath.Join(app, "main.go"), source, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	run(app, "go", "mod", "init", "example.com/app")
	run(app, "go", append([]string{"mod", "edit", "-require", module + "@v0.0.1"}, libraries...)...)
	if got := run(app, "go", "run", "."); !strings.HasSuffix(got, "epoch 2: 97 reaches 1 in 118 steps") {
		t.Errorf("it printed %q", got)
	}
}
