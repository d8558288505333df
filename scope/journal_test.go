package scope_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyre/gyre/scope"
)

// chunks is a state's only part, as the engine would keep it.
type chunks []string

func (c *chunks) Replace(_ int, chunk []byte) { *c = chunks{string(chunk)} }
func (c *chunks) Append(_ int, chunk []byte)  { *c = append(*c, string(chunk)) }
func (*chunks) Full() bool                    { return false }

// text is a state that grows at its end.
type text struct {
	whole, added []byte
	journal      scope.Journal
}

func (t *text) add(s string) {
	t.whole = append(t.whole, s...)
	if t.added = append(t.added, s...); !t.journal.Note(len(s), len(t.whole)/2) {
		t.added = nil
	}
}

func (t *text) Save(w scope.StateWriter) error {
	chunk := t.added
	if t.journal.Whole(w) {
		chunk = append([]byte(nil), t.whole...)
	}
	t.journal.Write(w, 0, chunk)
	t.added = nil
	return nil
}

func (t *text) Load(_ int, chunk []byte) error {
	t.whole = append(t.whole, chunk...)
	t.journal.Loaded(len(chunk))
	return nil
}

func ExampleJournal() {
	var state text
	var saved chunks
	for _, change := range []string{"abcd", "e", "fg", "hijk"} {
		state.add(change)
		err := state.Save(&saved) // as the engine does, for a checkpoint
		fmt.Println(saved, err)
	}
	// Output:
	// [abcd] <nil>
	// [abcd e] <nil>
	// [abcd e fg] <nil>
	// [abcdefghijk] <nil>
}

func TestAJournalBoundsItsChainAcrossRestores(t *testing.T) {
	var saved chunks
	longest, want := 0, strings.Repeat("-", 10_000)
	state := &text{whole: []byte(want)}
	for i := range 1000 {
		state.add("x")
		if want += "x"; state.Save(&saved) != nil || strings.Join(saved, "") != want {
			t.Fatalf("save %d is wrong", i)
		}
		if longest = max(longest, len(saved)); i%100 == 0 {
			state = new(text)
			for _, chunk := range saved {
				_ = state.Load(0, []byte(chunk))
			}
		}
	}
	if longest != 257 {
		t.Errorf("the longest chain has %d chunks, want a whole one and 256 more", longest)
	}
}
