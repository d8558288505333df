package engine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
)

// transport is a mesh, or a Simulation's stand-in for one.
type transport interface {
	Send(to int, lane mesh.Lane, head, body []byte)
	Flush()
	Poll() bool
	Park()
}

// network turns letters for other processes into frames, and back. A frame is a
// letterKind and then, for progress, the updates. For data and credit it goes on
// with the connector, sender, receiver and cost, and for data with the time and batch.
type network struct {
	process   *attempt
	transport transport
	peers     []peer // by process

	mu          sync.Mutex // keeps each worker's batches in order
	accumulator track.Accumulator
	frame       []byte

	telling sync.Mutex // keeps the frames of a control message together
	closed  bool

	progressFrames, progressBytes atomic.Uint64
}

// peer is the reading side for one process. Its frames arrive one at a time.
type peer struct {
	outbox   []outbox // to each local worker
	decoders []func([]byte) (shape.Slice, error)
	updates  []track.Update
	control  []byte // the start of a control message
}

func newNetwork(p *attempt, t transport) *network {
	n := &network{process: p, transport: t, peers: make([]peer, p.layout.Processes)}
	for process := range n.peers {
		if process != p.layout.Process {
			for _, w := range p.workers {
				n.peers[process].outbox = append(n.peers[process].outbox, outbox{queue: w.listen()})
			}
			n.peers[process].decoders = make([]func([]byte) (shape.Slice, error), len(p.graph.Connectors))
		}
	}
	return n
}

// broadcast takes a worker's batch, and reports whether it queued any frame.
func (n *network) broadcast(updates []track.Update) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process.layout.Workers > 1 {
		if updates = n.accumulator.Add(updates); len(updates) == 0 {
			return false
		}
	}
	n.frame = track.AppendUpdates(append(n.frame[:0], byte(progressLetter)), updates)
	for process := range n.peers {
		if process != n.process.layout.Process {
			n.transport.Send(process, mesh.Progress, n.frame, nil)
		}
	}
	others := uint64(len(n.peers) - 1)
	n.progressFrames.Add(others)
	n.progressBytes.Add(others * uint64(len(n.frame)))
	return true
}

func (w *worker) address(kind letterKind, to int, connector int32, cost int) []byte {
	w.head, w.dirty = append(w.head[:0], byte(kind)), true
	for _, field := range [...]int{int(connector), w.host.Index, to, cost} {
		w.head = binary.AppendUvarint(w.head, uint64(field))
	}
	return w.head
}

// Transmit implements vertex.Runtime.
func (w *worker) Transmit(to int, m *vertex.Message, body []byte) {
	w.head = progress.AppendTime(w.address(dataLetter, to, m.Connector, int(m.Cost)), m.Time)
	w.bulk = w.bulk || int(m.Cost) > w.host.BatchBytes/2
	w.process.network.transport.Send(to/w.host.Workers, mesh.Data, w.head, body)
}

func (w *worker) transmitCredit(to int, connector int32, cost int) {
	w.process.network.transport.Send(to/w.host.Workers, mesh.Progress, w.address(creditLetter, to, connector, cost), nil)
}

// Fail implements mesh.Handler.
func (n *network) Fail(err error) { n.process.Stop(err) }

var errFrame = errors.New("it does not fit the graph")

// Frame implements mesh.Handler.
func (n *network) Frame(from int, _ mesh.Lane, frame []byte) error {
	err := errFrame
	if len(frame) > 0 {
		switch kind := letterKind(frame[0]); kind {
		case progressLetter:
			err = n.readProgress(&n.peers[from], frame[1:])
		case markerLetter:
			err = n.readMarker(&n.peers[from], frame[1:])
		case controlLetter:
			err = n.readControl(from, frame[1:])
		case dataLetter, creditLetter:
			err = n.readAddressed(from, kind, frame[1:])
		}
	}
	if err != nil {
		return fmt.Errorf("process %d sent a bad frame: %w", from, err)
	}
	return nil
}

func (n *network) readProgress(from *peer, frame []byte) (err error) {
	if from.updates, err = track.ReadUpdates(from.updates[:0], frame); err != nil {
		return err
	}
	stages := n.process.graph.Stages
	for _, u := range from.updates {
		if s := u.Location.Stage(); s >= len(stages) || u.Time.Depth() != stages[s].Scope.Depth {
			return errFrame
		}
	}
	for local, w := range n.process.workers {
		from.outbox[local].addProgress(from.updates)
		from.outbox[local].publish(w)
	}
	return nil
}

func (n *network) readAddressed(process int, kind letterKind, frame []byte) error {
	var fields [4]int
	for i := range fields {
		field, size := binary.Uvarint(frame)
		if size <= 0 || field > math.MaxInt32 {
			return errFrame
		}
		fields[i], frame = int(field), frame[size:]
	}
	p, peer := n.process, &n.peers[process]
	connector, from, to, cost := fields[0], fields[1], fields[2], fields[3]
	if connector >= len(p.graph.Connectors) || from/p.layout.Workers != process || !p.layout.IsLocal(to) {
		return errFrame
	}
	c, local := p.graph.Connectors[connector], to%p.layout.Workers
	if kind == creditLetter {
		if to >= c.From.Stage.Workers(p.layout.Peers()) {
			return errFrame
		}
		peer.outbox[local].addCredit(from, int32(connector), cost)
	} else {
		t, body, err := progress.ReadTime(frame)
		if err != nil || t.Depth() != c.To.Scope.Depth || to >= c.To.Workers(p.layout.Peers()) {
			return errFrame
		}
		if peer.decoders[connector] == nil {
			peer.decoders[connector] = c.Decoder(&p.pools, p.layout)
		}
		batch, err := peer.decoders[connector](body)
		if err != nil {
			return err
		}
		peer.outbox[local].addMessage(&vertex.Message{
			Time: t, Batch: batch, Connector: int32(connector), From: int32(from), Cost: int32(cost),
		})
	}
	peer.outbox[local].publish(p.workers[local])
	return nil
}

// progressSent returns how many frames and bytes of progress this process has
// sent to others.
func (p *attempt) progressSent() (frames, bytes uint64) {
	if p.network == nil {
		return 0, 0
	}
	return p.network.progressFrames.Load(), p.network.progressBytes.Load()
}
