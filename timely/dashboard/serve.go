package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// A Server serves a handler until it is closed.
type Server struct {
	server  *http.Server
	address netip.AddrPort
	done    chan struct{}
	err     error
}

// Serve serves a handler in the background, at an address such as "8080", ":8080"
// or "host:8080". Port 0 picks a free one.
//
// An address that names no host means 127.0.0.1. On loopback it answers only requests
// for localhost or a loopback address, so that a web page cannot reach it under a name
// of its own. Anywhere else it answers everyone, with no password.
func Serve(address string, handler http.Handler) (*Server, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil || port == "" || strings.Trim(port, "0123456789") != "" {
		return nil, fmt.Errorf("the dashboard's address %q is not PORT, :PORT or HOST:PORT", strings.TrimPrefix(address, ":"))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("serving the dashboard: %w", err)
	}
	s := &Server{address: listener.Addr().(*net.TCPAddr).AddrPort(), done: make(chan struct{})}
	if s.address.Addr().IsLoopback() {
		handler = onlyLocal(host, handler)
	}
	s.server = &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
	}
	go func() {
		defer close(s.done)
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.err = err
		}
	}()
	return s, nil
}

// onlyLocal also admits the name that the server was bound by.
func onlyLocal(bound string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		ip, _ := netip.ParseAddr(host)
		if !ip.IsLoopback() && !strings.EqualFold(host, "localhost") && (bound == "" || !strings.EqualFold(host, bound)) {
			http.Error(w, "this server listens on loopback: ask for it as localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// URL returns where a browser on this machine finds the server.
func (s *Server) URL() string {
	if s.address.Addr().Unmap().IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", s.address.Port())
	}
	return fmt.Sprintf("http://%v/", netip.AddrPortFrom(s.address.Addr().Unmap(), s.address.Port()))
}

// Close drops all connections, and returns any error that stopped the server before.
func (s *Server) Close() error {
	err := s.server.Close()
	<-s.done
	return errors.Join(s.err, err)
}
