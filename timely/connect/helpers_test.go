package connect_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func deadline(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func appendTo(t testing.TB, path, text string) {
	f, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY|os.O_CREATE, 0o600)
	must(t, err)
	_, err = f.WriteString(text)
	must(t, err)
	must(t, f.Close())
}

// byEpoch runs a graph and returns each epoch's records, printed and sorted.
func byEpoch[T any](t testing.TB, workers int, build func(*timely.Graph) timely.Stream[T]) (map[uint64][]string, error) {
	g, epochs := timely.NewGraph(), map[uint64][]string{}
	timely.Subscribe(build(g), func(epoch uint64, records []T) error {
		epochs[epoch] = printed(records)
		return nil
	})
	err := timely.Run(deadline(t), g, timely.Config{Workers: workers})
	return epochs, err
}

// gather is byEpoch for all epochs together.
func gather[T any](t testing.TB, workers int, build func(*timely.Graph) timely.Stream[T]) ([]string, error) {
	epochs, err := byEpoch(t, workers, build)
	var all []string
	for _, records := range epochs {
		all = append(all, records...)
	}
	slices.Sort(all)
	return all, err
}

func printed[T any](records []T) (lines []string) {
	for _, record := range records {
		lines = append(lines, fmt.Sprint(record))
	}
	slices.Sort(lines)
	return lines
}

func expect(t testing.TB, got []string, err error, want ...string) {
	t.Helper()
	if slices.Sort(want); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %.300q, %v\nwant %.300q", strings.Join(got, " "), err, strings.Join(want, " "))
	}
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}
