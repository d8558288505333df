package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/gyre/gyre/exchange"
)

const (
	// A dialer's pause between tries doubles from the first to the last.
	firstRedial = time.Millisecond
	lastRedial  = 200 * time.Millisecond

	// maxStrangers bounds the accepted connections that have yet to prove
	// themselves, beyond one a process. The oldest makes room for a new one.
	maxStrangers = 256
)

// Connect joins the other processes of a cluster, each of which must call it
// too. It returns once all are connected to each other and agree on their Hello.
// Processes may come in any order, and die and come back meanwhile. Every call
// makes its own connections, so nothing of an earlier mesh reaches this one.
func Connect(ctx context.Context, cluster exchange.Cluster, hello Hello) (*Mesh, error) {
	if err := cluster.Validate(); err != nil {
		return nil, err
	}
	cluster.JoinTimeout = cmp.Or(cluster.JoinTimeout, exchange.DefaultJoinTimeout)
	cluster.SilenceTimeout = cmp.Or(cluster.SilenceTimeout, exchange.DefaultSilenceTimeout)
	if cluster.Processes() == 1 {
		return newMesh(cluster, hello.Note), nil
	}
	credentials, err := newCredentials(cluster)
	if err != nil {
		return nil, err
	}
	if cluster.Listener == nil {
		cluster.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", listenAddress(cluster.Hosts[cluster.Process]))
		if err != nil {
			return nil, fmt.Errorf("process %d: %w", cluster.Process, err)
		}
		defer func() { _ = cluster.Listener.Close() }()
	}
	listener, ok := cluster.Listener.(deadlineListener)
	if !ok {
		return nil, fmt.Errorf("the cluster's listener, a %T, has no SetDeadline method", cluster.Listener)
	}

	j := &joiner{
		cluster:     cluster,
		credentials: credentials,
		graph:       hello.Graph,
		greeting: greeting{
			Version: protocolVersion, Processes: len(cluster.Hosts), Process: cluster.Process,
			Workers: hello.Workers, Graph: digestLines(hello.Graph), Note: hello.Note,
			Started: processStart, Silence: cluster.SilenceTimeout, Call: rand.Text(),
		},
		events: make(chan func()),
		peers:  make([]peerState, len(cluster.Hosts)),
	}
	tasks, stop := context.WithCancel(ctx)
	j.tasks.Go(func() { j.acceptLoop(tasks, listener) })
	for to := range cluster.Process {
		j.tasks.Go(func() { j.dialLoop(tasks, to) })
	}
	m, err := j.run(tasks)
	stop()
	_ = listener.SetDeadline(time.Unix(1, 0))
	j.tasks.Wait()
	_ = listener.SetDeadline(time.Time{})
	return m, err
}

func newMesh(cluster exchange.Cluster, note []byte) *Mesh {
	m := &Mesh{
		hosts:   cluster.Hosts,
		notes:   make([][]byte, cluster.Processes()),
		links:   make([]*link, cluster.Processes()),
		silence: cluster.SilenceTimeout,
		failed:  make(chan struct{}),
		stop:    make(chan struct{}),
	}
	m.notes[cluster.Process] = note
	return m
}

// listenAddress listens on all interfaces for a name, because a machine often
// resolves its own name to loopback, and a pod's may not resolve yet.
func listenAddress(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if _, err := netip.ParseAddr(host); err == nil || isLoopback(address) {
		return address
	}
	return ":" + port
}

type deadlineListener interface {
	net.Listener
	SetDeadline(time.Time) error
}

// acceptLoop greets each connection apart, so that a silent one delays nobody.
func (j *joiner) acceptLoop(ctx context.Context, listener net.Listener) {
	var mu sync.Mutex
	var strangers []*net.Conn
	for ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			j.post(ctx, func() { j.acceptFailed(err) })
			sleep(ctx, lastRedial)
			continue
		}
		mu.Lock()
		if strangers = append(strangers, &raw); len(strangers) > maxStrangers+len(j.peers) {
			_ = (*strangers[0]).Close()
			strangers = strangers[1:]
		}
		mu.Unlock()
		j.tasks.Go(func() {
			c, err := j.open(ctx, raw, -1)
			mu.Lock()
			strangers = slices.DeleteFunc(strangers, func(s *net.Conn) bool { return s == &raw })
			mu.Unlock()
			if err != nil {
				j.post(ctx, func() { j.turnedAway(raw.RemoteAddr(), err) })
				return
			}
			j.attend(ctx, c)
		})
	}
}

// dialLoop keeps a connection to a process with a lower index.
func (j *joiner) dialLoop(ctx context.Context, to int) {
	dialer := net.Dialer{Timeout: j.cluster.SilenceTimeout}
	for pause := firstRedial; ctx.Err() == nil; pause = min(2*pause, lastRedial) {
		var c *candidate
		raw, err := dialer.DialContext(ctx, "tcp", j.cluster.Hosts[to])
		if err == nil {
			c, err = j.open(ctx, raw, to)
		}
		if err == nil {
			j.attend(ctx, c)
		} else {
			j.post(ctx, func() { j.dialFailed(to, err) })
			if _, ok := errors.AsType[*mismatch](err); ok {
				return
			}
		}
		sleep(ctx, pause/2+mathrand.N(pause))
	}
}

// open greets a new connection, and closes it if that fails.
func (j *joiner) open(ctx context.Context, raw net.Conn, to int) (*candidate, error) {
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Now().Add(2 * j.cluster.SilenceTimeout))
	c, err := j.greet(raw, to)
	if err != nil {
		_ = raw.Close()
	}
	return c, err
}

// hopeless reports whether a dialer was refused for its credentials, or
// refused the listener's, which trying again would not change.
func hopeless(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	return unverified || errors.Is(err, errRefused) || op != nil && op.Op == "remote error"
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
