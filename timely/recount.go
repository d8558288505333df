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
	on    bool
	given progress.TimeMap[digest] // by epoch that is not durable; outlasts attempts
	again progress.TimeMap[digest] // what this attempt has repeated of those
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
	r.again = progress.TimeMap[digest]{}
	for t := range r.given.All() {
		r.again.Put(t)
	}
}

func (r *recount) add(t Time, records digest) {
	given, _ := r.given.Put(t)
	*given = records
}

func (r *recount) repeat(t Time, records digest) {
	again, _ := r.again.Put(t)
	*again = again.plus(records)
}

// check fails if an epoch before open has not had the records that it was given with.
func (r *recount) check(open uint64) error {
	for t, again := r.again.First(); again != nil && t.Epoch < open; t, again = r.again.First() {
		var then digest
		if given := r.given.Find(t); given != nil {
			then = *given
		}
		if now := r.again.Take(t); now != then {
			return fmt.Errorf("epoch %d was shown with %d records, and has %s after a process was lost: "+
				"if a source does not replay the same epochs, or results vary from run to run, read them with Durable or Deliver; "+
				"for sums of floats that do not vary, use timely.Sum or exact.Sum",
				t.Epoch, then.Records, now.unlike(then))
		}
	}
	return nil
}
