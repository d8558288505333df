package mesh

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
)

// payload is a function of its arguments, so a receiver can check it alone.
func payload(from, sender, seq int) []byte {
	r := rand.New(rand.NewPCG(uint64(from<<8|sender), uint64(seq)))
	size := []int{0, 30, 5000, 70_000, 3 * maxChunk}[min(r.IntN(5), r.IntN(5))]
	return bytes.Repeat(binary.AppendUvarint(nil, r.Uint64())[:1+r.IntN(3)], size)[:size]
}

// A checker verifies that each sender's frames arrive whole and in order.
type checker struct {
	next [3][lanes][2]int
}

func (c *checker) Frame(from int, lane Lane, frame []byte) error {
	seq := &c.next[from][lane][frame[0]]
	if !bytes.Equal(frame[1:], payload(from, int(frame[0]), *seq)) {
		return fmt.Errorf("frame %d of sender %d on lane %d is wrong", *seq, frame[0], lane)
	}
	*seq++
	return nil
}

func (*checker) Fail(error) {}

// A tap is a listener whose connections are not *net.TCPConn, and which keeps what they read.
type tap struct {
	*net.TCPListener
	mu   sync.Mutex
	read []byte
}

type tapped struct {
	net.Conn
	tap *tap
}

func tapListener(c *exchange.Cluster) *tap {
	t := &tap{TCPListener: c.Listener.(*net.TCPListener)}
	c.Listener = t
	return t
}

func (t *tap) Accept() (net.Conn, error) {
	conn, err := t.TCPListener.Accept()
	return tapped{conn, t}, err
}

func (c tapped) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	c.tap.read = append(c.tap.read, p[:n]...)
	return n, err
}

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	const frames = 25
	for _, transport := range []string{"plain", "tls", "portable"} {
		for _, polling := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/polling=%v", transport, polling), func(t *testing.T) {
				clusters := newCluster(t, 3)
				switch transport {
				case "tls":
					certify(clusters)
				case "portable":
					tapListener(&clusters[0])
				}
				meshes := connectAll(t, clusters)
				checkers := make([]checker, len(meshes))
				var senders sync.WaitGroup
				for i, m := range meshes {
					m.Start(&checkers[i])
					for sender := range 2 {
						senders.Go(func() {
							for seq := range frames {
								for k := range 4 {
									m.Send((i+1+k/2)%3, Lane(k%2), []byte{byte(sender)}, payload(i, sender, seq))
								}
								if seq%7 == 0 {
									m.Flush()
								}
								if polling {
									m.Poll()
								}
							}
						})
					}
				}
				senders.Wait()
				closeAll(t, meshes...)
				var sent, received uint64
				for i, m := range meshes {
					for from, got := range checkers[i].next {
						if from != i && got != [lanes][2]int{{frames, frames}, {frames, frames}} {
							t.Errorf("process %d got %v frames from %d", i, got, from)
						}
					}
					s := m.Stats()[Data]
					if s.FramesSent != 4*frames || s.FramesReceived != 4*frames {
						t.Errorf("stats: %+v", s)
					}
					sent, received = sent+s.BytesSent, received+s.BytesReceived
				}
				if sent == 0 || sent != received {
					t.Errorf("sent %d bytes, received %d", sent, received)
				}
			})
		}
	}
}

func TestFramesArriveAfterPollingStops(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 2))
	r := record(meshes[1])
	for i := range 50 {
		meshes[1].Poll()
		if i%2 == 0 {
			meshes[1].Park()
		}
		meshes[0].Send(1, Progress, []byte{byte(i)}, nil)
		meshes[0].Flush()
		if d := await(t, r.frames); d.from != 0 || d.lane != Progress || d.frame[0] != byte(i) {
			t.Fatalf("frame %d: got %v", i, d)
		}
	}
	closeAll(t, meshes...)
}

func TestProgressPassesABacklog(t *testing.T) {
	const backlog = 512
	meshes := connectAll(t, newCluster(t, 2))
	for range backlog { // the peer is not reading, and Send must not wait for it
		meshes[0].Send(1, Data, nil, make([]byte, 64<<10))
	}
	meshes[0].Send(1, Progress, []byte("p"), nil)
	meshes[0].Flush()
	r := record(meshes[1])
	before := 0
	for await(t, r.frames).lane == Data {
		before++
	}
	if before > backlog/4 {
		t.Errorf("%d of %d data frames came first", before, backlog)
	}
	closeAll(t, meshes...)
}

// counter is a handler for tests that move too much to keep.
type counter struct {
	discard
	got chan int
}

func (c counter) Frame(_ int, _ Lane, frame []byte) error {
	c.got <- len(frame)
	return nil
}

func TestMoreThanAWindow(t *testing.T) {
	t.Parallel()
	meshes := connectAll(t, newCluster(t, 2))
	c := counter{got: make(chan int, 1)}
	meshes[0].Start(discard{})
	meshes[1].Start(c)
	body := make([]byte, 1<<20)
	for range window/len(body) + 8 {
		meshes[0].Send(1, Data, nil, body)
		await(t, c.got)
	}
	closeAll(t, meshes...)
}

func TestFrameLimit(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 2))
	sender, c := record(meshes[0]), counter{got: make(chan int, 1)}
	meshes[1].Start(c)
	body := make([]byte, MaxFrame)
	meshes[0].Send(1, Data, nil, body)
	if size := await(t, c.got); size != MaxFrame {
		t.Errorf("got %d bytes", size)
	}
	meshes[0].Send(1, Data, []byte{0}, body)
	wantError(t, await(t, sender.failed), "over the limit")
}

