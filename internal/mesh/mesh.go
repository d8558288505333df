// Package mesh carries frames between the processes of a cluster, with one TCP
// connection a pair and one yamux stream a lane.
//
// Waking a thread costs more than a loopback packet, so callers do the work:
// Flush writes to the sockets and Poll reads from them, both without blocking.
// Goroutines step in only when a socket is full or nobody polls.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/exchange"
)

// A Lane is an ordered stream of frames to a peer. Lanes overtake each other.
type Lane uint8

// The lanes. Progress does not queue behind Data.
const (
	Data Lane = iota
	Progress
	lanes
)

// abortGrace is how long Abort waits for peers to take its message.
const abortGrace = time.Second

// A Handler receives what peers send. Its methods run on the mesh's goroutines
// or inside Poll. They must not block; they may call Send and Flush, but not
// Abort or Close.
type Handler interface {
	// Frame delivers a frame, which is valid only during the call. Calls for
	// one peer are never concurrent. An error fails the mesh.
	Frame(from int, lane Lane, frame []byte) error

	// Fail reports the first failure, unless Abort came before it. The mesh
	// then drops frames, and its owner must still call Abort or Close.
	Fail(err error)
}

// LaneStats counts one lane's frames and their bytes before compression.
type LaneStats struct {
	FramesSent, BytesSent         uint64
	FramesReceived, BytesReceived uint64
}

// Stats is indexed by Lane and summed over peers.
type Stats [lanes]LaneStats

// A Mesh is one attempt's connections to all other processes.
// Its methods are safe for concurrent use.
type Mesh struct {
	hosts   []string
	notes   [][]byte
	silence time.Duration
	links   []*link // by process; nil for this one
	peers   []*link // links without the nil

	neighbours bool // some peer is on this machine
	courtesy   courtesy

	handler Handler
	started atomic.Bool

	broken   atomic.Bool   // frames are dropped from now on
	err      error         // why; readable once failed is closed
	failed   chan struct{} // closed after broken is set
	stop     chan struct{}
	start    sync.Once
	shutdown sync.Once
	tasks    sync.WaitGroup
}

// Note returns the note in a process's Hello.
func (m *Mesh) Note(process int) []byte { return m.notes[process] }

// Start begins delivering frames to h. Only the first call counts.
func (m *Mesh) Start(h Handler) {
	m.start.Do(func() {
		m.handler = h
		m.started.Store(true)
		for _, l := range m.peers {
			m.tasks.Go(l.readLoop)
		}
		m.tasks.Go(func() {
			select {
			case <-m.failed:
			case <-m.stop:
			}
			err := m.failure()
			if _, own := errors.AsType[*aborted](err); err != nil && !own {
				h.Fail(err)
			}
		})
	})
}

// Send queues head followed by body as one frame for another process. It keeps
// neither slice and never waits for the peer, so the caller bounds what is
// queued. A large frame may leave at once; a small one waits for Flush.
// A frame over MaxFrame fails the mesh.
func (m *Mesh) Send(to int, lane Lane, head, body []byte) {
	if size := len(head) + len(body); size > MaxFrame {
		m.fail(fmt.Errorf("sending to process %d: %w", to, frameTooLarge(size)))
	} else if !m.broken.Load() {
		m.links[to].send(lane, head, body)
	}
}

// Flush pushes out what is queued. What a socket cannot take now follows in
// the background.
func (m *Mesh) Flush() {
	for _, l := range m.peers {
		if l.unflushed.Load() {
			l.flush()
		}
	}
}

// Poll delivers, on the calling goroutine, frames that have arrived, and
// reports whether anything had. It does not wait.
func (m *Mesh) Poll() bool {
	if !m.started.Load() {
		return false
	}
	arrived := false
	for _, l := range m.peers {
		if l.poll() {
			arrived = true
		}
	}
	if m.neighbours {
		m.courtesy.polled(arrived)
	}
	return arrived
}

