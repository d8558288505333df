//go:build unix

package mesh

import (
	"syscall"
	"testing"
	"time"
)

func TestFrozenPeerIsLostAndItsThawIsHarmless(t *testing.T) {
	t.Parallel()
	cluster, peer := startPeer(t, "barrier")
	hasty := cluster
	hasty.SilenceTimeout = 600 * time.Millisecond
	m := join(t.Context(), t, hasty, Hello{}).mesh(t)
	r := record(m)
	await(t, r.frames)
	_ = peer.Process.Signal(syscall.SIGSTOP)
	for range 200 { // more than the socket holds
		m.Send(1, Data, nil, make([]byte, 64<<10))
	}
	err := await(t, r.failed)
	wantPeerError(t, err, 1, true, "silent")
	m.Abort(err)

	standby := newCluster(t, 2)[1]
	standby.Hosts[0] = cluster.Hosts[0]
	first, second := join(t.Context(), t, cluster, Hello{}), join(t.Context(), t, standby, Hello{})
	m = first.mesh(t)
	r = record(m)
	_ = peer.Process.Signal(syscall.SIGCONT)
	_, _ = peer.Process.Wait()
	closeAll(t, m, second.mesh(t))
	if len(r.frames) > 0 {
		t.Error("a frame of the old process entered the new mesh")
	}
}
