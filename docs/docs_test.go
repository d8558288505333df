package docs

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/gyre/gyre"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// importable returns the packages that fragments may use, by name. Gyre's come first.
func importable() map[string]string {
	packages := map[string]string{}
	for path := range strings.FieldsSeq(string(must(exec.Command("go", "list", "std").Output()))) {
		name := filepath.Base(path)
		if old, ok := packages[name]; !strings.Contains(path, "internal") && !strings.HasPrefix(path, "vendor") && (!ok || len(path) < len(old)) {
			packages[name] = path
		}
	}
	packages["rand"] = "math/rand/v2"
	// Reading the folders also tells go test that a cached result depends on them.
	for _, root := range []string{"exchange", "loop", "progress", "scope", "timely", "worker"} {
		_ = fs.WalkDir(os.DirFS(".."), root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && !strings.Contains(path, "internal") && !strings.Contains(path, "testdata") {
				packages[entry.Name()] = module + "/" + path
			}
			return err
		})
	}
	return packages
}

var unused = regexp.MustCompile(`declared and not used|imported and not used`)

// stop is an undefined name that ends each file. The compiler then checks types and goes no
// further, which for generic code is a small part of the work.
const stop = "stopAfterCheckingTypes"

// compile checks the code of some pages, given by name, and returns the complaints.
func compile(t *testing.T, pages map[string]string) (complaints []string) {
	dir, packages := t.TempDir(), importable()
	write := func(name, text string) {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("go.sum", string(must(os.ReadFile("../go.sum"))))
	write("go.mod", strings.Replace(string(must(os.ReadFile("../go.mod"))), module, "manual", 1)+
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, must(filepath.Abs(".."))))
	count := 0
	for page, text := range pages {
		for _, p := range programs(page, text) {
			kind := "fragment"
			if count++; p.whole != "" {
				kind = "whole"
			}
			write(fmt.Sprintf("%s%d/code.go", kind, count), p.source(packages)+"\nvar _ = "+stop+"\n")
		}
	}
	if count == 0 {
		t.Fatal("found no code")
	}

	cmd := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-e", "./...")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
	out, err := cmd.CombinedOutput()
	if !strings.Contains(string(out), stop) {
		t.Fatalf("no code was checked: %v\n%s", err, out)
	}
	fragment := false
	for line := range strings.Lines(string(out)) {
		if strings.HasPrefix(line, "# ") {
			fragment = strings.HasPrefix(line, "# manual/fragment")
		} else if !strings.HasPrefix(line, "go: downloading") && !strings.Contains(line, stop) && (!fragment || !unused.MatchString(line)) {
			complaints = append(complaints, strings.TrimSpace(line))
		}
	}
	return complaints
}

func TestCodeCompiles(t *testing.T) {
	pages := map[string]string{}
	for _, page := range append(must(filepath.Glob("*.md")), must(filepath.Glob("../*.md"))...) {
		pages[must(filepath.Abs(page))] = string(must(os.ReadFile(page)))
	}
	for _, complaint := range compile(t, pages) {
		t.Error(complaint)
	}
}

func TestMistakesAreFound(t *testing.T) {
	page := strings.ReplaceAll(`<!-- assume: var words timely.Stream[string] -->
~go
func size(word string) int { return len(word) }
sizes := timely.Map(words, size)
~
<!-- continues -->
~go
spare := timely.Count(sizes)
timely.Mapp(sizes)
~
~go
package main
func main() { spare := 1 }
~
~go
package main
import "os"
func main() {}
~
~go
if true {
~
`, "~", "```")
	got := strings.Join(compile(t, map[string]string{"page.md": page}), "\n")
	for _, want := range []string{"page.md:9: undefined: timely.Mapp", "page.md:13: declared and not used", `page.md:17: "os" imported and not used`, "syntax error"} {
		if !strings.Contains(got, want) || strings.Contains(got, "page.md:8") {
			t.Errorf("want %q, and nothing of line 8, in:\n%s", want, got)
		}
	}
}
