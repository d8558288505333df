package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

var job = storetest.Job{Seed: 7}

// A stretch is some epochs of the job, and the store as it was before them.
type stretch struct {
	before     map[string][]byte
	from, last uint64
}

// stretches returns the first few epochs, and a later few that include a compaction.
func stretches(t *testing.T) []stretch {
	store := checkpoint.Memory()
	for from := uint64(1); from < 100; from++ {
		_, err := job.Run(t.Context(), store, from)
		must(t, err)
		s := stretch{storetest.Contents(t, store), from, from + 3}
		var manifests atomic.Int32
		_, err = job.Run(t.Context(), &storetest.Faulty{Store: storeOf(t, s.before), Decide: func(c storetest.Call) storetest.Fault {
			if c.Op == "Create" && strings.Contains(c.Name, "manifest") {
				manifests.Add(1)
			}
			return storetest.None
		}}, s.last)
		must(t, err)
		if manifests.Load() > 4 { // more than Open and the commits
			return []stretch{{last: 3}, s}
		}
	}
	t.Fatal("the job never compacts")
	return nil
}

// atEveryStep runs each stretch once for each call that it makes on the store.
func atEveryStep(t *testing.T, test func(t *testing.T, s stretch, store snapshot.Store, step int) *storetest.Faulty) {
	for _, s := range stretches(t) {
		for step, reached := 0, true; reached; step++ {
			reached = false
			t.Run(fmt.Sprint("from ", s.from, " step ", step), func(t *testing.T) {
				reached = test(t, s, storeOf(t, s.before), step).Stats().Calls > step
			})
		}
	}
}

func TestStoreFailsAtEveryStep(t *testing.T) {
	for _, fault := range storetest.Failures {
		for _, inject := range []func(snapshot.Store, int, storetest.Fault) *storetest.Faulty{storetest.FailAt, storetest.CrashAt} {
			atEveryStep(t, func(t *testing.T, s stretch, store snapshot.Store, step int) *storetest.Faulty {
				faulty := inject(store, step, fault)
				durable, err := job.Run(t.Context(), faulty, s.last)
				if hit := faulty.Stats().Calls > step; hit != errors.Is(err, storetest.ErrInjected) {
					t.Fatalf("%v: fault injected: %v, error: %v", fault, hit, err)
				}
				job.Recover(t, store, max(durable, s.from), s.last+1)
				requireNoOrphans(t, store)
				return faulty
			})
		}
	}
}

// requireNoOrphans checks that loading the checkpoint reads every segment and manifest.
func requireNoOrphans(t *testing.T, store snapshot.Store) {
	var read sync.Map
	_, err := snapshot.Verify(t.Context(), &storetest.Faulty{Store: store, Decide: func(c storetest.Call) storetest.Fault {
		read.Store(c.Name, true)
		return storetest.None
	}})
	must(t, err)
	for name := range storetest.Contents(t, store) {
		if _, ok := read.Load(name); !ok && !strings.Contains(name, "attempt") {
			t.Fatalf("%s is not needed, but is still there", name)
		}
	}
}

func TestRequestIsRepeatedAtEveryStep(t *testing.T) {
	atEveryStep(t, func(t *testing.T, s stretch, store snapshot.Store, step int) *storetest.Faulty {
		faulty := storetest.FailAt(store, step, storetest.Repeat)
		_, err := job.Run(t.Context(), faulty, s.last)
		must(t, err)
		job.Recover(t, store, s.last, s.last+1)
		return faulty
	})
}

// A run freezes before one of its calls. Another starts, and gets far enough to have
// deleted the manifests that the first knows of. Then the first wakes.
func TestSecondRunAtEveryStep(t *testing.T) {
	for _, ahead := range []uint64{0, 1, 12} {
		atEveryStep(t, func(t *testing.T, s stretch, store snapshot.Store, step int) *storetest.Faulty {
			// The second run makes other changes than the first would, so neither can pass for the other.
			var second *writer
			var claimed atomic.Bool
			var overtaken bool
			var resumed uint64
			frozen := &storetest.Faulty{Store: store, Decide: func(c storetest.Call) storetest.Fault {
				if c.Step == step {
					overtaken = claimed.Load()
					if overtaken {
						second, resumed = takeOver(t, store, ahead)
					} else if _, err := job.Run(t.Context(), store, s.from+min(ahead, 2)); err != nil {
						t.Error(err)
					}
				}
				if c.Op == "Create" {
					claimed.Store(true)
				}
				return storetest.None
			}}
			durable, err := job.Run(t.Context(), frozen, s.last)
			if !overtaken { // the other run came first
				must(t, err)
				job.Recover(t, store, s.last, s.last+1)
				return frozen
			}
			if err != nil && !errors.Is(err, snapshot.ErrFenced) {
				t.Fatalf("got %v, want ErrFenced", err)
			} else if durable > resumed || err == nil && resumed != s.last {
				t.Fatalf("was told that epoch %d is durable (%v), but its successor resumed from %d", durable, err, resumed)
			}
			second.commit()
			second.check()
			return frozen
		})
	}
}

