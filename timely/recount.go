package timely

import (
	"fmt"
	"slices"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// A recount checks the epochs that a subscriber skips after a rollback, because it has
// given them already. A source may end its epochs elsewhere on replay, and records that
// moved to a skipped epoch would be lost. Inputs keep their boundaries: see audit.
type recount struct {
	on      bool
	given   progress.TimeMap[int] // records, by epoch that is not durable; outlasts attempts
	missing progress.TimeMap[int] // of those, how many this attempt has not repeated
}

func isSource(s *plan.Stage) bool { return len(s.Inputs) == 0 && s.Kind != plan.Input && !s.Internal }

func (r *recount) start(v *Vertex, in *scope.Scope) {
	impl := opaque.Open(*v)
	if r.on = v.Checkpointed() && impl.Host.Processes > 1 && slices.ContainsFunc(opaque.Open(*in).Graph.Stages, isSource); !r.on {
		return
	}
	impl.OnDurable = func() error {
		for t, n := r.given.First(); n != nil && t.Epoch < impl.Host.Durable; t, n = r.given.First() {
			r.given.Take(t)
		}
		return nil
	}
	_ = impl.OnDurable()
	r.missing = progress.TimeMap[int]{}
	for t, n := range r.given.All() {
		r.repeat(t, -*n)
	}
}

func (r *recount) add(t Time, records int) {
	if r.on {
		n, _ := r.given.Put(t)
		*n = records
	}
}

func (r *recount) repeat(t Time, records int) {
	if r.on {
		n, _ := r.missing.Put(t)
		*n -= records
	}
}

// check fails if an epoch before open has not had as many records as it was given with.
func (r *recount) check(open uint64) error {
	for t, n := r.missing.First(); n != nil && t.Epoch < open; t, n = r.missing.First() {
		if missing := r.missing.Take(t); missing != 0 {
			then := r.given.Take(t)
			return fmt.Errorf("epoch %d was shown with %d records, and has %d after a process was lost: "+
				"if a source does not replay the same epochs, read results with Durable or Deliver", t.Epoch, then, then-missing)
		}
	}
	return nil
}
