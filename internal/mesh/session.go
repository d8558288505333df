package mesh

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// maxChunk is the most that one yamux frame carries, and so the most Data
	// that a Progress frame waits behind in this process.
	maxChunk = 128 << 10

	// window is so large that a stream never blocks. The engine's credits bound
	// the queues, and a lane is drained as soon as its bytes are read.
	window = 1 << 30

	// From the yamux specification: a header is version, type, two bytes of
	// flags, four of stream id and four of length.
	yamuxHeader       = 12
	yamuxData         = 0
	yamuxWindowUpdate = 1
)

// A session is a yamux session that touches no connection by itself. What
// yamux writes collects in a buffer until writeTo, so that several frames leave
// in one packet; it reads only whole frames, when demultiplex offers them, so
// that the caller knows how much each stream can give without blocking.
type session struct {
	mux     *yamux.Session
	streams [lanes]*yamux.Stream

	mu        sync.Mutex
	output    []byte // written by yamux
	spare     []byte
	unwritten atomic.Bool // output is not empty

	input    []byte // read from the connection; starts at a frame
	offered  []byte // the part of input that yamux has yet to read
	offer    chan []byte
	consumed chan struct{}
	feeding  bool // yamux owes a signal on consumed

	closed    chan struct{}
	closeOnce sync.Once
}

// openSession opens the lanes over conn, whose reads must block.
func openSession(conn io.ReadWriter, client bool) (*session, error) {
	s := &session{
		input:    make([]byte, 0, 2*(yamuxHeader+maxChunk)),
		offer:    make(chan []byte, 1),
		consumed: make(chan struct{}, 1),
		closed:   make(chan struct{}),
	}
	config := yamux.DefaultConfig()
	config.AcceptBacklog = int(lanes)
	config.EnableKeepAlive = false // too slow; links have heartbeats
	config.MaxStreamWindowSize = window
	config.ConnectionWriteTimeout = 1000 * time.Hour // writes go to memory
	config.StreamOpenTimeout = 0
	config.LogOutput = io.Discard
	start := yamux.Server
	if client {
		start = yamux.Client
	}
	var err error
	if s.mux, err = start((*sessionConn)(s), config); err != nil {
		return nil, err
	}
	for lane := range lanes {
		if err := s.openLane(conn, lane, client); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

// openLane trades one header each way: the client's SYN and the server's ACK.
func (s *session) openLane(conn io.ReadWriter, lane Lane, client bool) (err error) {
	hear := func() error {
		header := make([]byte, yamuxHeader)
		if _, err := io.ReadFull(conn, header); err != nil {
			return err
		}
		if header[1] != yamuxWindowUpdate {
			return errors.New("data came before the lanes were open")
		}
		return s.feed(header)
	}
	open := s.mux.OpenStream
	if !client {
		if err := hear(); err != nil {
			return err
		}
		if s.mux.NumStreams() != int(lane)+1 {
			return errors.New("the peer opened no lane")
		}
		open = s.mux.AcceptStream
	}
	if s.streams[lane], err = open(); err != nil {
		return err
	}
	if _, err := s.writeTo(conn); err != nil || !client {
		return err
	}
	return hear()
}

// writeTo writes what yamux has produced, and reports whether there was any.
func (s *session) writeTo(w io.Writer) (bool, error) {
	if !s.unwritten.Load() {
		return false, nil
	}
	s.mu.Lock()
	s.output, s.spare = s.spare[:0], s.output
	s.unwritten.Store(false)
	s.mu.Unlock()
	_, err := w.Write(s.spare)
	return true, err
}

// readFrom reads once. A call that gets bytes must be followed by demultiplex.
func (s *session) readFrom(r io.Reader) (int, error) {
	n, err := r.Read(s.input[len(s.input):cap(s.input)])
	s.input = s.input[:len(s.input)+n]
	return n, err
}

// demultiplex passes the whole frames read so far through yamux, and returns
// how many bytes each stream has gained.
func (s *session) demultiplex() (ready [lanes]int, err error) {
	rest := s.input
	for len(rest) >= yamuxHeader {
		id, size := binary.BigEndian.Uint32(rest[4:]), binary.BigEndian.Uint32(rest[8:])
		lane := Data
		if id != s.streams[Data].StreamID() {
			lane = Progress
		}
		if rest[1] == yamuxWindowUpdate {
			size = 0
		}
		if rest[1] > yamuxWindowUpdate || rest[2]|rest[3] != 0 || id != s.streams[lane].StreamID() || size > maxChunk {
			return ready, fmt.Errorf("unexpected yamux header %x", rest[:yamuxHeader])
		}
		if len(rest) < yamuxHeader+int(size) {
			break
		}
		ready[lane] += int(size)
		rest = rest[yamuxHeader+size:]
	}
	if whole := len(s.input) - len(rest); whole > 0 {
		if err := s.feed(s.input[:whole]); err != nil {
			return ready, err
		}
		s.input = s.input[:copy(s.input, rest)]
	}
	return ready, nil
}

// feed returns once yamux has processed frames.
func (s *session) feed(frames []byte) error {
	select {
	case s.offer <- frames:
	case <-s.closed:
		return yamux.ErrSessionShutdown
	}
	select {
	case <-s.consumed:
		return nil
	case <-s.closed:
		return yamux.ErrSessionShutdown
	}
}

// interrupt makes yamux shut down, which fails every call that waits for it.
func (s *session) interrupt() { s.closeOnce.Do(func() { close(s.closed) }) }

// close waits for yamux's goroutines to end.
func (s *session) close() { _ = s.mux.Close() }

// sessionConn is a session as yamux sees it.
type sessionConn session

func (c *sessionConn) Read(p []byte) (int, error) {
	if len(c.offered) == 0 {
		// Only whole frames are offered, so asking for more means all are done.
		if c.feeding {
			signal(c.consumed)
		}
		select {
		case c.offered = <-c.offer:
			c.feeding = true
		case <-c.closed:
			return 0, io.EOF
		}
	}
	n := copy(p, c.offered)
	c.offered = c.offered[n:]
	return n, nil
}

func (c *sessionConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.output = append(c.output, p...)
	c.unwritten.Store(true)
	return len(p), nil
}

func (c *sessionConn) Close() error {
	(*session)(c).interrupt()
	return nil
}
