// Package porttest finds addresses for tests whose processes must listen by themselves.
package porttest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// These ports lie below those that the system gives out for port 0, so no other test's
// listener or connection takes one between its choice and its use.
const first, count = 23000, 7000

var tried atomic.Int32

// Addresses returns n free loopback addresses, none of which it has returned before. Until
// the test ends it holds the same UDP ports, which keeps other test binaries from choosing them.
func Addresses(tb testing.TB, n int) (addresses []string) {
	tb.Helper()
	for len(addresses) < n {
		next := int(tried.Add(1))
		if next > count {
			tb.Fatal("no port is free")
		}
		address := fmt.Sprintf("127.0.0.1:%d", first+(20*os.Getpid()+next)%count)
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = reservation.Close() })
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
