package static

import (
	"slices"
	"testing"

	"github.com/gyre/gyre/timely/graph/graphio"
)

func TestNamesWithOneHashKeepTheirOwnSlots(t *testing.T) {
	d := new(dictionary[graphio.Name]) // whose hashes are all 0
	findNames(d, []graphio.Name{"a", "b", "a", "", "b"})
	if got := d.slots[:5]; !slices.Equal(got, []uint32{0, 1, 0, 2, 1}) || !slices.Equal(d.ids, []graphio.Name{"a", "b", ""}) {
		t.Errorf("slots %v, ids %q", got, d.ids)
	}
}
