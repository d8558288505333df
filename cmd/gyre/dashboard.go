package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/dashboard"
	"github.com/gyre/gyre/timely/metrics"
)

// Stats follows the newest computation, since a job may run several in turn.
func (s *session) Stats() timely.Stats {
	if computation := s.running.Load(); computation != nil {
		return computation.Stats()
	}
	now := time.Now()
	return timely.Stats{Started: now, Taken: now, Stall: "the job is starting"}
}

// serveDashboard serves --dashboard, if it is given. Process 0 shows the whole cluster.
func (s *session) serveDashboard() (stop func(), err error) {
	if s.dashboard == "" || !s.first() {
		return func() {}, nil
	}
	mux := http.NewServeMux()
	mux.Handle("/", dashboard.Handler(s, dashboard.Options{Title: "gyre " + s.name}))
	mux.Handle("GET /metrics", metrics.Handler(s))
	server, err := dashboard.Serve(s.dashboard, mux)
	if err != nil {
		return nil, fmt.Errorf("--dashboard: %w", err)
	}
	fmt.Fprintf(s.stderr, "%s: the dashboard is at %s\n", s.name, server.URL())
	// The job's result stands, whatever became of its dashboard.
	return func() { _ = server.Close() }, nil
}
