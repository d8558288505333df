package worker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/timely/checkpoint"
)

// defaultEvery is the time between checkpoints unless it is set.
const defaultEvery = 10 * time.Second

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
	// with others is refused.
	Parameters map[string]string
	// Rebuild accepts a checkpoint of another Version. Input collections and the
	// positions of sources are loaded, and all else is computed again.
	Rebuild bool
	// StartOver runs from epoch 0 rather than refuse a checkpoint, and then replaces
	// it. To destinations it is a new job, whose every epoch they are given. It suits
	// programs whose sources can read all their input again.
	StartOver bool
}

// ErrIncompatible is matched by the error for a checkpoint of another dataflow,
// version or parameters.
var ErrIncompatible = errors.New("the checkpoint is of another computation")

func (c Checkpoints) on() bool { return c.Store != nil }

// agreed describes what all processes must agree on.
func (c Checkpoints) agreed() string {
	if !c.on() {
		return "no checkpoints"
	}
	return fmt.Sprintf("checkpoints of version %q with parameters %q", c.Version, c.Parameters)
}

// choose returns the checkpoint to resume from, which is saved or none.
func (c Checkpoints) choose(graph []string, saved *snapshot.Checkpoint) (*snapshot.Checkpoint, error) {
	err := c.compare(graph, saved)
	if err != nil && c.StartOver {
		return nil, nil
	}
	return saved, err
}

// compare names the first difference that rules out resuming from a checkpoint.
func (c Checkpoints) compare(graph []string, saved *snapshot.Checkpoint) error {
	differ := func(what, then, now string) error {
		return fmt.Errorf("%w: %s was %s and is now %s", ErrIncompatible, what, then, now)
	}
	switch {
	case saved == nil, saved.Version != c.Version && c.Rebuild:
		return nil
	case saved.Version != c.Version:
		return differ("the version", strconv.Quote(saved.Version), strconv.Quote(c.Version))
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Parameters)), maps.Keys(saved.Parameters))
	slices.Sort(names)
	for _, name := range names {
		if then, now := parameter(saved.Parameters, name), parameter(c.Parameters, name); then != now {
			return differ(name, then, now)
		}
	}
	for i := range max(len(graph), len(saved.Graph)) {
		if then, now := line(saved.Graph, i), line(graph, i); then != now {
			then, now = contrast(then, now)
			return differ(fmt.Sprintf("stage %d of the dataflow", i), then, now)
		}
	}
	return nil
}

func parameter(parameters map[string]string, name string) string {
	if value, set := parameters[name]; set {
		return strconv.Quote(value)
	}
	return "not set"
}

func line(graph []string, i int) string {
	if i < len(graph) {
		return "[" + graph[i] + "]"
	}
	return "absent"
}

// contrast shortens two lines to their start and what lies around their first difference.
func contrast(a, b string) (string, string) {
	const around = 8 // words
	as, bs, same := strings.Fields(a), strings.Fields(b), 0
	for same < min(len(as), len(bs)) && as[same] == bs[same] {
		same++
	}
	shorten := func(words []string) string {
		if len(words) > same+around {
			words = append(words[:same+around], "...]")
		}
		if same > 2*around {
			words = slices.Replace(words, around, same-around, "...")
		}
		return strings.Join(words, " ")
	}
	return shorten(as), shorten(bs)
}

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

// Status returns the job's status.
func (j *Job) Status() RecoveryStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status
}

func (j *Job) record(change func(*RecoveryStatus)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.status)
}

// Durable returns the first epoch that no checkpoint covers, or progress.Never once
// the final one is committed.
func (j *Job) Durable() uint64 { return j.durable.Load() }

// First returns the epoch at which the newest attempt began.
func (j *Job) First() uint64 { return j.first.Load() }

// A Request is a wish for a checkpoint, which lasts as long as one attempt.
type Request struct {
	process *attempt
	after   uint64
	epoch   atomic.Uint64
	made    atomic.Bool
}

// Request asks for a checkpoint, once the epochs before after are complete, of those
// and all others that this process has begun.
func (j *Job) Request(after uint64) *Request {
	r := &Request{process: j.current.Load(), after: after}
	r.process.workers[0].post(func(w *worker) { w.cut.requests = append(w.cut.requests, r) })
	return r
}

// Served reports that the checkpoint is committed.
func (r *Request) Served() bool { return r.made.Load() && r.process.job.Durable() >= r.epoch.Load() }

// Lapsed reports that another attempt has begun, which knows nothing of the request.
func (r *Request) Lapsed() bool { return r.process != r.process.job.current.Load() }

func (p *attempt) hurry() { p.tell(0, hurryTag, nil) }
