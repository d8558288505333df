package snapshot_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

const newestV1 = "gyre-manifest-000000000004"

// version1 returns a stored checkpoint that every release must read. Never regenerate it.
func version1(t testing.TB) map[string][]byte {
	return storetest.Contents(t, checkpoint.Dir("../../timely/checkpoint/testdata/v1"))
}

func TestVersion1(t *testing.T) {
	w := &writer{t: t, store: &storetest.Faulty{Store: storeOf(t, version1(t))}, model: storetest.Model{
		{Stage: "read", State: "positions", Part: -1}: {"at 9"},
	}}
	for part := range 19 {
		w.model[snapshot.Key{Stage: "count", State: "totals", Part: part}] = []string{fmt.Sprint("part ", part)}
	}
	w.model[snapshot.Key{Stage: "count", State: "totals"}] = []string{"part 0", strings.Repeat("gyre ", 200), ""}
	want := snapshot.Description{
		Epoch: 9, Time: time.Date(2027, 1, 4, 12, 0, 9, 0, time.UTC), Extra: []byte("extra"), Version: "v1",
		Graph: []string{"read", "count <- read"}, Parameters: map[string]string{"job": "wordcount"}, Processes: 2, Workers: 3,
	}
	if c := w.check(); !reflect.DeepEqual(c.Description, want) || c.Number != 2 {
		t.Errorf("checkpoint %d is described as %+v", c.Number, c.Description)
	}
	w.reopen()
	w.append(key(0), []byte("more"))
	w.commit()
	w.check()
}

// seal gives a manifest's contents a right checksum.
func seal(contents []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(contents), crc32.Checksum(contents, crc32.MakeTable(crc32.Castagnoli)))
}

func TestUnknownVersion(t *testing.T) {
	contents := version1(t)
	contents["gyre-manifest-000000000005"] = seal([]byte("GYREMANI\x02\x00\x00\x00anything"))
	store := storeOf(t, contents)
	_, _, err := snapshot.Open(t.Context(), store)
	if !errors.Is(err, snapshot.ErrFormat) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if !reflect.DeepEqual(storetest.Contents(t, store), contents) {
		t.Error("the store was changed")
	}
}

func TestFilesOfAnotherStore(t *testing.T) {
	other := checkpoint.Memory()
	job.Recover(t, other, 0, 1)
	for _, name := range []string{"gyre-manifest-000000000002", newestV1} {
		contents := version1(t)
		contents[name] = storetest.Contents(t, other)["gyre-manifest-000000000002"]
		if _, err := snapshot.Latest(t.Context(), storeOf(t, contents)); !errors.Is(err, snapshot.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzManifest gets past the checksum, as a faulty writer would.
func FuzzManifest(f *testing.F) {
	contents := version1(f)
	good := contents[newestV1][:len(contents[newestV1])-4]
	for i := range good {
		f.Add(good[:i])
		f.Add(slices.Concat(good[:i], []byte{0xff}, good[i+1:]))
	}
	f.Add([]byte("GYREMANI\x01\x00\x00\x00\x0b\xff\xff\xff\xff\x0f")) // claims to unpack to 4 GiB
	f.Fuzz(func(t *testing.T, data []byte) {
		contents[newestV1] = seal(data)
		_, err := snapshot.Verify(t.Context(), storeOf(t, contents))
		if err != nil && !errors.Is(err, snapshot.ErrDamaged) && !errors.Is(err, snapshot.ErrFormat) {
			t.Error(err)
		}
	})
}