func takeOver(t *testing.T, store snapshot.Store, commits uint64) (*writer, uint64) {
	log, c, err := snapshot.Open(t.Context(), store)
	must(t, err)
	epoch, err := job.Check(t.Context(), c)
	must(t, err)
	w := &writer{t: t, store: &storetest.Faulty{Store: store}, log: log, model: job.At(epoch)}
	for i := range int(commits) {
		for _, key := range slices.Collect(maps.Keys(w.model)) {
			w.replace(key, noise(i, 10))
		}
		w.append(key(i), noise(i, 10))
		w.commit()
	}
	return w, epoch
}

// Two runs take turns, a call at a time, in a seeded order.
func TestInterleavedRuns(t *testing.T) {
	s := stretches(t)[1]
	for seed := range 60 {
		store := storeOf(t, s.before)
		turns := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
		done := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
		var durable [2]uint64
		var errs [2]error
		for i := range 2 {
			go func() {
				defer close(done[i])
				durable[i], errs[i] = job.Run(t.Context(), &storetest.Faulty{Store: store, Decide: func(storetest.Call) storetest.Fault {
					<-turns[i]
					return storetest.None
				}}, s.last)
			}()
		}
		for _, b := range noise(seed, 30) {
			for range 1 + b>>5 {
				select {
				case turns[b%2] <- struct{}{}:
				case <-done[b%2]:
				}
			}
		}
		for i := range 2 {
			close(turns[i])
		}
		for i := range 2 {
			if <-done[i]; errs[i] != nil && !errors.Is(errs[i], snapshot.ErrFenced) {
				t.Fatalf("seed %d: %v", seed, errs[i])
			}
		}
		if errs[0] != nil && errs[1] != nil {
			t.Fatalf("seed %d: both runs were fenced", seed)
		}
		job.Recover(t, store, max(durable[0], durable[1]), s.last+1)
	}
}

func TestFullDisk(t *testing.T) {
	const last = 20
	for capacity, full := int64(1), true; full; capacity += 101 {
		store := checkpoint.Memory()
		durable, err := job.Run(t.Context(), &storetest.Faulty{Store: store, Capacity: capacity}, last)
		if full = errors.Is(err, syscall.ENOSPC); !full {
			must(t, err)
		}
		job.Recover(t, store, durable, last+1)
	}
}

func TestHalfWrittenFirstCheckpointIsIgnored(t *testing.T) {
	w := newWriter(t)
	w.replace(key(0), []byte("one part of two"))
	w.write()
	_, c, err := snapshot.Open(t.Context(), w.store)
	if c != nil || err != nil {
		t.Fatalf("resumed from %v, %v", c, err)
	}
	requireNoOrphans(t, w.store)
}

func TestEveryFlipAndCut(t *testing.T) {
	const last = 3
	store := checkpoint.Memory()
	job.Recover(t, store, 0, last)
	good := storetest.Contents(t, store)
	newest := slices.Max(slices.DeleteFunc(slices.Collect(maps.Keys(good)), func(name string) bool { return !strings.Contains(name, "manifest") }))
	try := func(name string, data []byte) {
		bad := maps.Clone(good)
		if bad[name] = data; data == nil {
			delete(bad, name)
		}
		store := storeOf(t, bad)
		_, verdict := snapshot.Verify(t.Context(), store)
		durable, err := job.Run(t.Context(), store, last)
		if (verdict == nil) != (err == nil) {
			t.Fatalf("%s: Verify says %v, and resuming %v", name, verdict, err)
		}
		if err == nil && durable == last && !strings.Contains(name, "manifest") {
			return
		}
		if !errors.Is(err, snapshot.ErrDamaged) || !strings.Contains(err.Error(), name) {
			t.Fatalf("%s: resumed from epoch %d with error %v", name, durable, err)
		}
		if strings.Contains(name, "manifest") && !maps.EqualFunc(storetest.Contents(t, store), bad, bytes.Equal) {
			t.Fatalf("%s: the damaged store was changed", name)
		}
		storetest.Put(t, store, map[string][]byte{name: good[name]})
		job.Recover(t, store, last, last)
	}
	for name, data := range good {
		for i := range data {
			flipped := slices.Clone(data)
			flipped[i] ^= 1 << (i % 8)
			try(name, flipped)
			try(name, data[:i])
		}
		if name != newest { // without it, nothing shows that there was a later checkpoint
			try(name, nil)
		}
	}
}

