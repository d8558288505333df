package connect_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

const quickly = 2 * time.Millisecond

// A tap reads a running computation's records as they come.
type tap[T any] struct {
	t    *testing.T
	run  *timely.Computation
	pull func() (T, error, bool)
}

func startTap[T any](t *testing.T, config timely.Config, build func(*timely.Graph) timely.Stream[T]) *tap[T] {
	g, ctx := timely.NewGraph(), deadline(t)
	result := timely.Collect(build(g))
	run, err := timely.Start(ctx, g, config)
	must(t, err)
	next, stop := iter.Pull2(connect.Values(ctx, result))
	t.Cleanup(func() {
		stop()
		_ = run.Close() // expect has reported any failure
	})
	return &tap[T]{t, run, next}
}

func (p *tap[T]) next() (T, error) {
	record, err, _ := p.pull()
	return record, err
}

func (p *tap[T]) expect(want ...string) {
	p.t.Helper()
	var got []T
	for range want {
		record, err := p.next()
		must(p.t, err)
		got = append(got, record)
	}
	expect(p.t, printed(got), nil, want...)
}

func TestFollowingGrowthRotationAndTruncation(t *testing.T) {
	path := save(t, "app.log", "")
	p := startTap(t, timely.Config{Workers: 2}, func(g *timely.Graph) timely.Stream[note] {
		return connect.ReadCSV[note](g, path, connect.ReadOptions{Follow: true, EpochEvery: quickly})
	})
	appendTo(t, path, "\ufeffid,text\n1,a\n2,\"half\n")
	p.expect("{1 a}")
	appendTo(t, path, "done\"\r")
	p.expect("{2 half\ndone}")
	appendTo(t, path, "\n3,c")

	must(t, os.Rename(path, path+".1"))
	appendTo(t, path+".1", "c\n")
	p.expect("{3 cc}")
	appendTo(t, path+".1", "4,last")
	appendTo(t, path, "text;id\ne;5\n")
	p.expect("{4 last}", "{5 e}")

	// A copy has the row that was written just before the truncation.
	appendTo(t, path+".2", "text;id\ne;5\nf;6\n")
	must(t, os.WriteFile(path, []byte("id,text\n7,longer than before\n"), 0o600))
	p.expect("{6 f}", "{7 longer than before}")
	must(t, os.WriteFile(path, []byte("id,text\n8,h\n"), 0o600))
	p.expect("{8 h}")

	appendTo(t, path, "x,i\n")
	_, err := p.next()
	expectError(t, err, `app.log:3: ID: "x" is not a number`)
}

func TestFollowingAGlobFindsNewFilesAndReadsRenamedOnesOnce(t *testing.T) {
	dir := t.TempDir()
	p := startTap(t, timely.Config{Workers: 2}, func(g *timely.Graph) timely.Stream[string] {
		return connect.ReadLines(g, filepath.Join(dir, "*"), connect.ReadOptions{Follow: true, EpochEvery: quickly})
	})
	appendTo(t, filepath.Join(dir, "a"), "1\n")
	p.expect("1")
	must(t, os.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "a.1")))
	appendTo(t, filepath.Join(dir, "a"), "2\n")
	p.expect("2")
	appendTo(t, filepath.Join(dir, "a.1"), "3\n")
	p.expect("3")
}

// A file system may give a new file the identity of one that has just gone, as rewriting does here.
func TestFollowingTellsANewCompressedFileFromARenamedOne(t *testing.T) {
	dir := t.TempDir()
	p := startTap(t, timely.Config{Workers: 1}, func(g *timely.Graph) timely.Stream[string] {
		return connect.ReadLines(g, filepath.Join(dir, "*.gz"), connect.ReadOptions{Follow: true, EpochEvery: quickly})
	})
	hidden, path := filepath.Join(dir, "hidden"), ""
	for _, line := range []string{"a", "bb", "ccc", "cddd"} {
		if path != "" {
			must(t, os.Rename(path, hidden))
		}
		must(t, os.WriteFile(hidden, []byte(gzipped(t, line)), 0o600))
		path = filepath.Join(dir, line[:1]+".gz")
		must(t, os.Rename(hidden, path))
		p.expect(line)
		must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
		time.Sleep(4 * quickly) // in which it must not be read again
	}
	appendTo(t, path, gzipped(t, "\nadded\n"))
	p.expect("added")
}

func TestAQuietFileFallsIdleAndWakes(t *testing.T) {
	path := save(t, "log", `{"id":1,"text":"a"}`+"\n")
	p := startTap(t, timely.Config{Workers: 1}, func(g *timely.Graph) timely.Stream[window.SplitRecord[note]] {
		return connect.ReadSplits[note](g, path, connect.ReadOptions{Follow: true, EpochEvery: quickly, IdleAfter: 200 * time.Millisecond})
	})
	is := func(n note, signal window.Signal) string {
		return fmt.Sprint(window.SplitRecord[note]{Value: n, Signal: signal})
	}
	p.expect(is(note{}, window.Opened), is(note{1, "a"}, window.Data), is(note{}, window.Idle))
	appendTo(t, path, `{"id":2,"text":"b"}`+"\n")
	p.expect(is(note{2, "b"}, window.Data), is(note{}, window.Idle))
}

