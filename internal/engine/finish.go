package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/progress"
)

// The processes of a cluster cannot all leave at one instant, so one may be lost when the
// others have gone. Process 0 therefore notes the end in the store before it dismisses any.

// finishPatience is how long the store has to say whether the job has finished.
const finishPatience = 10 * time.Second

// recordFinish is for process 0, once all output is committed.
func (p *attempt) recordFinish() {
	if p.layout.Processes > 1 {
		// Without the note, a late loss is only reported as any other.
		_ = p.origin.Load().attempt.Finish(p.ctx, p.job.config.Checkpoints.Store)
	}
}

// finishedAttempt returns the number of the store's newest attempt if that ran the job to its
// end, and otherwise 0. It is for when the other processes have not joined.
func (j *Job) finishedAttempt() uint64 {
	if !j.checkpointed() || j.ctx.Err() != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(j.ctx, finishPatience)
	defer cancel()
	number, _ := snapshot.Finished(ctx, j.config.Checkpoints.Store) // the join's error stands
	return number
}

// finishedAnyway reports that an attempt which ended with a loss had nothing left to do, here
// or elsewhere.
func (p *attempt) finishedAnyway() bool {
	if slices.ContainsFunc(p.workers, func(w *worker) bool { return w.host.Durable != progress.Never }) {
		return false
	}
	return p.job.finishedAttempt() == p.origin.Load().attempt.Number
}

// explainAbsence adds to the error of a first join. That cannot be a success even if the job
// has finished: this may be a new run, with more input, whose other processes are late.
func (j *Job) explainAbsence(err error) error {
	if j.finishedAttempt() == 0 {
		return err
	}
	return fmt.Errorf("%w; the store's last run finished and committed all its output, so if this process "+
		"replaces one of that run, it is not needed", err)
}