func TestReadingBesideARun(t *testing.T) {
	s := stretches(t)[1]
	for step, reached := 0, true; reached; step++ {
		store := storeOf(t, s.before)
		reached = false
		c, err := snapshot.Verify(t.Context(), &storetest.Faulty{Store: store, Decide: func(c storetest.Call) storetest.Fault {
			if c.Step == step {
				takeOver(t, store, 3)
				reached = true
			}
			return storetest.None
		}})
		if err != nil || c == nil {
			t.Fatalf("step %d: %v", step, err)
		}
	}
}

func TestVerifyEndsBesideARunThatOutpacesIt(t *testing.T) {
	w := newWriter(t)
	churn := func() {
		w.replace(key(1), []byte("short-lived"))
		w.commit()
	}
	verify := func(when func(storetest.Call) bool) error {
		_, err := snapshot.Verify(t.Context(), &storetest.Faulty{Store: w.store, Decide: func(c storetest.Call) storetest.Fault {
			if when(c) {
				churn()
			}
			return storetest.None
		}})
		return err
	}
	churn()
	err := verify(func(c storetest.Call) bool { return strings.Contains(c.Name, "segment") })
	if err == nil || !strings.Contains(err.Error(), "faster than") {
		t.Errorf("got %v", err)
	}

	w.replace(key(0), []byte("lasting"))
	w.replace(key(1), nil)
	w.commit()
	for name := range storetest.Contents(t, w.store) {
		if strings.Contains(name, "segment") {
			must(t, w.store.Delete(t.Context(), name))
		}
	}
	if err := verify(func(c storetest.Call) bool { return c.Op == "List" }); !errors.Is(err, snapshot.ErrDamaged) {
		t.Errorf("got %v, want ErrDamaged", err)
	}
}

func TestJoin(t *testing.T) {
	w := newWriter(t)
	first := w.log.Attempt()
	if c, err := snapshot.Join(t.Context(), w.store, first); c != nil || err != nil {
		t.Fatalf("joined %v, %v", c, err)
	}
	w.replace(key(0), []byte("a"))
	w.commit()
	w.replace(key(0), []byte("b"))
	stale := w.write()
	w.reopen()

	second, other := w.log.Attempt(), newWriter(t)
	if second.Number != 2 || second.Job != first.Job || other.log.Attempt().Job == first.Job {
		t.Errorf("attempts %v and %v, and %v on another store", first, second, other.log.Attempt())
	}
	if c, err := snapshot.Join(t.Context(), w.store, second); err != nil || c.Number != 1 {
		t.Errorf("joined %v, %v", c, err)
	}
	if _, err := snapshot.Join(t.Context(), w.store, first); !errors.Is(err, snapshot.ErrFenced) {
		t.Errorf("an old attempt joined: %v", err)
	}
	for _, store := range []snapshot.Store{checkpoint.Memory(), other.store} {
		if _, err := snapshot.Join(t.Context(), store, first); err == nil || !strings.Contains(err.Error(), "do not share") {
			t.Errorf("joined another store: %v", err)
		}
	}
	if err := w.log.Commit(t.Context(), snapshot.Description{}, stale); err == nil {
		t.Error("committed an earlier attempt's receipt")
	}
}

func TestEmptiedStoreFailsTheNextCommit(t *testing.T) {
	w := newWriter(t)
	for name := range storetest.Contents(t, w.store) {
		must(t, w.store.Delete(t.Context(), name))
	}
	if err := w.log.Commit(t.Context(), snapshot.Description{}); err == nil || !strings.Contains(err.Error(), "emptied") {
		t.Errorf("got %v", err)
	}
}
