package engine

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	api "github.com/gyre/gyre/worker"
)

// defaultEvery is the time between checkpoints unless it is set.
const defaultEvery = 10 * time.Second

func (j *Job) checkpointed() bool { return j.config.Checkpoints.Store != nil }

// agreed describes what all processes must agree on.
func agreed(c api.Checkpoints) string {
	kept := "checkpoints"
	if c.Store == nil {
		kept = "no checkpoints"
	}
	return fmt.Sprintf("%s, version %q and parameters %q", kept, c.Version, c.Parameters)
}

// choose returns the checkpoint to resume from, which is saved or none.
func choose(c api.Checkpoints, graph []string, saved *snapshot.Checkpoint) (*snapshot.Checkpoint, error) {
	err := compare(c, graph, saved)
	if err != nil && c.StartOver {
		return nil, nil
	}
	return saved, err
}

// compare names the first difference that rules out resuming from a checkpoint.
func compare(c api.Checkpoints, graph []string, saved *snapshot.Checkpoint) error {
	differ := func(what, then, now string) error {
		return fmt.Errorf("%w: %s was %s and is now %s", api.ErrIncompatible, what, then, now)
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

// Status returns the job's status.
func (j *Job) Status() api.RecoveryStatus {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status
}

func (j *Job) record(change func(*api.RecoveryStatus)) {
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
