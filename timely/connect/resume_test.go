package connect_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
)

func checkpointed(store checkpoint.Store, workers int) timely.Config {
	return timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: store, Every: time.Millisecond}}
}

func notesFrom(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,\"line\r\n%d\"\r\n", id, id)
	}
	return text.String()
}

func TestInterruptedRunsEndAsAnUndisturbedOne(t *testing.T) {
	dir := t.TempDir()
	appendTo(t, filepath.Join(dir, "in1"), "id,text\r\n"+notesFrom(0, 900))
	appendTo(t, filepath.Join(dir, "in2"), gzipped(t, "id,text\r\n"+notesFrom(900, 1500)))
	appendTo(t, filepath.Join(dir, "in3"), "id,text\r\n"+notesFrom(1500, 2000))
	for _, interleave := range []bool{false, true} {
		// run crashes, if told to, some records after a checkpoint.
		run := func(out string, config timely.Config, crashAfter int64) (crashed bool) {
			g := timely.NewGraph()
			var seen atomic.Int64
			var running atomic.Pointer[timely.Computation]
			notes := connect.ReadCSV[note](g, filepath.Join(dir, "in*"), connect.ReadOptions{EpochBytes: 150, Interleave: interleave})
			connect.WriteCSV(timely.Inspect(notes, func(timely.Time, note) {
				if c := running.Load(); crashAfter > 0 && (c == nil || c.Recovery().Checkpoints == 0) {
					time.Sleep(100 * time.Microsecond)
				} else if seen.Add(1) == crashAfter {
					panic("crash")
				}
			}), filepath.Join(dir, out), connect.WriteOptions{})
			c, err := timely.Start(deadline(t), g, config)
			must(t, err)
			defer c.Close()
			running.Store(c)
			if err = c.Finish(deadline(t)); err != nil {
				expectError(t, err, "panic: crash")
			}
			return err != nil
		}
		run("calm", timely.Config{Workers: 1}, 0)
		store, random, crashes := checkpoint.Memory(), rand.New(rand.NewPCG(1, 2)), 0
		for crashes < 8 && run("out", checkpointed(store, 1+random.IntN(3)), 1+random.Int64N(100)) {
			crashes++
		}
		run("out", checkpointed(store, 2), 0)
		calm := contents(t, filepath.Join(dir, "calm"))
		if crashes == 0 || strings.Count(calm, "line") != 2000 {
			t.Fatalf("%d crashes, %d rows", crashes, strings.Count(calm, "line"))
		}
		expect(t, []string{contents(t, filepath.Join(dir, "out"))}, nil, calm)
	}
}

func TestAppendedInputIsReadAndChangedInputRefused(t *testing.T) {
	rewrite := func(text string) func(string) {
		return func(path string) {
			must(t, os.WriteFile(path, []byte(text), 0o600))
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
		}
	}
	const before = "id,text\n1,a\n2,b"
	for _, c := range []struct {
		change      func(path string)
		added, fail string
	}{
		{change: func(string) {}},
		{change: rewrite(before)},
		{change: rewrite(gzipped(t, before+"\n3,c")), added: "3,c\n"},
		{change: func(path string) { appendTo(t, path, "\r\n3,c\n") }, added: "3,c\n"},
		{change: func(path string) { appendTo(t, path+"0", "text,id\nc,3\n") }, added: "3,c\n"},
		{change: func(path string) { appendTo(t, path, "\nx,c\n") }, fail: "in:4: ID"},
		{change: func(path string) { appendTo(t, path, "b\n") }, fail: "in:3: the input has changed"},
		{change: rewrite("id,text\n7,a\n2,b"), fail: "in: the input has changed since the checkpoint: its first 2 lines"},
		{change: rewrite("id,text\n"), fail: "it is shorter"},
		{change: func(path string) { must(t, os.Rename(path, path+"0")) }, fail: "the file is gone"},
	} {
		in, out, store := save(t, "in", before), filepath.Join(t.TempDir(), "out"), checkpoint.Memory()
		run := func(workers int) error {
			g := timely.NewGraph()
			connect.WriteCSV(connect.ReadCSV[note](g, in+"*", connect.ReadOptions{}), out, connect.WriteOptions{})
			return timely.Run(deadline(t), g, checkpointed(store, workers))
		}
		must(t, run(2))
		c.change(in)
		if err := run(3); c.fail != "" {
			expectError(t, err, c.fail)
		} else {
			must(t, err)
		}
		expect(t, []string{contents(t, out)}, nil, "ID,Text\n1,a\n2,b\n"+c.added)
	}
}

func TestAFollowerResumesAcrossOneRotation(t *testing.T) {
	path, store := save(t, "app.log", "1\n"), checkpoint.Memory()
	follow := func(g *timely.Graph) timely.Stream[string] {
		return connect.ReadLines(g, path, connect.ReadOptions{Follow: true, EpochEvery: quickly})
	}
	see := func(want ...string) {
		p := startTap(t, checkpointed(store, 2), follow)
		p.expect(want...)
		must(t, p.run.Suspend(deadline(t)))
	}
	see("1")
	appendTo(t, path, "2\n")
	see("2")
	appendTo(t, path, "3\n")
	must(t, os.Rename(path, path+".1"))
	appendTo(t, path, "4\n")
	see("3", "4")
	appendTo(t, path, "5\n")
	see("5")

	must(t, os.Rename(path, path+".3"))
	appendTo(t, path+".2", "6\n")
	must(t, os.Chtimes(path+".2", time.Time{}, time.Now().Add(time.Second)))
	appendTo(t, path, "7\n")
	g := timely.NewGraph()
	timely.Collect(follow(g))
	expectError(t, timely.Run(deadline(t), g, checkpointed(store, 2)), "rotated more than once", "app.log.2")
}

func TestWhatCannotBeReplayedIsRefused(t *testing.T) {
	stdin(t)
	for want, build := range map[string]func(*timely.Graph) timely.Stream[string]{
		"a pipe": func(g *timely.Graph) timely.Stream[string] { return connect.ReadLines(g, "-", connect.ReadOptions{}) },
		"a Go channel": func(g *timely.Graph) timely.Stream[string] {
			return connect.FromChannel(g, make(chan string), timely.Cadence{})
		},
	} {
		g := timely.NewGraph()
		timely.NewProbe(build(g))
		expectError(t, timely.Run(deadline(t), g, checkpointed(checkpoint.Memory(), 2)), want+" cannot be read again")

		p := startTap(t, timely.Config{Workers: 1}, build)
		expectError(t, p.run.Rescale(deadline(t), timely.Shape{Workers: 2}), "rescaling: stage")
	}
}
