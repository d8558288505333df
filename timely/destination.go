package timely

import (
	"context"
	"math"
)

// NoPosition is what Open returns for a [Destination] whose position does not outlast
// its process. It is given again whatever the checkpoint does not know it to have.
const NoPosition uint64 = math.MaxUint64

// A Destination is a transactional sink: a place outside the computation that takes
// each epoch's records exactly once, whatever crashes. See [Deliver].
//
// It keeps a position, the first epoch that it does not have, and changes that
// together with its records or not at all. The engine calls it in process 0, never
// from two goroutines at once. An error ends the computation.
type Destination[T any] interface {
	// Open returns the position that this job last committed, or 0 for a job that
	// it has not seen. It discards whatever a crash left uncommitted, and makes
	// every later Commit of the job's earlier attempts fail.
	Open(ctx context.Context, attempt Attempt) (position uint64, err error)
	// Commit adds the records and moves the position to next, atomically and
	// durably. The epochs are in order, from the position up to next. Those with no
	// records are left out, and there is always at least one. The records may be
	// edited, and are valid until Commit returns.
	Commit(ctx context.Context, epochs []Epoch[T], next uint64) error
	// Close follows each Open that succeeded. With finished, the computation has
	// ended and everything is committed. Otherwise it failed, or another Open follows.
	Close(finished bool) error
}

// An Attempt is one stretch of a job, from a start or restore to the end or a crash.
type Attempt struct {
	// Job is the same for all attempts that share checkpoints, and differs between
	// jobs; a run that starts over is a new one. Without checkpoints it is empty:
	// nothing will resume, so a Destination starts at position 0 and need not store it.
	Job string
	// Number is greater than that of each earlier attempt of the job.
	Number uint64
	// Epoch is the epoch that it starts at: 0 unless it resumes from a checkpoint.
	Epoch uint64
}
