// Package testkit has what the tests of running computations share.
package testkit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err has each of the parts in its text.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %q, want one with %q", fmt.Sprint(err), part)
		}
	}
}

// Within returns a context that ends after d, or after the test's cleanups that follow.
func Within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// Bounded returns a context that turns a hang into an error with its cause.
func Bounded(t testing.TB) context.Context { return Within(t, 20*time.Second) }

// Start starts a computation that is closed when the test ends.
func Start(t testing.TB, g *timely.Graph, config timely.Config) *timely.Computation {
	t.Helper()
	c, err := timely.Start(context.Background(), g, config)
	Check(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// Loopback returns config for each process of a real cluster inside the test's process.
func Loopback(t testing.TB, processes int, config timely.Config) []timely.Config {
	configs, hosts := make([]timely.Config, processes), make([]string, processes)
	for i := range configs {
		if configs[i] = config; processes > 1 {
			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			Check(t, err)
			t.Cleanup(func() { listener.Close() })
			hosts[i] = listener.Addr().String()
			configs[i].Cluster = exchange.Cluster{Hosts: hosts, Process: i, Listener: listener}
		}
	}
	return configs
}

// Together calls f for each of n processes at once, and ends the test on any error.
func Together(t testing.TB, n int, f func(process int) error) {
	t.Helper()
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { errs[i] = f(i) })
	}
	all.Wait()
	Check(t, errors.Join(errs...))
}
