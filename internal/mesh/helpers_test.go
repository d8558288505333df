package mesh

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
)

const (
	testSecret = "0123456789abcdef0123456789abcdef"
	patience   = 20 * time.Second // for what must happen; never a measure of speed
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playPeer(role)
		return
	}
	goleak.VerifyTestMain(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newCluster returns each process's view of a cluster on loopback.
func newCluster(t testing.TB, n int) []exchange.Cluster {
	hosts := make([]string, n)
	clusters := make([]exchange.Cluster, n)
	for i := range clusters {
		l := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
		t.Cleanup(func() { _ = l.Close() })
		hosts[i] = l.Addr().String()
		clusters[i] = exchange.Cluster{Hosts: hosts, Process: i, Secret: testSecret, Listener: l, JoinTimeout: patience}
	}
	return clusters
}

// A joining is a Connect under way.
type joining func() (*Mesh, error)

func join(ctx context.Context, t testing.TB, cluster exchange.Cluster, hello Hello) joining {
	wait := sync.OnceValues(func() (*Mesh, error) { return Connect(ctx, cluster, hello) })
	go func() { _, _ = wait() }()
	t.Cleanup(func() {
		if m, _ := wait(); m != nil {
			m.fail(&aborted{})
			m.shutdown.Do(m.release)
		}
	})
	return wait
}

func (j joining) mesh(t testing.TB) *Mesh {
	t.Helper()
	m, err := j()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func connectAll(t testing.TB, clusters []exchange.Cluster) []*Mesh {
	t.Helper()
	var joins []joining
	for _, c := range clusters {
		joins = append(joins, join(t.Context(), t, c, Hello{}))
	}
	var meshes []*Mesh
	for _, j := range joins {
		meshes = append(meshes, j.mesh(t))
	}
	return meshes
}

func closeAll(t testing.TB, meshes ...*Mesh) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	errs := make([]error, len(meshes))
	var wg sync.WaitGroup
	for i, m := range meshes {
		wg.Go(func() { errs[i] = m.Close(ctx) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

type delivery struct {
	from  int
	lane  Lane
	frame []byte
}

// A recorder is a handler that keeps everything.
type recorder struct {
	frames chan delivery
	failed chan error
}

func record(m *Mesh) *recorder {
	r := &recorder{make(chan delivery, 1<<14), make(chan error, 2)}
	m.Start(r)
	return r
}

func (r *recorder) Frame(from int, lane Lane, frame []byte) error {
	if string(frame) == "poison" {
		return errPoison
	}
	r.frames <- delivery{from, lane, bytes.Clone(frame)}
	return nil
}

func (r *recorder) Fail(err error) { r.failed <- err }

var errPoison = errors.New("poisoned")

func await[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}
