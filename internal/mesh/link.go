package mesh

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// beatInterval spaces heartbeats so that a lost peer has missed ten in a row.
func beatInterval(silence time.Duration) time.Duration { return max(silence/10, time.Millisecond) }

// A link is the connection to one peer. From the top, bytes pass through a
// lane's queue or decoder, the yamux session, TLS if any, and the socket.
type link struct {
	mesh    *Mesh
	peer    int
	session *session
	conn    net.Conn // socket, or TLS over it
	socket  *socket
	beat    time.Duration // between heartbeats; suits the less patient end

	sender
	receiver

	ended   chan struct{} // closed once the link is of no more use
	endOnce sync.Once

	goodbyes atomic.Int32 // ours, and the peer's on each lane
}

// finished reports whether both sides have said all their goodbyes.
func (l *link) finished() bool { return l.goodbyes.Load() == 1+int32(lanes) }

// newLink starts yamux on a connection that has joined. It blocks until the
// peer has done the same or the connection's deadline passes.
func newLink(m *Mesh, c *candidate) (*link, error) {
	session, err := openSession(c.conn, c.dialed)
	if err != nil {
		return nil, err
	}
	if err := c.socket.stopBlocking(c.conn != c.socket); err != nil {
		session.close()
		return nil, err
	}
	l := &link{mesh: m, peer: c.peer, session: session, conn: c.conn, socket: c.socket, ended: make(chan struct{})}
	l.beat = beatInterval(min(m.silence, c.theirs.Silence))
	l.remote = !c.socket.loopback()
	l.wakeWriter = make(chan struct{}, 1)
	l.wakeReader = make(chan struct{}, 1)
	return l, nil
}

// beatLoop sends heartbeats and listens for the peer's. It counts beats rather
// than reading the clock, so a pause of this process is not held against the peer.
func (l *link) beatLoop() {
	ticker := time.NewTicker(l.beat)
	defer ticker.Stop()
	var missed time.Duration
	var traffic uint64
	for {
		select {
		case <-ticker.C:
		case <-l.ended:
			return
		}
		l.out[Progress].add(kindHeartbeat, nil, nil)
		l.flush()

		if l.heard.Swap(false) || l.delivering.Load() || !l.mesh.started.Load() {
			missed = 0
		} else if missed += l.beat; missed >= l.mesh.silence {
			l.lose(fmt.Errorf("silent for %v", l.mesh.silence))
		}

		before := traffic
		if traffic = l.out[Data].frames.Load() + l.in[Data].frames.Load(); traffic == before {
			l.trimQueues()
			l.trimDecoders()
		}
	}
}

// lose ends a link whose connection is gone, which is no failure after the goodbyes.
func (l *link) lose(cause error) {
	if !l.finished() {
		l.mesh.fail(l.mesh.lost(l.peer, cause))
	}
	l.end()
}

// end hangs up and stops the link's goroutines.
func (l *link) end() {
	l.endOnce.Do(func() {
		close(l.ended)
		l.socket.interrupt()
		l.session.interrupt()
	})
}

func (l *link) hasEnded() bool {
	select {
	case <-l.ended:
		return true
	default:
		return false
	}
}

// close frees an ended link. It keeps both locks, so that a late Poll or Flush
// cannot touch a descriptor that has been reused.
func (l *link) close() {
	l.reading.Lock()
	l.writing.Lock()
	l.session.close()
	l.socket.release()
}
