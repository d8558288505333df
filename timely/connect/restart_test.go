package connect_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
)

func TestAChannelGoesOnAfterARestart(t *testing.T) {
	in, store := save(t, "in", "1\n"), checkpoint.Memory()
	for _, next := range []string{"2", "3", "4"} {
		appendTo(t, in, next+"\n")
		g, out := timely.NewGraph(), make(chan string, 10)
		connect.ToChannel(connect.ReadLines(g, in, connect.ReadOptions{}), out)
		must(t, timely.Run(deadline(t), g, checkpointed(store, 2)))
		var got []string
		for line := range out {
			got = append(got, line)
		}
		if len(got) == 0 || got[len(got)-1] != next || next == "4" && got[0] == "1" {
			t.Fatalf("got %q, want %s after no more than the last checkpoint's lines", got, next)
		}
	}
}

func TestANewVersionFindsItsOwnColumns(t *testing.T) {
	in, out, store := save(t, "in", "id,old,new\n1,a,b\n"), filepath.Join(t.TempDir(), "out"), checkpoint.Memory()
	run := func(column string, write connect.WriteOptions) error {
		g, config := timely.NewGraph(), checkpointed(store, 2)
		config.Checkpoints.Version, config.Checkpoints.Rebuild = column, true
		connect.WriteCSV(connect.ReadCSV[note](g, in, connect.ReadOptions{Columns: map[string]string{"Text": column}}), out, write)
		return timely.Run(deadline(t), g, config)
	}
	must(t, run("old", connect.WriteOptions{}))
	appendTo(t, in, "2,c,d\n")
	expectError(t, run("none", connect.WriteOptions{}), `there is no column "none"`)
	expectError(t, run("new", connect.WriteOptions{Delimiter: ';'}), "its header is not the one written before")
	must(t, run("new", connect.WriteOptions{}))
	expect(t, []string{contents(t, out)}, nil, "ID,Text\n1,a\n2,d\n")
}

func TestOutputKeepsItsLinkAndStaysPrivate(t *testing.T) {
	in, target, link := save(t, "in", ""), save(t, "target", "old\n"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	resumable, want := checkpointed(checkpoint.Memory(), 1), ""
	for _, config := range []timely.Config{{Workers: 1}, resumable, resumable} {
		appendTo(t, in, "x\n")
		g := timely.NewGraph()
		connect.WriteLines(connect.ReadLines(g, in, connect.ReadOptions{}), link)
		must(t, timely.Run(deadline(t), g, config))
		want += "x\n"
		expect(t, []string{contents(t, target)}, nil, want)
		info, err := os.Stat(link)
		if must(t, err); info.Mode().Perm() != 0o600 {
			t.Errorf("the mode became %v", info.Mode())
		}
	}
}