// Park says that a caller of Poll is about to sleep. Without it, the next
// frames may wait a millisecond or two for the mesh to see that polling stopped.
func (m *Mesh) Park() {
	m.courtesy.parked()
	for _, l := range m.peers {
		if l.polled.Swap(false) || l.resting.Load() {
			signal(l.wakeReader)
		}
	}
}

// Stats returns the traffic so far.
func (m *Mesh) Stats() Stats {
	var s Stats
	for _, l := range m.peers {
		for lane := range s {
			s[lane].FramesSent += l.out[lane].frames.Load()
			s[lane].BytesSent += l.out[lane].bytes.Load()
			s[lane].FramesReceived += l.in[lane].frames.Load()
			s[lane].BytesReceived += l.in[lane].bytes.Load()
		}
	}
	return s
}

// aborted is the failure of a mesh whose owner called Abort.
type aborted struct{ cause error }

func (a *aborted) Error() string { return fmt.Sprint(a.cause) }
func (a *aborted) Unwrap() error { return a.cause }

// Abort tells every peer that this process stops with err, and closes the mesh
// without sending the queued data. Peers get a *exchange.PeerError with err's
// text. If err holds a PeerError it is passed on as such, so that all blame the
// same process, and a loss stays a loss whichever news comes first.
func (m *Mesh) Abort(err error) {
	m.fail(&aborted{err})
	m.shutdown.Do(func() { m.abort(err) })
}

// Close sends what is queued, waits until every peer has closed too and all
// their frames are delivered, and closes the mesh. If the mesh fails or ctx
// ends first, it aborts and returns the cause.
func (m *Mesh) Close(ctx context.Context) error {
	m.shutdown.Do(func() {
		m.Start(discard{})
		m.Park()
		if m.failure() == nil {
			for _, l := range m.peers {
				l.sayGoodbye()
			}
		}
		for _, l := range m.peers {
			select {
			case <-l.ended:
			case <-m.failed:
			case <-ctx.Done():
				m.fail(fmt.Errorf("waiting for process %d (%s) to finish: %w", l.peer, m.hosts[l.peer], context.Cause(ctx)))
			}
		}
		if err := m.failure(); err != nil {
			m.abort(err)
			return
		}
		m.release()
	})
	return m.failure()
}

func (m *Mesh) abort(err error) {
	m.Start(discard{})
	m.Park()
	notice := encodeAbort(err)
	for _, l := range m.peers {
		l.sayAbort(notice)
	}
	// Closing a socket with unread input resets it, which could destroy the
	// notice. A peer hangs up as soon as it has read it.
	grace, cancel := context.WithTimeout(context.Background(), abortGrace)
	defer cancel()
	for _, l := range m.peers {
		select {
		case <-l.ended:
		case <-grace.Done():
		}
	}
	m.release()
}

// release closes every link and waits for every goroutine.
func (m *Mesh) release() {
	close(m.stop)
	for _, l := range m.peers {
		l.end()
	}
	m.tasks.Wait()
	for _, l := range m.peers {
		l.close()
	}
}

func (m *Mesh) fail(err error) {
	if m.broken.CompareAndSwap(false, true) {
		m.err = err
		close(m.failed)
	}
}

func (m *Mesh) failure() error {
	if !m.broken.Load() {
		return nil
	}
	<-m.failed
	return m.err
}

func (m *Mesh) blame(process int, err error) error {
	return &exchange.PeerError{Process: process, Address: m.hosts[process], Err: err}
}

// lost keeps only the text of cause, so that a loss never matches io.EOF.
func (m *Mesh) lost(process int, cause error) error {
	return m.blame(process, fmt.Errorf("%w: %s", exchange.ErrPeerLost, cause.Error()))
}

// discard is the handler of a mesh that closes before it starts.
type discard struct{}

func (discard) Frame(int, Lane, []byte) error { return nil }
func (discard) Fail(error)                    {}

// signal leaves a token in c, which has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
