package mesh

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// directDriver takes a TCP socket out of Go's network poller, which would wake
// an idle thread for every packet even though a worker is polling for it.
type directDriver struct {
	fd                 int
	readable, writable *readiness
}

func newDriver(conn net.Conn) (driver, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return newPortableDriver(conn), nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil, err
	}
	d := new(directDriver)
	var dupErr error
	err = raw.Control(func(fd uintptr) { d.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	if d.readable, err = newReadiness(d.fd, unix.EPOLLIN); err != nil {
		d.release()
		return nil, err
	}
	if d.writable, err = newReadiness(d.fd, unix.EPOLLOUT); err != nil {
		d.readable.close()
		d.release()
		return nil, err
	}
	// Keep a backlog in our queues, where Progress can pass it, and not in
	// the kernel's. The link works without this.
	_ = unix.SetsockoptInt(d.fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 2*maxChunk)
	_ = conn.Close() // the duplicate keeps the connection open
	return d, nil
}

func (d *directDriver) pollable() bool { return true }

func (d *directDriver) tryRead(p []byte) (int, error) {
	n, err := unix.Read(d.fd, p)
	switch {
	case err == unix.EAGAIN || err == unix.EINTR:
		return 0, errNotReady
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (d *directDriver) awaitRead() error { return d.readable.await() }

func (d *directDriver) write(p []byte, wait bool) (int, error) {
	for done := 0; ; {
		n, err := unix.SendmsgN(d.fd, p[done:], nil, nil, unix.MSG_NOSIGNAL)
		if err == nil {
			done += n
		} else if err != unix.EAGAIN && err != unix.EINTR {
			return done, err
		}
		if done == len(p) || !wait {
			return done, nil
		}
		if err := d.writable.await(); err != nil {
			return done, err
		}
	}
}

func (d *directDriver) closeWrite() { _ = unix.Shutdown(d.fd, unix.SHUT_WR) }

func (d *directDriver) interrupt() {
	d.closeWrite()
	d.readable.close()
	d.writable.close()
}

func (d *directDriver) release() { _ = unix.Close(d.fd) }

// A readiness lets one goroutine wait for an event on a socket. It is an epoll
// instance that Go's poller watches, and that watches the socket only during await.
type readiness struct {
	file  *os.File
	raw   syscall.RawConn
	check func(epoll uintptr) bool // arms the instance, then tests it
	armed bool
	err   error
}

func newReadiness(socket int, event uint32) (*readiness, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = errors.Join(
		unix.SetNonblock(epoll, true), // makes NewFile use the poller
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLONESHOT}),
	)
	r := &readiness{file: os.NewFile(uintptr(epoll), "epoll")}
	if err == nil {
		r.raw, err = r.file.SyscallConn()
	}
	if err != nil {
		r.close()
		return nil, err
	}
	once := &unix.EpollEvent{Events: event | unix.EPOLLONESHOT}
	fired := make([]unix.EpollEvent, 1)
	r.check = func(epoll uintptr) bool {
		if !r.armed {
			r.armed = true
			r.err = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, socket, once)
			return r.err != nil
		}
		// Collecting the event disarms the instance. There is none if a worker
		// was quicker; the caller looks at the socket either way.
		if n, _ := unix.EpollWait(int(epoll), fired, 0); n == 0 {
			r.err = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_MOD, socket, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
		}
		return true
	}
	return r, nil
}

func (r *readiness) await() error {
	r.armed = false
	if err := r.raw.Read(r.check); err != nil {
		return err
	}
	return r.err
}

func (r *readiness) close() { _ = r.file.Close() }

// yieldCore lets another thread that waits for this core have it.
func yieldCore() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
