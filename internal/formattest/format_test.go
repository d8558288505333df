package formattest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
)

var update = flag.Bool("update", false, "write the folders that testdata lacks")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// stored returns a copy of a folder of testdata. With -update, write makes it if it is missing.
func stored(t *testing.T, name string, write func(dir string)) string {
	folder, dir := filepath.Join("testdata", name), t.TempDir()
	if _, err := os.Stat(folder); *update && err != nil {
		written := t.TempDir()
		write(written)
		testkit.Check(t, os.CopyFS(folder, os.DirFS(written)))
	}
	testkit.Check(t, os.CopyFS(dir, os.DirFS(folder)))
	return dir
}

func inFolder(dir string, workers int) timely.Config {
	return timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: checkpoint.Dir(dir), Every: -1}}
}

// play sends a job's epochs from first up to end, and finishes it if that is all of them. It
// returns the rows of the epochs that no stored checkpoint covers, by answer.
func (j job) play(t *testing.T, config timely.Config, first, end int) map[string][]string {
	ctx, g := testkit.Bounded(t), timely.NewGraph()
	input, in := timely.NewInput[record](g, "input")
	lastView = nil
	answers := map[string][]string{}
	timely.Subscribe(j.build(in), func(epoch uint64, rows []string) error {
		for _, row := range slices.Sorted(slices.Values(rows)) {
			if epoch >= savedEpochs {
				answers[answerOf(row)] = append(answers[answerOf(row)], fmt.Sprint(epoch, " ", row))
			}
		}
		return nil
	})
	c := testkit.Start(t, g, config)
	for c.Epoch() < uint64(first) && config.Checkpoints.Store == nil {
		c.Advance()
	}
	if c.Epoch() != uint64(first) {
		t.Fatalf("it starts at epoch %d, want %d", c.Epoch(), first)
	}
	for _, epoch := range j.epochs[first:end] {
		testkit.Check(t, input.Send(ctx, epoch...))
		if c.Advance(); end < len(j.epochs) {
			testkit.Check(t, c.Checkpoint(ctx))
		}
	}
	if end == len(j.epochs) {
		testkit.Check(t, c.Finish(ctx))
	}
	testkit.Check(t, c.Close())
	if lastView != nil {
		shown, err := lastView.Latest(ctx)
		testkit.Check(t, err)
		answers["view"] = []string{fmt.Sprint(slices.Collect(shown.All()))}
	}
	return answers
}

// The reference is a run that takes no checkpoint. Other packages test that against sequential code.
func TestStoredCheckpointsResume(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			dir := stored(t, j.name, func(dir string) { j.play(t, inFolder(dir, 2), 0, savedEpochs) })
			j.checkAppends(t, dir)
			want, forgetful := j.play(t, timely.Config{Workers: 1}, 0, len(j.epochs)), j.play(t, timely.Config{Workers: 1}, savedEpochs, len(j.epochs))
			got := j.play(t, inFolder(dir, 3), savedEpochs, len(j.epochs))
			answers := maps.Clone(forgetful)
			maps.Copy(answers, got)
			maps.Copy(answers, want)
			for answer := range answers {
				if !slices.Equal(got[answer], want[answer]) {
					t.Errorf("resumed     %.2000s\nundisturbed %.2000s", fmt.Sprint(got[answer]), fmt.Sprint(want[answer]))
				}
				if slices.Equal(forgetful[answer], want[answer]) {
					t.Errorf("%q would be right with no state at all, so it tests nothing", answer)
				}
			}
		})
	}
}

func (j job) checkAppends(t *testing.T, dir string) {
	saved, err := snapshot.Latest(t.Context(), checkpoint.Dir(dir))
	testkit.Check(t, err)
	seen, appended := map[snapshot.Key]bool{}, map[string]bool{}
	testkit.Check(t, saved.Read(t.Context(), func(snapshot.Key) bool { return true }, func(key snapshot.Key, _ []byte) error {
		if seen[key] {
			appended[key.Stage] = true
		}
		seen[key] = true
		return nil
	}))
	stages := strings.Join(slices.Sorted(maps.Keys(appended)), ", ")
	for _, stage := range j.appends {
		if !strings.Contains(stages, stage) {
			t.Errorf("no stage named like %q has appended changes, only %s", stage, stages)
		}
	}
}

// The folder has the source's file, the sink's file and its position, and the checkpoint.
func TestStoredFilePositionsResume(t *testing.T) {
	type order struct {
		Item  string
		Count int
	}
	run := func(dir, added string) {
		back, err := os.Getwd()
		testkit.Check(t, err)
		t.Chdir(dir)
		defer t.Chdir(back)
		in, err := os.OpenFile("in.csv", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		testkit.Check(t, err)
		defer in.Close()
		_, err = in.WriteString(added)
		testkit.Check(t, err)
		g := timely.NewGraph()
		connect.WriteCSV(connect.ReadCSV[order](g, "in.csv", connect.ReadOptions{}), "out.csv", connect.WriteOptions{})
		testkit.Check(t, timely.Run(testkit.Bounded(t), g, inFolder("checkpoints", 2)))
	}
	dir := stored(t, "files", func(dir string) { run(dir, "count;item\n2;lamp\n1;desk\n") })
	run(dir, "4;chair\n")
	out, err := os.ReadFile(filepath.Join(dir, "out.csv"))
	if want := "Item,Count\ndesk,1\nlamp,2\nchair,4\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
