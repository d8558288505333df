package engine

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/progress"
	api "github.com/gyre/gyre/worker"
)

// keeper is process 0's part in cuts. It orders one at a time, and commits those
// that are checkpoints.
type keeper struct {
	process *attempt
	log     *snapshot.Log // used by one background task at a time
	stale   bool          // the store's parts are not what the state was loaded from

	mu       sync.Mutex
	due      bool       // a checkpoint is wanted
	final    bool       // the last one is
	shape    *api.Shape // another shape is
	busy     bool
	order    order
	receipts []snapshot.Receipt
	bytes    int64
}

// A receipt says that one worker's changes are in the store.
type receipt struct {
	Epoch  uint64
	Bytes  int64
	Stored snapshot.Receipt
}

// An outcome says that all before an epoch is in a checkpoint.
type outcome struct {
	Order order
	Epoch uint64
	Bytes int64
	Taken time.Time // zero if the checkpoint before had it all
}

// want notes a wish, and orders a cut if none is under way.
func (k *keeper) want(wish func(*keeper)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if wish(k); k.final {
		k.shape = nil
	}
	if k.busy || !k.due && !k.final && k.shape == nil {
		return
	}
	k.order = order{Round: k.order.Round + 1, Final: k.final, Shape: k.shape}
	k.busy, k.due, k.shape, k.receipts, k.bytes = true, false, nil, nil, 0
	k.process.tellAll(orderTag, encode(k.order))
}

// release allows the next cut, if the attempt goes on.
func (k *keeper) release() {
	k.want(func(k *keeper) {
		k.busy = k.order.Final || k.order.Shape != nil && k.process.job.checkpointed()
	})
}

func (k *keeper) tick() {
	p := k.process
	every := cmp.Or(p.job.config.Checkpoints.Every, defaultEvery)
	if every < 0 {
		return
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			// Ticks during a checkpoint are dropped, so that a slow store does not
			// make them continuous.
			k.want(func(k *keeper) { k.due = k.due || !k.busy })
		case <-p.drained:
			return
		}
	}
}

// collect takes a worker's receipt, and commits once it has them all.
func (k *keeper) collect(r receipt) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.receipts, k.bytes = append(k.receipts, r.Stored), k.bytes+r.Bytes
	if len(k.receipts) == k.process.layout.Peers() {
		done, receipts := outcome{Order: k.order, Epoch: r.Epoch, Bytes: k.bytes}, k.receipts
		k.process.background(func() error { return k.commit(done, receipts) })
	}
}

func (k *keeper) commit(done outcome, receipts []snapshot.Receipt) error {
	p := k.process
	settings, stale := p.job.config.Checkpoints, k.stale
	k.log.Drop(func(key snapshot.Key) bool { return stale || isPending(key) })
	k.stale, done.Taken = false, time.Now()
	err := k.log.Commit(p.ctx, snapshot.Description{
		Epoch: done.Epoch - 1, Time: done.Taken, Version: settings.Version, Parameters: settings.Parameters,
		Graph: p.graph.Fingerprint(), Processes: p.layout.Processes, Workers: p.layout.Workers,
	}, receipts...)
	if err != nil {
		return fmt.Errorf("committing the checkpoint of epoch %d: %w", done.Epoch-1, err)
	}
	k.announce(done)
	if done.Order.Shape == nil {
		// The checkpoint is sound either way, and the next Tidy does what this one leaves.
		_ = k.log.Tidy(p.ctx)
	}
	k.release()
	return nil
}

func (k *keeper) announce(done outcome) {
	k.mu.Lock()
	done.Order = k.order
	k.mu.Unlock()
	k.process.tellAll(outcomeTag, encode(done))
}

// obey passes an order on to the workers.
func (p *attempt) obey(o order) {
	if o.Final {
		// The last progress may come after every marker, and must wake the workers.
		p.ending.Store(true)
	}
	p.postAll(func(w *worker) { w.cut.orders, w.cut.attentive = append(w.cut.orders, o), true })
}

// learn passes an outcome on to the workers and the host program.
func (p *attempt) learn(done outcome) {
	j := p.job
	if !done.Taken.IsZero() {
		j.record(func(s *api.RecoveryStatus) {
			s.Durable, s.Taken, s.Bytes = done.Epoch, done.Taken, done.Bytes
			s.Checkpoints++
			j.setbacks = 0
		})
	}
	durable := done.Epoch
	if done.Order.Final {
		durable = progress.Never
	}
	if done.Order.Shape != nil {
		p.reshape(*done.Order.Shape)
	}
	j.durable.Store(max(durable, j.durable.Load()))
	p.postAll(func(w *worker) { w.cut.durable, w.cut.over = durable, w.cut.over || done.Order.Shape != nil })
	j.changed()
}
