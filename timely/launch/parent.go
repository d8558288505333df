package launch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

const (
	defaultMaxRestarts = 10
	restartsForgotten  = time.Hour
)

// A family is process 0's view of a local launch.
type family struct {
	flags      Flags
	executable string
	assignment assignment // each child's, but for Process
	listeners  []*net.TCPListener

	finished chan struct{} // closed when process 0's program has succeeded
	accepted atomic.Int64  // connections that process 0 has taken
}

// countingListener lets the family tell whether a replacement ever joined.
type countingListener struct {
	*net.TCPListener
	accepted *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.TCPListener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

func runLocal(ctx context.Context, flags Flags, program Program) (err error) {
	f := &family{flags: flags, finished: make(chan struct{})}
	if f.executable, err = os.Executable(); err != nil {
		return fmt.Errorf("launch: %w", err)
	}
	// Every port is bound here and stays so, which leaves nothing to race for.
	cluster := flags.cluster()
	for range flags.Processes {
		l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return fmt.Errorf("launch: %w", err)
		}
		defer func() { _ = l.Close() }()
		f.listeners = append(f.listeners, l)
		cluster.Hosts = append(cluster.Hosts, l.Addr().String())
	}
	f.assignment = assignment{
		Workers: flags.workers(cluster), Hosts: cluster.Hosts, Secret: rand.Text() + rand.Text(),
		JoinTimeout: flags.JoinTimeout, SilenceTimeout: cmp.Or(flags.SilenceTimeout, exchange.DefaultSilenceTimeout),
	}

	running, fail := context.WithCancelCause(ctx)
	failures := make([]error, flags.Processes)
	var children sync.WaitGroup
	defer children.Wait() // even if program panics
	defer fail(nil)
	for i := 1; i < flags.Processes; i++ {
		children.Go(func() {
			if failures[i] = f.supervise(running, i); failures[i] != nil {
				fail(failures[i])
			}
		})
	}
	err = program(running, f.assignment.config(countingListener{f.listeners[0], &f.accepted}))
	if err == nil {
		close(f.finished)
	} else {
		fail(err)
	}
	children.Wait()

	if err == nil && !slices.ContainsFunc(failures, func(err error) bool { return err != nil }) {
		return nil
	}
	return rootCause(ctx, err, context.Cause(running), failures)
}

// rootCause picks the error to report, from process 0's own, the one that came
// first, and each child's.
func rootCause(ctx context.Context, own, first error, failures []error) error {
	_, blamesPeer := errors.AsType[*exchange.PeerError](own)
	cause := own
	switch {
	case blamesPeer && ctx.Err() != nil:
		return context.Cause(ctx) // an interrupt reaches the children too, maybe first
	case blamesPeer, own == nil, errors.Is(own, context.Canceled) && ctx.Err() == nil:
		cause = first // own may be a child's answer to being stopped
	}
	// Whichever process noticed a loss, it is the lost one's failure that says how it died.
	if peer, ok := errors.AsType[*exchange.PeerError](cause); ok && errors.Is(cause, exchange.ErrPeerLost) && peer.Process < len(failures) {
		return cmp.Or(failures[peer.Process], cause)
	}
	return cause
}

// supervise keeps a process running until it is done, and returns its failure.
func (f *family) supervise(ctx context.Context, process int) error {
	limit := cmp.Or(f.flags.MaxRestarts, defaultMaxRestarts)
	for restarts := 0; ; restarts++ {
		started := time.Now()
		report, err := f.runChild(ctx, process, restarts > 0)
		switch {
		case report != nil && report.Stopped, errors.Is(err, errStopped):
			return context.Cause(ctx)
		case report != nil:
			return report.failure(f.assignment.Hosts)
		case errors.Is(err, errLate):
			return nil
		case !f.flags.restart || !errors.Is(err, exchange.ErrPeerLost) || ctx.Err() != nil:
			return f.blame(process, err)
		}
		select {
		case <-f.finished:
			return nil
		default:
		}
		if time.Since(started) > restartsForgotten {
			restarts = 0
		}
		if restarts >= limit {
			// Not wrapped: a loss would tell the computation to wait for another.
			return f.blame(process, fmt.Errorf("gave up after %d restarts: %s", restarts, err.Error()))
		}
	}
}

func (f *family) blame(process int, err error) error {
	return &exchange.PeerError{Process: process, Address: f.assignment.Hosts[process], Err: err}
}

// An assignment tells a child its part. It goes by pipe, where other users
// and the child's own children cannot read the secret.
type assignment struct {
	Workers, Process            int
	Hosts                       []string
	Secret                      string
	JoinTimeout, SilenceTimeout time.Duration
	Listener                    uintptr // inherited descriptor
}

func (a assignment) config(listener net.Listener) timely.Config {
	return timely.Config{Workers: a.Workers, Cluster: exchange.Cluster{
		Hosts: a.Hosts, Process: a.Process, Secret: a.Secret, Listener: listener,
		JoinTimeout: a.JoinTimeout, SilenceTimeout: a.SilenceTimeout,
	}}
}

// beat is the time between a child's signs of life.
func (a assignment) beat() time.Duration { return max(a.SilenceTimeout/10, time.Millisecond) }

// A report is a child's last word: what its program returned.
type report struct {
	Failed  bool
	Stopped bool // it failed after being told to stop, which is no news
	Culprit int
	Lost    bool
	Text    string
}

func newReport(process int, err error) report {
	if err == nil {
		return report{}
	}
	if peer, ok := errors.AsType[*exchange.PeerError](err); ok {
		process, err = peer.Process, peer.Err
	}
	return report{Failed: true, Culprit: process, Lost: errors.Is(err, exchange.ErrPeerLost), Text: fmt.Sprint(err)}
}

func (r *report) failure(hosts []string) error {
	switch {
	case !r.Failed:
		return nil
	case r.Culprit < 0 || r.Culprit >= len(hosts):
		return r
	}
	return &exchange.PeerError{Process: r.Culprit, Address: hosts[r.Culprit], Err: r}
}

func (r *report) Error() string        { return r.Text }
func (r *report) Is(target error) bool { return r.Lost && target == exchange.ErrPeerLost }
