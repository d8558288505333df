package connect_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

func textsOf(t *testing.T, path string, opts connect.ReadOptions) ([]string, error) {
	return gather(t, 2, func(g *timely.Graph) timely.Stream[note] {
		return timely.Filter(connect.Read[note](g, path, opts), func(n note) bool { return n.Text != "" })
	})
}

func TestASparseKeyMayComeAnywhere(t *testing.T) {
	plain := strings.Repeat(`{"id":1}`+"\n", 40_000)
	path := save(t, "a.jsonl", plain)
	for _, opts := range []connect.ReadOptions{{}, {Follow: true}, {Interleave: true}} {
		_, err := textsOf(t, path, opts)
		expectError(t, err, `a.jsonl:1: there is no key "Text" among "id"`)
	}
	appendTo(t, filepath.Join(filepath.Dir(path), "b.jsonl"), plain+`{"id":2,"text":"late"}`)
	got, err := textsOf(t, filepath.Join(filepath.Dir(path), "*.jsonl"), connect.ReadOptions{})
	expect(t, got, err, "{2 late}")
}

func TestAMistypedKeyIsNoticedInASlowPipe(t *testing.T) {
	w := stdin(t)
	p := startTap(t, timely.Config{Workers: 1}, func(g *timely.Graph) timely.Stream[note] {
		return connect.Read[note](g, "-", connect.ReadOptions{EpochEvery: quickly})
	})
	_, err := w.WriteString(`{"id":1,"txet":"a"}` + "\n")
	must(t, err)
	p.expect("{1 }")
	must(t, w.Close())
	_, err = p.next()
	expectError(t, err, `there is no key "Text" among "id", "txet"`)
}

func TestAFollowerJudgesKeysOnlyAtItsFirstStart(t *testing.T) {
	path := save(t, "log", `{"id":0}`+"\n")
	g := timely.NewGraph()
	notes := connect.Read[note](g, path, connect.ReadOptions{Follow: true, EpochEvery: quickly})
	marks := make(chan note, 8)
	connect.ToChannel(timely.Filter(notes, func(n note) bool { return n.ID != 1 }), marks)
	c, err := timely.Start(deadline(t), g, timely.Config{Workers: 1})
	must(t, err)
	defer c.Close()
	for id := 2; id < 5; id++ {
		if _, open := <-marks; !open {
			t.Fatal(c.Wait(deadline(t)))
		}
		must(t, c.Rescale(deadline(t), timely.Shape{Workers: id}))
		appendTo(t, path, strings.Repeat(`{"id":1}`+"\n", 40_000)+fmt.Sprintf(`{"id":%d}`+"\n", id))
	}
	if last := <-marks; last.ID != 4 {
		t.Fatal(last, c.Wait(deadline(t)))
	}
}
