package connect_test

import (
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
