package exchange

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"
)

// What a Cluster's timeouts are when left zero.
const (
	DefaultJoinTimeout    = time.Minute
	DefaultSilenceTimeout = 5 * time.Second
)

// Cluster says which processes run a computation together, and which of them
// this one is. The zero value is a single process, which uses no network.
type Cluster struct {
	// Hosts holds every process's host:port, in the same order everywhere.
	Hosts []string

	// Process is this process's index in Hosts.
	Process int

	// Secret is shared by all processes and has at least 16 bytes. Unless
	// every address is a loopback one, Secret or TLS is required and traffic
	// is encrypted. Make it random: whoever can answer at a process's address
	// can test guesses offline.
	Secret string

	// TLS authenticates processes by certificate. It holds this process's
	// certificate, good for both server and client use, and in RootCAs the
	// authority that signs the others'. If Secret is set too, a peer needs both.
	TLS *tls.Config

	// Listener, if set, is used instead of listening at Hosts[Process]. It
	// stays open and the caller's, and serves one joining computation at a
	// time. It must have a SetDeadline method, as *net.TCPListener does.
	Listener net.Listener

	// JoinTimeout bounds the wait for the other processes.
	JoinTimeout time.Duration

	// SilenceTimeout is how long a peer may send nothing, not even a
	// heartbeat, before it counts as lost.
	SilenceTimeout time.Duration
}

// Processes returns the number of processes, which is at least one.
func (c Cluster) Processes() int { return max(1, len(c.Hosts)) }

// Validate reports a mistake in the addresses, the index or the timeouts.
func (c Cluster) Validate() error {
	if n := c.Processes(); c.Process < 0 || c.Process >= n {
		return fmt.Errorf("process %d is not in a cluster of %d, numbered from 0", c.Process, n)
	}
	if c.JoinTimeout < 0 || c.SilenceTimeout < 0 {
		return errors.New("the cluster has a negative timeout")
	}
	for i, host := range c.Hosts {
		name, port, err := net.SplitHostPort(host)
		if err != nil {
			return fmt.Errorf("host of process %d: %w", i, err)
		}
		if number, err := strconv.ParseUint(port, 10, 16); len(c.Hosts) > 1 && (name == "" || err != nil || number == 0) {
			return fmt.Errorf("host of process %d: %q needs a host and a port from 1 to 65535", i, host)
		}
		if first := slices.Index(c.Hosts, host); first < i {
			return fmt.Errorf("processes %d and %d have the same address, %s", first, i, host)
		}
	}
	return nil
}

// ErrPeerLost matches, by [errors.Is], the error of a computation in which
// another process died, froze or became unreachable.
var ErrPeerLost = errors.New("peer lost")

// PeerError is a failure of another process: either its loss, in which case it
// wraps [ErrPeerLost], or the text of the error that it stopped with.
type PeerError struct {
	Process int    // index in Cluster.Hosts
	Address string // Cluster.Hosts[Process]
	Err     error
}

// Error names the process and the cause.
func (e *PeerError) Error() string {
	return fmt.Sprintf("process %d (%s): %v", e.Process, e.Address, e.Err)
}

// Unwrap returns the cause.
func (e *PeerError) Unwrap() error { return e.Err }