func stdin(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	old := os.Stdin
	os.Stdin = r
	t.Cleanup(func() {
		os.Stdin = old
		_, _ = w.Close(), r.Close()
	})
	return w
}

func TestAPipeGivesRecordsWhileItStaysOpen(t *testing.T) {
	w := stdin(t)
	p := startTap(t, timely.Config{Workers: 2}, func(g *timely.Graph) timely.Stream[note] {
		return connect.Read[note](g, "-", connect.ReadOptions{EpochEvery: quickly})
	})
	fmt.Fprint(w, "Title\nid,text\n1,a\n2,")
	p.expect("{1 a}")
	for id := range 50_000 {
		fmt.Fprint(w, "b\n", id, ",")
	}
	must(t, w.Close())
	want := []string{"{2 b}", "{49999 }"}
	for id := range 49_999 {
		want = append(want, fmt.Sprint(note{id, "b"}))
	}
	p.expect(want...)
	must(t, p.run.Wait(deadline(t)))
}

// The quiet sources' own clocks never run out, and the busy one has many epochs.
func TestAQuietSourceStallsNothing(t *testing.T) {
	quiet, busy := make(chan string), save(t, "busy", strings.Repeat("a\n", 500))
	startTap(t, timely.Config{Workers: 3}, func(g *timely.Graph) timely.Stream[string] {
		return connect.FromChannel(g, quiet, timely.Cadence{Every: time.Hour}).Concat(
			connect.ReadLines(g, save(t, "quiet", ""), connect.ReadOptions{Follow: true, Interleave: true, EpochEvery: time.Hour}),
			connect.ReadLines(g, busy, connect.ReadOptions{EpochBytes: 1}))
	}).expect(slices.Repeat([]string{"a"}, 500)...)
}

func TestAQuietSourceKeepsUpWithTheHostAndNoMore(t *testing.T) {
	g, ctx := timely.NewGraph(), deadline(t)
	_, sent := timely.NewInput[int](g, "host")
	probe := timely.NewProbe(sent.Concat(connect.FromChannel(g, make(chan int), timely.Cadence{Every: time.Hour})))
	run, err := timely.Start(ctx, g, timely.Config{Workers: 2})
	must(t, err)
	defer run.Close()
	for range 100 {
		must(t, probe.Wait(ctx, run.Advance()))
	}
	if open := probe.Oldest(); open != 100 {
		t.Fatalf("epoch %d is open", open)
	}
}

func TestChannelToChannel(t *testing.T) {
	g, in, out := timely.NewGraph(), make(chan int), make(chan int)
	connect.ToChannel(timely.Map(connect.FromChannel(g, in, timely.Cadence{Every: quickly}), func(n int) int { return -n }), out)
	done := make(chan error)
	go func() { done <- timely.Run(deadline(t), g, timely.Config{Workers: 2}) }()
	for n := range 3 {
		if in <- n; <-out != -n {
			t.Errorf("%d did not come back", n)
		}
	}
	close(in)
	if _, open := <-out; open {
		t.Error("the channel is still open")
	}
	must(t, <-done)
}

func TestIteratorsEndEpochsByCount(t *testing.T) {
	epochs, err := byEpoch(t, 2, func(g *timely.Graph) timely.Stream[int] {
		return connect.FromSeq(g, slices.Values([]int{1, 2, 3, 4, 5}), timely.Cadence{Records: 2, Every: time.Hour})
	})
	expect(t, []string{fmt.Sprint(epochs)}, err, "map[0:[1 2] 1:[3 4] 2:[5]]")
}

func TestAnIteratorsFailureEndsTheComputation(t *testing.T) {
	_, err := gather(t, 2, func(g *timely.Graph) timely.Stream[int] {
		return connect.FromSeq2(g, func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, io.EOF) }, timely.Cadence{})
	})
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	_, err = gather(t, 2, func(g *timely.Graph) timely.Stream[int] {
		return connect.FromSeq(g, func(func(int) bool) { panic("broken") }, timely.Cadence{})
	})
	expectError(t, err, "broken", "live_test.go")
}

func TestAnEndlessIteratorIsStopped(t *testing.T) {
	stopped := make(chan struct{})
	p := startTap(t, timely.Config{Workers: 1}, func(g *timely.Graph) timely.Stream[int] {
		return connect.FromSeq(g, func(yield func(int) bool) {
			defer close(stopped)
			for n := 0; yield(n); {
				n++
			}
		}, timely.Cadence{Records: 1})
	})
	p.expect("0", "1", "2")
	must(t, p.run.Close())
	<-stopped
}
