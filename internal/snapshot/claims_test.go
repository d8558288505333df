package snapshot_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/internal/storetest"
	"github.com/gyre/gyre/timely/checkpoint"
)

// manyAttempts is more than a store keeps the claims of.
const manyAttempts = 40

func TestRestartsLeaveNoTrail(t *testing.T) {
	w := newWriter(t)
	var objects [3]int
	for i := range objects {
		for range manyAttempts {
			must(t, w.log.Attempt().Finish(t.Context(), w.store))
			w.reopen()
		}
		objects[i], _ = w.size()
	}
	if objects[2] != objects[0] || w.log.Attempt().Number != 3*manyAttempts+1 {
		t.Errorf("the store had %v objects, by attempt %d", objects, w.log.Attempt().Number)
	}
}

// A store may fail between any two deletions.
func TestEveryEarlierAttemptStaysFencedWhileClaimsAreDeleted(t *testing.T) {
	store := checkpoint.Memory()
	var earlier []snapshot.Attempt
	deletions := 0
	view := &storetest.Faulty{Store: store, Decide: func(c storetest.Call) storetest.Fault {
		if c.Op == "Delete" && strings.Contains(c.Name, "attempt") {
			deletions++
			for _, a := range earlier {
				if err := a.Check(t.Context(), store); !errors.Is(err, snapshot.ErrFenced) {
					t.Errorf("before deleting %s, attempt %d gets %v", c.Name, a.Number, err)
				}
			}
		}
		return storetest.None
	}}
	claims := map[string][]byte{}
	for range manyAttempts {
		log, _, err := snapshot.Open(t.Context(), store)
		must(t, err)
		earlier = append(earlier, log.Attempt())
		for name, data := range storetest.Contents(t, store) {
			if strings.Contains(name, "attempt") {
				claims[name] = data
			}
		}
	}
	for name := range storetest.Contents(t, store) {
		delete(claims, name)
	}
	storetest.Put(t, store, claims) // as if no deletion had succeeded
	_, _, err := snapshot.Open(t.Context(), view)
	if must(t, err); deletions < 2 {
		t.Errorf("%d claims were deleted", deletions)
	}
}

// A run freezes before one of its calls, and wakes when its claim's name is free again.
func TestARunThatSleepsThroughManyOthersAtEveryStep(t *testing.T) {
	atEveryStep(t, func(t *testing.T, s stretch, store snapshot.Store, step int) *storetest.Faulty {
		var last *writer
		var resumed uint64
		frozen := &storetest.Faulty{Store: store, Decide: func(c storetest.Call) storetest.Fault {
			if c.Step == step {
				for range manyAttempts {
					_, _, err := snapshot.Open(t.Context(), store)
					must(t, err)
				}
				last, resumed = takeOver(t, store, 0)
			}
			return storetest.None
		}}
		durable, err := job.Run(t.Context(), frozen, s.last)
		if last == nil || last.log.Attempt().Check(t.Context(), store) != nil { // the sleeper came last
			must(t, err)
			job.Recover(t, store, s.last, s.last+1)
			return frozen
		}
		if err != nil && !errors.Is(err, snapshot.ErrFenced) || durable > resumed || err == nil && resumed != s.last {
			t.Fatalf("was told that epoch %d is durable (%v), and its successors resumed from %d", durable, err, resumed)
		}
		last.commit()
		last.check()
		return frozen
	})
}
