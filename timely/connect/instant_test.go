package connect_test

import (
	"path/filepath"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

func TestWindowsAreWrittenAsTimes(t *testing.T) {
	const text = "Start,End\n2024-01-01T00:00:00Z,2024-01-01T01:00:00.5Z\n"
	g, out := timely.NewGraph(), filepath.Join(t.TempDir(), "out")
	connect.WriteCSV(connect.ReadCSV[window.Window](g, save(t, "in", text), connect.ReadOptions{}), out, connect.WriteOptions{})
	err := timely.Run(deadline(t), g, timely.Config{Workers: 1})
	expect(t, []string{contents(t, out)}, err, text)
}
