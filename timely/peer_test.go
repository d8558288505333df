package timely_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// peerVariable makes the test binary process 1 of two. It holds process 0's address.
const peerVariable = "TIMELY_TEST_PEER"

func distinctNumbers() (*timely.Graph, *timely.Input[int], *timely.Result[int]) {
	g := timely.NewGraph()
	in, stream := timely.NewInput[int](g, "in")
	return g, in, timely.Collect(timely.Distinct(stream))
}

// playPeer ends epoch 0 and keeps epoch 1 open, for as long as its parent lives.
func playPeer(address string) {
	ctx := context.Background()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	g, in, _ := distinctNumbers()
	c, err := timely.Start(ctx, g, timely.Config{Workers: 2, Cluster: exchange.Cluster{
		Hosts: []string{address, listener.Addr().String()}, Process: 1, Listener: listener,
	}})
	if err = errors.Join(err, in.Send(ctx, 1, 2)); err != nil {
		panic(err)
	}
	c.Advance()
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// losePeer sends a signal to a real process in the middle of an epoch.
func losePeer(t *testing.T, signal os.Signal) {
	t.Parallel()
	config := layout{2, 2}.configs(t)[0]
	config.Cluster.SilenceTimeout = 1500 * time.Millisecond
	executable, err := os.Executable()
	check(t, err)
	peer := exec.CommandContext(t.Context(), executable)
	peer.Env, peer.Stderr = append(os.Environ(), peerVariable+"="+config.Cluster.Hosts[0]), os.Stderr
	_, err = peer.StdinPipe()
	check(t, err)
	output, err := peer.StdoutPipe()
	check(t, err)
	check(t, peer.Start())
	t.Cleanup(func() { _ = peer.Wait() })
	_, err = fmt.Fscanln(output, &config.Cluster.Hosts[1])
	check(t, err)

	g, in, result := distinctNumbers()
	c := start(t, g, config)
	check(t, in.Send(bounded(t), 2, 3))
	got, err := result.At(bounded(t), c.Advance())
	check(t, err)
	wantRecords(t, got, []int{1, 2, 3})

	check(t, in.Send(bounded(t), upTo(1000)...))
	open := c.Advance()
	check(t, peer.Process.Signal(signal))
	_, waiting := result.At(within(t, 10*time.Second), open)
	for _, err := range []error{waiting, in.Send(bounded(t), 4), c.Finish(bounded(t)), c.Close()} {
		if wantError(t, err, config.Cluster.Hosts[1]); !errors.Is(err, exchange.ErrPeerLost) {
			t.Errorf("got %v, want a lost peer", err)
		}
	}
	if result.Oldest() != open {
		t.Errorf("the first open epoch is %d, want %d", result.Oldest(), open)
	}
}

func TestKilledPeerFailsTheOpenEpoch(t *testing.T) { losePeer(t, os.Kill) }
