package mesh

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// pollLapse is how often a resting reader checks that workers still poll.
const pollLapse = time.Millisecond

// receiver is the incoming half of a link.
type receiver struct {
	reading    sync.Mutex // held to receive
	in         [lanes]inbound
	heard      atomic.Bool // bytes came since the last heartbeat
	delivering atomic.Bool // the handler, not the peer, is why none come
	polled     atomic.Bool // a worker polled since readLoop last looked
	resting    atomic.Bool // readLoop is leaving the socket to the workers
	wakeReader chan struct{}
}

type inbound struct {
	decoder
	closed        bool // by a goodbye
	frames, bytes atomic.Uint64
}

func (l *link) poll() bool {
	if !l.polled.Load() {
		l.polled.Store(true)
	}
	if !l.reading.TryLock() {
		return false
	}
	defer l.reading.Unlock()
	return l.receive()
}

// readLoop receives while no worker does. While one does, it keeps off the
// socket, where every packet would wake a thread for nothing.
func (l *link) readLoop() {
	lapse := time.NewTimer(pollLapse)
	defer lapse.Stop()
	for !l.hasEnded() {
		l.resting.Store(true)
		if l.socket.pollable() && l.polled.Swap(false) {
			lapse.Reset(pollLapse)
			select {
			case <-lapse.C:
			case <-l.wakeReader:
			case <-l.ended:
			}
			continue
		}
		l.resting.Store(false)
		l.reading.Lock()
		arrived := l.receive()
		l.reading.Unlock()
		if !arrived {
			if err := l.socket.awaitRead(); err != nil {
				l.lose(err)
			}
		}
	}
}

// receive delivers what the connection has ready, up to a buffer's worth, and
// reports whether there was anything.
func (l *link) receive() bool {
	if l.hasEnded() {
		return false
	}
	n, err := l.session.readFrom(l.conn)
	if n > 0 {
		l.heard.Store(true)
		l.delivering.Store(true)
		fault := l.deliver()
		l.delivering.Store(false)
		if fault != nil {
			l.mesh.fail(l.mesh.blame(l.peer, fault))
			l.end()
		} else if l.session.unwritten.Load() {
			l.flush() // a window update
		}
	}
	switch {
	case err == nil || errors.Is(err, errNotReady):
	case errors.Is(err, io.EOF):
		l.lose(errors.New("connection closed"))
	default:
		l.lose(err)
	}
	return n > 0
}

// deliver hands over the frames read so far. An error is the peer's fault.
func (l *link) deliver() error {
	ready, err := l.session.demultiplex()
	if err != nil {
		return err
	}
	for lane := range lanes {
		if ready[lane] == 0 {
			continue
		}
		in := &l.in[lane]
		if err := in.fill(l.session.streams[lane], ready[lane]); err != nil {
			return err
		}
		for {
			k, frame, ok, err := in.next()
			if ok {
				err = l.handle(lane, k, frame)
			}
			if err != nil {
				return err
			} else if !ok {
				break
			}
		}
	}
	return nil
}

func (l *link) handle(lane Lane, k kind, frame []byte) error {
	m, in := l.mesh, &l.in[lane]
	switch {
	case k == kindHeartbeat:
	case k == kindAbort:
		m.fail(m.decodeAbort(l.peer, frame))
		l.end()
	case k == kindGoodbye && in.closed:
		return errors.New("said goodbye twice")
	case k == kindGoodbye:
		in.closed = true
		l.goodbyes.Add(1)
		l.flush() // hangs up if this was the last
	case !in.closed && !m.broken.Load():
		in.frames.Add(1)
		in.bytes.Add(uint64(len(frame)))
		if err := m.handler.Frame(l.peer, lane, frame); err != nil {
			m.fail(fmt.Errorf("frame from process %d: %w", l.peer, err))
		}
	}
	return nil
}

// trimDecoders gives back the memory that a burst left behind.
func (l *link) trimDecoders() {
	if l.reading.TryLock() {
		defer l.reading.Unlock()
		for lane := range lanes {
			l.in[lane].trim()
		}
	}
}
