package mesh

import (
	"net"
	"sync"
	"time"
)

// errNotReady is a read's result when nothing has arrived. Because it is
// temporary, crypto/tls keeps a partial record and can be called again.
var errNotReady error = notReady{}

type notReady struct{}

func (notReady) Error() string   { return "no bytes ready" }
func (notReady) Timeout() bool   { return true }
func (notReady) Temporary() bool { return true }

// A driver does a connection's I/O without blocking, and waits separately.
type driver interface {
	// pollable reports whether tryRead finds bytes without help from awaitRead.
	pollable() bool
	// tryRead returns errNotReady if nothing has arrived.
	tryRead(p []byte) (int, error)
	awaitRead() error
	// write takes all of p if wait is set, and otherwise what fits now.
	write(p []byte, wait bool) (int, error)
	closeWrite()
	// interrupt hangs up and ends all waits, now and later.
	interrupt()
	// release frees the driver, which must be interrupted and out of use.
	release()
}

// A socket is an ordinary connection while its process joins. After
// stopBlocking, reads return errNotReady rather than wait, and what a write
// cannot send is kept for drain.
type socket struct {
	net.Conn
	driver

	mu      sync.Mutex // TLS also writes when it reads
	corked  bool       // writes wait for drain
	backlog []byte
	sending []byte // the backlog that drain is working on
	sent    int
}

// stopBlocking ends the joining phase. Corking joins TLS records into one write.
func (s *socket) stopBlocking(cork bool) (err error) {
	if err := s.SetDeadline(time.Time{}); err != nil {
		return err
	}
	s.corked = cork
	s.driver, err = newDriver(s.Conn)
	return err
}

func (s *socket) loopback() bool { return isLoopback(s.RemoteAddr().String()) }

func (s *socket) Read(p []byte) (int, error) {
	if s.driver == nil {
		return s.Conn.Read(p)
	}
	return s.tryRead(p)
}

// Write may be called on an uncorked socket only when drain has emptied it.
func (s *socket) Write(p []byte) (n int, err error) {
	if s.driver == nil {
		return s.Conn.Write(p)
	}
	if !s.corked {
		if n, err = s.write(p, false); err != nil || n == len(p) {
			return n, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog = append(s.backlog, p[n:]...)
	return len(p), nil
}

// drain sends what writes left over, and reports whether that is all gone.
func (s *socket) drain(wait bool) (bool, error) {
	for {
		if s.sent == len(s.sending) {
			s.mu.Lock()
			s.backlog, s.sending, s.sent = s.sending[:0], s.backlog, 0
			s.mu.Unlock()
			if len(s.sending) == 0 {
				return true, nil
			}
		}
		n, err := s.write(s.sending[s.sent:], wait)
		if s.sent += n; err != nil || s.sent < len(s.sending) {
			return false, err
		}
	}
}

// portableDriver works on any connection, leaving all I/O to the link's goroutines.
type portableDriver struct {
	conn net.Conn
	buf  []byte

	mu     sync.Mutex
	unread []byte
	err    error
}

func newPortableDriver(conn net.Conn) *portableDriver {
	return &portableDriver{conn: conn, buf: make([]byte, maxChunk)}
}

func (d *portableDriver) pollable() bool { return false }

func (d *portableDriver) tryRead(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	switch {
	case n > 0:
		return n, nil
	case d.err != nil:
		return 0, d.err
	}
	return 0, errNotReady
}

// awaitRead follows a tryRead that found nothing, so buf is free.
func (d *portableDriver) awaitRead() error {
	n, err := d.conn.Read(d.buf)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unread, d.err = d.buf[:n], err
	return nil
}

func (d *portableDriver) write(p []byte, wait bool) (int, error) {
	if !wait {
		return 0, nil
	}
	return d.conn.Write(p)
}

func (d *portableDriver) closeWrite() {
	if half, ok := d.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		d.interrupt()
	}
}

func (d *portableDriver) interrupt() { _ = d.conn.Close() }
func (d *portableDriver) release()   {}
