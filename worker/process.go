package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/scope"
)

// A Process is one process's part in one attempt at a computation.
type Process struct {
	graph   *plan.Graph
	layout  vertex.Layout
	spare   int // cores
	pools   vertex.Pools
	workers []*worker
	network *network // nil in a lone process
	sim     *Simulation

	ctx     context.Context
	cancel  context.CancelCauseFunc
	release func() bool // detaches the caller's context
	changed func()
	stopped atomic.Bool // by a failure
	ending  atomic.Bool // some worker has seen the end
	running atomic.Int32
	drained chan struct{} // closed when the last worker exits
	done    chan struct{}

	mu    sync.Mutex
	err   error
	ended bool
}

// Start checks the graph, joins the other processes and starts the workers.
// Cancelling ctx stops them. It calls changed, from any goroutine, when
// [Process.Err] or [Process.Done] has something new to say.
func Start(ctx context.Context, g *scope.Graph, config Config, changed func()) (*Process, error) {
	graph := opaque.Open(*g)
	layout, err := config.layout()
	if err = errors.Join(err, graph.Finish()); err != nil {
		return nil, err
	}
	if err := graph.CheckShape(layout.Processes, layout.Workers); err != nil {
		return nil, err
	}
	p := &Process{
		graph: graph, layout: layout, sim: config.Simulation, changed: changed,
		spare:   spareCores(config.Cluster, layout.Workers),
		drained: make(chan struct{}), done: make(chan struct{}),
	}
	var joined *mesh.Mesh
	if layout.Processes > 1 && p.sim == nil {
		sizes := fmt.Sprintf("batches of %d bytes and queues of %d", layout.BatchBytes, layout.QueueBytes)
		joined, err = mesh.Connect(ctx, config.Cluster, mesh.Hello{Workers: layout.Workers, Graph: append(graph.Fingerprint(), sizes)})
		if err != nil {
			return nil, err
		}
	}
	p.ctx, p.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	for i := range layout.Workers {
		p.workers = append(p.workers, newWorker(p, i))
	}
	p.running.Store(int32(layout.Workers))
	if joined != nil {
		p.network = newNetwork(p, joined)
	}
	p.release = context.AfterFunc(ctx, func() { p.Stop(context.Cause(ctx)) })
	if p.sim != nil {
		p.sim.add(p)
		return p, nil
	}
	if joined != nil {
		joined.Start(p.network)
	}
	for _, w := range p.workers {
		go w.run()
	}
	go p.supervise(joined)
	return p, nil
}

// supervise tells the other processes how this one ended.
func (p *Process) supervise(joined *mesh.Mesh) {
	if joined != nil {
		select {
		case <-p.ctx.Done():
		case <-p.drained:
		}
		if err := p.Err(); err != nil {
			joined.Abort(err)
		} else if err := joined.Close(p.ctx); err != nil {
			p.Stop(err)
		}
	}
	<-p.drained
	p.end()
}

var errEnded = errors.New("the computation has ended")

func (p *Process) end() {
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	p.release()
	p.cancel(errEnded)
	close(p.done)
	p.changed()
}

// Stop ends the attempt with an error, in every process, unless it has ended
// already. It does not wait.
func (p *Process) Stop(err error) {
	p.mu.Lock()
	first := p.err == nil && !p.ended
	if first {
		p.err = err
		p.stopped.Store(true)
	}
	p.mu.Unlock()
	if first {
		p.cancel(err)
		p.ringAll()
		p.changed()
	}
}

func (p *Process) ringAll() {
	for _, w := range p.workers {
		w.host.Bell.Ring()
	}
}

// Err returns the first failure so far, or nil.
func (p *Process) Err() error {
	if !p.stopped.Load() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Done is closed once the attempt has completed or failed, and all its goroutines
// have finished.
func (p *Process) Done() <-chan struct{} { return p.done }

// Roomy reports whether a goroutine can spin without taking a worker's core.
func (p *Process) Roomy() bool { return p.spare > 0 }
