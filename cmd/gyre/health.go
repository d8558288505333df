package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// serveHealth serves --health, if it is given. Of local processes, only the first does.
func (s *session) serveHealth(ctx context.Context) (stop func(), err error) {
	if s.recovery.health == "" || !s.first() && len(s.launch.Hosts) == 0 {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.recovery.health)
	if err != nil {
		return nil, fmt.Errorf("--health: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch c := s.running.Load(); {
		case c == nil:
			http.Error(w, "starting", http.StatusServiceUnavailable)
		case c.Recovery().Recovering:
			http.Error(w, "recovering", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "running")
		}
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 5 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with Close
	return func() { _ = server.Close() }, nil
}
