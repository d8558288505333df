package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/scope"
	api "github.com/gyre/gyre/worker"
)

const (
	// maxSetbacks is how many attempts in a row may lose a process before they have
	// committed a checkpoint or run for setbacksForgotten.
	maxSetbacks       = 10
	setbacksForgotten = 10 * time.Minute
)

// A Job is one process's part in a computation: a series of attempts, each of which
// joins the other processes and calls the factories again. Another attempt follows
// a change of shape and, with checkpoints on, the loss of a process.
type Job struct {
	graph   *plan.Graph
	config  api.Config
	sim     *simulation // nil in a real run
	workers int         // in each process, at first
	changed func()
	finish  func(error) error

	ctx     context.Context
	cancel  context.CancelCauseFunc
	release func() bool // detaches the caller's context
	current atomic.Pointer[attempt]
	fate    fate
	durable atomic.Uint64
	first   atomic.Uint64 // the epoch at which the newest attempt began
	ready   chan struct{} // closed when some attempt has loaded its state
	done    chan struct{}

	mu       sync.Mutex
	status   api.RecoveryStatus
	shape    agreedShape
	wanted   *Reshaping
	setbacks int
}

// Hooks are called by a Job, from any goroutine. Either may be nil.
type Hooks struct {
	// Changed says that some method of the job has something new to report.
	Changed func()
	// Finish is called after the last attempt, with its error. If there was none,
	// Finish's own becomes the job's. With checkpoints on, process 0 also calls it
	// before it lets the others go, so that a crash inside it can be recovered from.
	Finish func(error) error
}

// Start checks the graph, joins the other processes and starts the workers. With
// checkpoints on, it also waits for them to load their state. Cancelling ctx stops them.
func Start(ctx context.Context, g *scope.Graph, config api.Config, hooks Hooks) (*Job, error) {
	graph := opaque.Open(*g)
	layout, err := layoutOf(config)
	if err = errors.Join(err, graph.Finish()); err != nil {
		return nil, err
	}
	if err := graph.CheckShape(layout.Processes, layout.Workers); err != nil {
		return nil, err
	}
	j := &Job{
		graph: graph, config: config, sim: simulationOf(config.Simulation), workers: layout.Workers, changed: hooks.Changed, finish: hooks.Finish,
		ready: make(chan struct{}), done: make(chan struct{}),
		shape: agreedShape{Shape: api.Shape{Workers: layout.Workers}}, status: api.RecoveryStatus{Enabled: config.Checkpoints.Store != nil},
	}
	if j.changed == nil {
		j.changed = func() {}
	}
	j.ctx, j.cancel = context.WithCancelCause(ctx)
	j.release = context.AfterFunc(ctx, func() { j.Stop(context.Cause(ctx)) })
	if err := j.attempt(nil); err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			err = j.explainAbsence(err)
		}
		j.release()
		j.cancel(err)
		return nil, err
	}
	if j.checkpointed() {
		if err := j.awaitReady(); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (j *Job) awaitReady() error {
	for sim := j.sim; sim != nil && !isClosed(j.ready) && !isClosed(j.done); {
		if !sim.Step() {
			j.Stop(errors.New("with checkpoints on, a simulated cluster must start process 0 first"))
		}
	}
	select {
	case <-j.ready:
	case <-j.done:
	}
	if isClosed(j.ready) {
		return nil
	}
	return j.Err()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// running notes that an attempt's workers have all loaded their state.
func (j *Job) running() {
	j.mu.Lock()
	if j.status.Recovering = false; !isClosed(j.ready) {
		close(j.ready)
	}
	if j.wanted != nil && sameShape(j.wanted.shape, j.shape.Shape) {
		j.settleLocked(nil)
	}
	wanted := j.wanted
	j.mu.Unlock()
	if wanted != nil {
		j.current.Load().askFor(wanted.shape)
	}
	j.changed()
}

// recovers reports whether another attempt can follow an error.
func (j *Job) recovers(err error) bool {
	return j.checkpointed() && errors.Is(err, exchange.ErrPeerLost) && j.ctx.Err() == nil
}

// follow starts the attempt after p, which has ended, or ends the job.
func (j *Job) follow(p *attempt) {
	err := p.Err()
	switch {
	case j.Err() != nil:
	case err == nil && p.reshaped.Load():
		if err = j.attempt(p.takePieces()); err == nil {
			return
		}
	case err != nil && j.recovers(err):
		if err = j.retry(p, err); err == nil {
			return
		} else if p.finishedAnyway() {
			err = nil
		}
	}
	j.end(err)
}

func (j *Job) retry(p *attempt, loss error) error {
	j.mu.Lock()
	if time.Since(p.started) > setbacksForgotten {
		j.setbacks = 0
	}
	j.setbacks++
	j.status.Restarts++
	j.status.Recovering = true
	setbacks := j.setbacks
	j.mu.Unlock()
	j.changed()
	if setbacks > maxSetbacks {
		// Not wrapped: whoever hears of this must not wait for another attempt.
		return fmt.Errorf("gave up after %d restarts without a new checkpoint: %s", maxSetbacks, loss.Error())
	}
	if err := j.attempt(nil); err != nil {
		return fmt.Errorf("%w, and joining again failed: %w", loss, err)
	}
	return nil
}

var errEnded = errors.New("the computation has ended")

func (j *Job) end(err error) {
	j.release()
	if err != nil && j.ctx.Err() != nil {
		err = context.Cause(j.ctx)
	}
	if err = j.fate.end(err); j.finish != nil {
		err = j.fate.end(j.finish(err))
	}
	j.mu.Lock()
	j.status.Recovering = false
	j.settleLocked(err)
	j.mu.Unlock()
	j.cancel(errEnded)
	close(j.done)
	j.changed()
}

// Stop ends the job with an error, in every process, unless it has ended already.
// It does not wait.
func (j *Job) Stop(err error) {
	if j.fate.fail(err) {
		j.cancel(err)
		if p := j.current.Load(); p != nil {
			p.Stop(err)
		}
		j.changed()
	}
}

// Err returns the failure that ends the job, if there has been one.
func (j *Job) Err() error { return j.fate.failure() }

// Done is closed once the job has completed or failed, and all its goroutines have
// finished.
func (j *Job) Done() <-chan struct{} { return j.done }

// SpareCores returns how many cores the workers leave, which is negative if they share.
func (j *Job) SpareCores() int { return j.current.Load().spare }

// Stall says what keeps the oldest open epoch from completing, or that the job is
// between attempts.
func (j *Job) Stall() string {
	p := j.current.Load()
	switch err := p.Err(); {
	case j.Status().Recovering && err != nil:
		return fmt.Sprintf("waiting for all processes to join again after: %v", err)
	case j.Status().Recovering:
		return "the checkpoint is being loaded"
	}
	return p.Stall()
}
