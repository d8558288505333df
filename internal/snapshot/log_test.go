package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(4) {
		job, store := storetest.Job{Seed: seed, MaxChunk: 200 << (seed % 4 * 2)}, checkpoint.Memory()
		durable := uint64(0)
		for _, last := range []uint64{1, 2, 40, 41, 150} {
			job.Recover(t, store, durable, last)
			durable = last
		}
		requireNoOrphans(t, store)
	}
}

func TestOrderWithinOneCommit(t *testing.T) {
	w := newWriter(t)
	w.append(key(0), []byte("old"))
	w.append(key(1), []byte("dropped"))
	w.append(key(2), []byte("dropped, then written"))
	w.commit()

	w.log.Drop(func(k snapshot.Key) bool { return k.Part > 0 })
	w.append(key(0), []byte("b"))
	first := w.write()
	w.append(key(0), []byte("lost"))
	w.replace(key(0), []byte("a"))
	w.append(key(2), nil)
	second := w.write()
	w.append(key(0), []byte("c"))
	w.commit(first, nil, second)
	w.model = storetest.Model{key(0): {"a", "b", "c"}, key(2): {""}}
	w.check()

	w.changes.Replace(key(0), []byte("x"))
	receipt := w.write()
	for range 2 { // the error sticks
		if err := w.log.Commit(t.Context(), snapshot.Description{}, receipt, receipt); err == nil {
			t.Fatal("two workers replaced one part")
		}
		receipt = nil
	}
	w.check()
}

// Workers may write for the next checkpoint while the last is being tidied.
func TestUncommittedWritesSurviveCleanup(t *testing.T) {
	w := newWriter(t)
	w.append(key(0), []byte("slow"))
	slow := w.write()
	for range 300 {
		w.commit()
	}
	w.commit(slow)
	w.check()
}

func TestWritesOfAFencedAttemptAreCleanedUp(t *testing.T) {
	w := newWriter(t)
	old := w.log.Attempt()
	w.reopen()
	var late snapshot.Changes
	late.Append(key(0), []byte("late"))
	_, err := late.Write(t.Context(), w.store, old)
	must(t, err)
	for range 300 {
		w.commit()
	}
	requireNoOrphans(t, w.store)
}

func TestCostFollowsTheChange(t *testing.T) {
	const commits, appends = 600, 4
	run := func(states int) (perCommit int64) {
		w, r := newWriter(t), rand.New(rand.NewPCG(1, 1))
		for i := range states * 256 {
			w.replace(snapshot.Key{Stage: fmt.Sprint("stage ", i/256), Part: i % 256}, noise(i, 1000))
		}
		w.commit()
		before, most := w.store.Stats().Written, 0
		for i := range commits {
			for range appends {
				w.append(snapshot.Key{Stage: fmt.Sprint("stage ", r.IntN(states)), Part: r.IntN(256)}, noise(i, 1+r.IntN(100)))
			}
			w.commit()
			objects, _ := w.size()
			most = max(most, objects)
		}
		perCommit = (w.store.Stats().Written - before) / commits
		t.Logf("%d states: %d bytes a commit, at most %d objects", states, perCommit, most)
		if w.check(); most > 80 {
			t.Errorf("%d objects piled up", most)
		}
		return perCommit
	}
	if small, large := run(2), run(20); large > 2*small || large > 3000 {
		t.Errorf("about 200 bytes of changes cost %d bytes in a small state and %d in one ten times as large", small, large)
	}
}

func TestUnchangedDescriptionIsNotWrittenAgain(t *testing.T) {
	w := newWriter(t)
	w.replace(key(0), []byte("a"))
	d := snapshot.Description{Graph: []string{string(noise(1, 10_000))}}
	must(t, w.log.Commit(t.Context(), d, w.write()))
	before := w.store.Stats().Written
	must(t, w.log.Commit(t.Context(), d))
	if written := w.store.Stats().Written - before; written > 100 || !slices.Equal(w.check().Graph, d.Graph) {
		t.Errorf("an empty commit wrote %d bytes, or lost the graph", written)
	}
}

// Each segment has one small chunk that lives for ever beside a large one that dies.
func TestMostlyDeadSegmentsAreNotPinned(t *testing.T) {
	const large = 100_000
	w := newWriter(t)
	for i := range 100 {
		w.replace(key(0), noise(i, large))
		w.append(key(1+i%3), noise(i, 20))
		w.commit()
		if _, size := w.size(); size > 3*large {
			t.Fatalf("after %d commits the store takes %d bytes for about %d", i, size, large)
		}
	}
	if w.check(); w.store.Stats().Written > 102*large {
		t.Errorf("wrote %d bytes", w.store.Stats().Written)
	}
}

func TestChainsOfAppendsAreJoined(t *testing.T) {
	w, r := newWriter(t), rand.New(rand.NewPCG(1, 1))
	for i := range 1500 {
		for part := range 8 {
			w.append(key(part), noise(i, 1<<r.IntN(1+i%8)))
		}
		w.commit()
	}
	before := w.store.Stats()
	_, err := snapshot.Latest(t.Context(), w.store)
	must(t, err)
	if read := w.store.Stats().Read - before.Read; read > 8000 {
		t.Errorf("the manifests of 12,000 chunks take %d bytes", read)
	}
	w.check()
}

func TestCompressionOnlyWhereItPays(t *testing.T) {
	w := newWriter(t)
	w.replace(key(0), noise(0, 1<<20))
	w.replace(key(1), bytes.Repeat([]byte("gyre"), 1<<18))
	w.replace(key(2), append(noise(0, 9000), make([]byte, 1000)...))
	w.commit()
	c := w.check()
	if sizes := []int64{c.Size(key(0)), c.Size(key(1)), c.Size(key(2))}; sizes[0] != 1<<20+4 || sizes[1] > 1000 || sizes[2] != 10_003 {
		t.Errorf("the parts take %v bytes", sizes)
	}
}

func TestLargeStateIsReadByRange(t *testing.T) {
	const size = 100_000
	w := newWriter(t)
	for part := range 256 {
		w.replace(key(part), noise(part, size))
	}
	for i := range 3 {
		w.append(key(256), noise(i, 9<<20))
	}
	w.commit()
	c := w.check()

	before, next := w.store.Stats(), 64
	must(t, c.Read(t.Context(), func(k snapshot.Key) bool { return k.Part/64 == 1 }, func(k snapshot.Key, chunk []byte) error {
		if k.Part != next || string(chunk) != w.model[k][0] {
			return fmt.Errorf("part %d is wrong or out of turn", k.Part)
		}
		next++
		_ = append(chunk, "must not reach the next chunk"...)
		return nil
	}))
	after := w.store.Stats()
	if next != 128 || after.Read-before.Read > 65*size || after.Reads-before.Reads > 3 {
		t.Errorf("loading up to part %d read %d bytes in %d requests", next, after.Read-before.Read, after.Reads-before.Reads)
	}

	refused := errors.New("refused")
	if err := c.Read(t.Context(), func(snapshot.Key) bool { return true }, func(snapshot.Key, []byte) error { return refused }); !errors.Is(err, refused) {
		t.Errorf("got %v, want the error of load", err)
	}
}
