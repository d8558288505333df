package worker

import (
	"errors"
	"time"

	"github.com/gyre/gyre/timely/checkpoint"
)

// Checkpoints makes a computation survive crashes. The zero value takes none.
type Checkpoints struct {
	// Store is where they are kept. A computation that finds one there resumes from
	// it, on any number of workers and processes.
	Store checkpoint.Store
	// Every is the time between them: 10 s by default. If it is negative, they are
	// taken only on request and at the end. A [Simulation] has no clock, and
	// otherwise takes them as often as it can.
	Every time.Duration
	// Version names the dataflow's logic, which the engine cannot see. Change it
	// whenever saved state would no longer mean the same.
	Version string
	// Parameters are the settings that results depend on. A checkpoint that was taken
	// with others is refused, and so is a process that has others, even with no Store.
	Parameters map[string]string
	// Rebuild accepts a checkpoint of another Version. Input collections and the
	// positions of sources are loaded, and all else is computed again.
	Rebuild bool
	// StartOver discards a checkpoint that would be refused, and runs from epoch 0.
	// To destinations it is a new job, whose every epoch they are given. It suits
	// programs whose sources can read all their input again.
	StartOver bool
}

// ErrIncompatible is matched by the error for a checkpoint of another dataflow,
// version or parameters.
var ErrIncompatible = errors.New("the checkpoint is of another computation")

// RecoveryStatus is how far checkpoints have got, as one process sees it.
type RecoveryStatus struct {
	// Enabled reports that checkpoints are on.
	Enabled bool
	// Recovering is set from the loss of a process until the state is loaded again.
	Recovering bool
	// Durable is the first epoch that no checkpoint covers.
	Durable uint64
	// Taken is when the newest checkpoint was committed, or zero if there is none.
	Taken time.Time
	// Checkpoints and Restarts count what has happened since this process started.
	Checkpoints, Restarts int
	// Pause is how long the last checkpoint or rescale kept the workers from running.
	Pause time.Duration
	// Bytes is how much state the last checkpoint wrote, before compression.
	Bytes int64
}
