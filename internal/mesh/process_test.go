package mesh

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
)

// roleVariable makes the test binary process 1 of two: "role address-of-0".
const roleVariable = "MESH_TEST_PEER"

// startPeer runs a real process 1 and returns process 0's cluster.
func startPeer(t testing.TB, role string) (exchange.Cluster, *exec.Cmd) {
	cluster := newCluster(t, 2)[0]
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env = append(os.Environ(), roleVariable+"="+role+" "+cluster.Hosts[0])
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return cluster, cmd
}

func playPeer(role string) {
	role, address, _ := strings.Cut(role, " ")
	ctx := context.Background()
	if role == "raw" {
		d := must(newDriver(must(new(net.Dialer).DialContext(ctx, "tcp", address))))
		for {
			if rawRound(d) != nil {
				return
			}
		}
	}
	l := must(new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"))
	cluster := exchange.Cluster{Hosts: []string{address, l.Addr().String()}, Process: 1, Secret: testSecret, Listener: l}
	w := newWorker(must(Connect(ctx, cluster, Hello{})), 0)
	switch role {
	case "idle":
		<-w.done
	case "barrier":
		for alive := true; alive; {
			alive = w.barrier()
		}
	case "echo":
		for n := int64(1); w.await(&w.frames[Progress], n); n++ {
			w.mesh.Send(w.peer, Data, small, nil)
			w.mesh.Send(w.peer, Progress, small, nil)
			w.mesh.Flush()
		}
	case "sink":
		for n := int64(creditFrames); w.await(&w.frames[Data], n); n += creditFrames {
			w.mesh.Send(w.peer, Progress, small, nil)
			w.mesh.Flush()
		}
	}
	w.mesh.Abort(io.EOF)
}

var small = make([]byte, 30)

// A worker spins and parks as the engine's do.
type worker struct {
	mesh   *Mesh
	peer   int
	rounds int64
	frames [lanes]atomic.Int64
	parked atomic.Bool
	wake   chan struct{}
	done   chan struct{}
}

func newWorker(m *Mesh, peer int) *worker {
	w := &worker{mesh: m, peer: peer, wake: make(chan struct{}, 1), done: make(chan struct{})}
	m.Start(w)
	return w
}

func (w *worker) Frame(_ int, lane Lane, _ []byte) error {
	if w.frames[lane].Add(1); w.parked.Load() {
		signal(w.wake)
	}
	return nil
}

func (w *worker) Fail(error) { close(w.done) }

func (w *worker) await(counter *atomic.Int64, n int64) bool {
	for idle := time.Now(); counter.Load() < n; {
		if w.mesh.Poll() {
			idle = time.Now()
		} else if time.Since(idle) > 100*time.Microsecond {
			w.parked.Store(true)
			w.mesh.Park()
			if counter.Load() < n {
				select {
				case <-w.wake:
				case <-w.done:
					return false
				}
			}
			w.parked.Store(false)
			idle = time.Now()
		}
	}
	return true
}

func (w *worker) barrier() bool {
	w.rounds++
	w.mesh.Send(w.peer, Progress, small, nil)
	w.mesh.Flush()
	return w.await(&w.frames[Progress], w.rounds)
}

func benchWorker(b *testing.B, role string) *worker {
	cluster, _ := startPeer(b, role)
	w := newWorker(join(b.Context(), b, cluster, Hello{}).mesh(b), 1)
	b.ReportAllocs()
	return w
}

// BenchmarkBarrier has two processes each send a frame and wait for the other's.
func BenchmarkBarrier(b *testing.B) {
	w := benchWorker(b, "barrier")
	for b.Loop() {
		if !w.barrier() {
			b.Fatal(w.mesh.failure())
		}
	}
}

// BenchmarkRoundTrip sends a frame on each lane and waits for two in return.
func BenchmarkRoundTrip(b *testing.B) {
	w := benchWorker(b, "echo")
	for b.Loop() {
		w.mesh.Send(w.peer, Data, small, nil)
		if !w.barrier() {
			b.Fatal(w.mesh.failure())
		}
	}
}

// creditFrames is how many frames the sink acknowledges at a time.
const creditFrames = 16

func BenchmarkThroughput(b *testing.B) {
	for _, size := range []int{32 << 10, 64 << 10} {
		b.Run(fmt.Sprintf("%dKiB", size>>10), func(b *testing.B) {
			w, body := benchWorker(b, "sink"), make([]byte, size)
			b.SetBytes(int64(size))
			for sent := int64(1); b.Loop(); sent++ {
				w.mesh.Send(w.peer, Data, small, body)
				if sent%creditFrames == 0 {
					w.mesh.Flush()
					if !w.await(&w.frames[Progress], sent/creditFrames-3) {
						b.Fatal(w.mesh.failure())
					}
				}
			}
		})
	}
}

// BenchmarkRawBarrier is the floor under BenchmarkBarrier: the socket alone.
func BenchmarkRawBarrier(b *testing.B) {
	cluster, _ := startPeer(b, "raw")
	d := must(newDriver(must(cluster.Listener.Accept())))
	defer d.release()
	defer d.interrupt()
	for b.Loop() {
		if err := rawRound(d); err != nil {
			b.Fatal(err)
		}
	}
}

func rawRound(d driver) error {
	_, err := d.write(small, true)
	for got := 0; err == nil && got < len(small); {
		var n int
		if n, err = d.tryRead(small[got:]); err == errNotReady && d.pollable() { //nolint:errorlint // never wrapped
			err = nil
		} else if err == errNotReady { //nolint:errorlint // never wrapped
			err = d.awaitRead()
		}
		got += n
	}
	return err
}
