package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/plan"
	"github.com/gyre/gyre/internal/vertex"
)

// An attempt is one process's part in one run of a computation's workers.
type attempt struct {
	job     *Job
	graph   *plan.Graph
	shape   agreedShape
	layout  vertex.Layout
	spare   int // cores
	pools   vertex.Pools
	workers []*worker
	network *network // nil in a lone process
	sim     *simulation
	started time.Time

	ctx     context.Context
	cancel  context.CancelCauseFunc
	fate    fate
	ending  atomic.Bool // some worker has seen the end
	loading atomic.Int32
	running atomic.Int32
	drained chan struct{} // closed when the last worker exits
	tasks   sync.WaitGroup
	done    chan struct{}

	origin    atomic.Pointer[origin] // nil until the store has been opened
	keeper    keeper
	awaited   atomic.Uint64 // see Job.Awaited
	reshaped  atomic.Bool   // an attempt of another shape follows
	dismissed atomic.Bool   // process 0 has all that it needs

	piecesMu sync.Mutex
	pieces   pieces
	piecesAt uint64
}

// attempt joins the other processes and starts the workers: at the newest checkpoint
// if those are on, and otherwise at from, or at the beginning if that is nil.
func (j *Job) attempt(from *origin) error {
	joined, shape, err := j.join()
	if err != nil {
		return err
	}
	layout, shares, err := j.fit(shape.Shape)
	if err != nil {
		if joined != nil {
			joined.Abort(err)
		}
		return err
	}
	j.graph.Share(shares)
	p := &attempt{
		job: j, graph: j.graph, shape: shape, layout: layout, sim: j.sim, started: time.Now(),
		spare: spareCores(j.config.Cluster, layout.Workers), pieces: pieces{},
		drained: make(chan struct{}), done: make(chan struct{}),
	}
	p.keeper.process = p
	p.ctx, p.cancel = context.WithCancelCause(context.WithoutCancel(j.ctx))
	for i := range layout.Workers {
		p.workers = append(p.workers, newWorker(p, i))
	}
	p.loading.Store(int32(layout.Workers))
	p.running.Store(int32(layout.Workers))
	if joined != nil {
		p.network = newNetwork(p, joined)
	} else if layout.Processes > 1 {
		p.network = newNetwork(p, simulatedMesh{p.sim, p})
	}
	j.mu.Lock()
	j.shape = shape
	j.current.Store(p)
	j.mu.Unlock()
	if err := j.Err(); err != nil {
		p.Stop(err)
	}
	p.start(joined, from)
	j.changed()
	return nil
}

// join connects to the other processes, and learns the newest shape from them.
func (j *Job) join() (*mesh.Mesh, agreedShape, error) {
	j.mu.Lock()
	shape := j.shape
	j.mu.Unlock()
	config := j.config
	if j.sim != nil {
		return nil, j.sim.newest(shape), nil
	} else if config.Cluster.Processes() == 1 {
		return nil, shape, nil
	}
	layout, _ := layoutOf(config)
	sizes := fmt.Sprintf("batches of %d bytes and queues of %d", layout.BatchBytes, layout.QueueBytes)
	lines := slices.Concat([]string{agreed(config.Checkpoints)}, j.graph.Fingerprint(), []string{sizes})
	joined, err := mesh.Connect(j.ctx, config.Cluster, mesh.Hello{Workers: j.workers, Graph: lines, Note: encode(shape)})
	if err != nil {
		return nil, shape, err
	}
	for process := range layout.Processes {
		var theirs agreedShape
		if err := json.Unmarshal(joined.Note(process), &theirs); err != nil {
			joined.Abort(err)
			return nil, shape, err
		}
		if process == 0 || theirs.Changes > shape.Changes {
			shape = theirs
		}
	}
	return joined, shape, nil
}

func (p *attempt) start(joined *mesh.Mesh, from *origin) {
	checkpointed := p.job.checkpointed()
	if p.sim != nil {
		p.sim.add(p)
	}
	if !checkpointed {
		p.startAt(cmp.Or(from, &origin{}))
	} else if p.layout.Process == 0 {
		p.background(p.open)
	}
	if p.sim != nil {
		return
	}
	if checkpointed && p.layout.Process == 0 {
		p.tasks.Go(p.keeper.tick)
	}
	if joined != nil {
		joined.Start(p.network)
	}
	for _, w := range p.workers {
		go w.run()
	}
	go p.supervise(joined)
}

// supervise tells the other processes how this one ended.
func (p *attempt) supervise(joined *mesh.Mesh) {
	if joined != nil {
		select {
		case <-p.ctx.Done():
		case <-p.drained:
		}
		p.network.hush()
		if err := p.Err(); err != nil {
			joined.Abort(err)
		} else if err := joined.Close(p.ctx); err != nil {
			p.Stop(err)
		}
	}
	<-p.drained
	p.tasks.Wait()
	p.end()
}

func (p *attempt) end() {
	_ = p.fate.end(nil)
	p.cancel(errEnded)
	close(p.done)
	p.job.follow(p)
}

// Stop ends the attempt with an error, in every process, unless it has ended
// already. It does not wait.
func (p *attempt) Stop(err error) {
	recovers := p.job.recovers(err)
	if recovers && p.dismissed.Load() {
		return
	}
	if p.fate.fail(err) {
		p.cancel(err)
		p.ringAll()
		if !recovers {
			p.job.Stop(err)
		}
	}
}

func (p *attempt) ringAll() {
	for _, w := range p.workers {
		w.host.Bell.Ring()
	}
}

// Err returns the first failure so far, or nil.
func (p *attempt) Err() error { return p.fate.failure() }

// Done is closed once the attempt has completed or failed, and all its goroutines
// have finished.
func (p *attempt) Done() <-chan struct{} { return p.done }