func TestCompressionOnlyWhereItPays(t *testing.T) {
	noise := make([]byte, 32<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	text := bytes.Repeat([]byte("gyre"), len(noise)/4)
	for _, c := range []struct {
		name            string
		body            []byte
		remote, smaller bool
	}{{"remote text", text, true, true}, {"remote noise", noise, true, false}, {"loopback text", text, false, false}} {
		t.Run(c.name, func(t *testing.T) {
			const frames = 100
			clusters := newCluster(t, 2)
			wire := tapListener(&clusters[0])
			meshes := connectAll(t, clusters)
			l := meshes[1].links[0]
			l.remote = c.remote
			l.writing.Lock() // a congested link
			for range frames {
				meshes[1].Send(0, Data, c.body[:9], c.body[9:])
			}
			l.writing.Unlock()
			r := record(meshes[0])
			closeAll(t, meshes...)
			for range frames {
				if !bytes.Equal(await(t, r.frames).frame, c.body) {
					t.Fatal("a frame changed")
				}
			}
			if size := len(wire.read); (size < frames*len(c.body)) != c.smaller {
				t.Errorf("%d bytes took %d on the wire", frames*len(c.body), size)
			}
		})
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func wantPeerError(t *testing.T, err error, process int, lost bool, parts ...string) {
	t.Helper()
	if p, ok := errors.AsType[*exchange.PeerError](err); !ok || p.Process != process || errors.Is(err, exchange.ErrPeerLost) != lost {
		t.Errorf("got %q; want an error of process %d with lost = %v", err, process, lost)
	}
	wantError(t, err, parts...)
}

func TestAbortReachesEveryPeerPastABacklog(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 3))
	own, a, b := record(meshes[1]), record(meshes[0]), record(meshes[2])
	for range 200 {
		meshes[1].Send(0, Data, nil, make([]byte, 64<<10))
		meshes[0].Send(1, Data, nil, make([]byte, 64<<10))
	}
	meshes[1].Abort(errors.New("stage 7 panicked"))
	wantPeerError(t, await(t, a.failed), 1, false, "stage 7 panicked", meshes[0].hosts[1])
	wantPeerError(t, await(t, b.failed), 1, false, "stage 7 panicked")
	wantPeerError(t, meshes[0].Close(t.Context()), 1, false, "stage 7 panicked")
	meshes[2].Abort(io.EOF)
	if n := len(own.failed) + len(a.failed) + len(b.failed); n > 0 {
		t.Errorf("%d more calls of Fail", n)
	}
	meshes[1].Send(0, Data, nil, nil) // harmless after the end
	meshes[1].Flush()
	meshes[1].Poll()
}

func TestALossStaysALossWhenRelayed(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 3))
	first, second := record(meshes[0]), record(meshes[1])
	meshes[2].links[0].end() // only process 0 sees it go
	err := await(t, first.failed)
	wantPeerError(t, err, 2, true)
	meshes[0].Abort(fmt.Errorf("attempt 1: %w", err))
	wantPeerError(t, await(t, second.failed), 2, true)
}

func TestHandlerErrorFailsTheMesh(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 2))
	record(meshes[0])
	r := record(meshes[1])
	meshes[0].Send(1, Data, []byte("poison"), nil)
	meshes[0].Send(1, Data, []byte("after"), nil)
	meshes[0].Flush()
	if err := await(t, r.failed); !errors.Is(err, errPoison) {
		t.Errorf("got %v", err)
	}
	meshes[1].Abort(errPoison)
	if len(r.frames) > 0 {
		t.Error("a frame was delivered after the failure")
	}
}

func TestCloseNamesThePeerThatStays(t *testing.T) {
	meshes := connectAll(t, newCluster(t, 2))
	r := record(meshes[1])
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	err := meshes[0].Close(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	wantError(t, err, "process 1")
	wantPeerError(t, await(t, r.failed), 0, false, "deadline")
}

func TestQuietPeersAreNotLost(t *testing.T) {
	t.Parallel()
	const silence = 500 * time.Millisecond
	clusters := newCluster(t, 3)
	for i := range clusters {
		clusters[i].SilenceTimeout = silence
	}
	meshes := connectAll(t, clusters)
	record(meshes[0]) // 0 is idle, 1 has not started and 2 waits in Close
	var closed atomic.Bool
	result := make(chan error)
	go func() {
		err := meshes[2].Close(t.Context())
		closed.Store(true)
		result <- err
	}()
	time.Sleep(silence * 3 / 2)
	if closed.Load() {
		t.Error("Close did not wait for the others")
	}
	closeAll(t, meshes[:2]...)
	if err := await(t, result); err != nil {
		t.Error(err)
	}
}

func TestKilledPeerIsLost(t *testing.T) {
	cluster, peer := startPeer(t, "idle")
	r := record(join(t.Context(), t, cluster, Hello{}).mesh(t))
	_ = peer.Process.Kill()
	wantPeerError(t, await(t, r.failed), 1, true)
}

func TestOneProcessNeedsNoNetwork(t *testing.T) {
	m := join(t.Context(), t, exchange.Cluster{}, Hello{Note: []byte("n")}).mesh(t)
	record(m)
	if m.Poll() || string(m.Note(0)) != "n" {
		t.Error("wrong single-process mesh")
	}
	closeAll(t, m)
}
