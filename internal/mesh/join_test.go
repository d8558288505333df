package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/porttest"
)

func TestEveryProcessNamesTheDifference(t *testing.T) {
	graph := make([]string, 100_000)
	for i := range graph {
		graph[i] = "map " + strconv.Itoa(i)
	}
	changed := slices.Clone(graph)
	changed[70_000], changed[80_000] = "filter", "join"
	for name, c := range map[string]struct {
		usual, odd Hello
		want       []string
	}{
		"workers": {Hello{Workers: 2}, Hello{Workers: 3}, []string{"workers", "has 2", "has 3"}},
		"stage":   {Hello{Graph: graph}, Hello{Graph: changed}, []string{`"map 70000"`, `"filter"`}},
		"extra":   {Hello{Graph: graph[:2]}, Hello{Graph: graph[:3]}, []string{`"map 2"`, "no more stages"}},
		"split":   {Hello{Graph: []string{"ab", "c"}}, Hello{Graph: []string{"a", "bc"}}, []string{`"ab"`, `"a"`}},
	} {
		t.Run(name, func(t *testing.T) {
			clusters := newCluster(t, 3)
			joins := []joining{join(t.Context(), t, clusters[0], c.usual), join(t.Context(), t, clusters[1], c.odd)}
			time.Sleep(30 * time.Millisecond) // a latecomer is told too
			for _, j := range append(joins, join(t.Context(), t, clusters[2], c.usual)) {
				_, err := j()
				wantError(t, err, c.want...)
			}
		})
	}
}

func TestDifferentShapes(t *testing.T) {
	t.Parallel()
	clusters := newCluster(t, 3)
	clusters[1].Hosts = clusters[1].Hosts[:2]
	for _, j := range []joining{join(t.Context(), t, clusters[0], Hello{}), join(t.Context(), t, clusters[1], Hello{})} {
		_, err := j()
		wantError(t, err, "number of processes: process 0 has 3, process 1 has 2")
	}
}

func TestDifferentVersions(t *testing.T) {
	c := &candidate{peer: 1, theirs: greeting{Version: protocolVersion + 1, Process: 1}}
	wantError(t, new(joiner).compare(c, greeting{Version: protocolVersion}), "protocol version")
}

func TestLateProcessAndOwnListeners(t *testing.T) {
	hosts := porttest.Addresses(t, 3)
	joins := make([]joining, len(hosts))
	for _, i := range []int{2, 1, 0} {
		joins[i] = join(t.Context(), t, exchange.Cluster{Hosts: hosts, Process: i, JoinTimeout: patience}, Hello{Note: []byte{byte(i)}})
		time.Sleep(30 * time.Millisecond)
	}
	var meshes []*Mesh
	for _, j := range joins {
		m := j.mesh(t)
		if got := slices.Concat(m.Note(0), m.Note(1), m.Note(2)); string(got) != "\x00\x01\x02" {
			t.Errorf("notes: %v", got)
		}
		meshes = append(meshes, m)
	}
	closeAll(t, meshes...)
}

func TestMissingProcessIsNamed(t *testing.T) {
	t.Parallel()
	clusters := newCluster(t, 3)
	clusters[0].JoinTimeout = time.Second
	ctx, cancel := context.WithCancel(t.Context())
	first, last := join(ctx, t, clusters[0], Hello{}), join(ctx, t, clusters[2], Hello{})
	_, err := first()
	wantPeerError(t, err, 1, false, clusters[0].Hosts[1], "did not join within 1s")
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%v is no deadline error", err)
	}
	cancel()
	if _, err := last(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBadClusters(t *testing.T) {
	pair := []string{"127.0.0.1:1", "127.0.0.1:2"}
	for want, cluster := range map[string]exchange.Cluster{
		"not in a cluster of 2": {Hosts: pair, Process: 2},
		"not in a cluster of 1": {Process: 1},
		"missing port":          {Hosts: []string{"localhost", pair[1]}},
		"a port from 1":         {Hosts: []string{"localhost:0", pair[1]}},
		"same address":          {Hosts: []string{pair[0], pair[0]}},
		"at least 16":           {Hosts: pair, Secret: "hunter2"},
		"negative":              {Hosts: pair, JoinTimeout: -1},
	} {
		_, err := Connect(t.Context(), cluster, Hello{})
		wantError(t, err, want)
	}
}

// Processes give up at random moments, in and just after a join, as if killed
// and restarted. Once that stops, they must end up in one and the same mesh.
func TestRejoiningConverges(t *testing.T) {
	for seed := range uint64(8) {
		clusters := newCluster(t, 4)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		notes := make([]string, len(clusters))
		var wg sync.WaitGroup
		for i, cluster := range clusters {
			wg.Go(func() {
				r := rand.New(rand.NewPCG(seed, uint64(i)))
				crashes := r.IntN(6)
				for attempt := 0; ctx.Err() == nil; attempt++ {
					hello := Hello{Note: fmt.Appendf(nil, "%d.%d", i, attempt)}
					if attempt < crashes {
						life, die := context.WithTimeout(ctx, time.Duration(r.IntN(20_000))*time.Microsecond)
						if m, err := Connect(life, cluster, hello); err == nil {
							m.Send((i+1)%len(clusters), Data, []byte("stale"), nil)
							m.Flush()
							m.release()
						}
						die()
						continue
					}
					m, err := Connect(ctx, cluster, hello)
					if err != nil {
						t.Errorf("seed %d: %v", seed, err)
						return
					}
					frames := record(m).frames
					m.Send((i+1)%len(clusters), Data, hello.Note, nil)
					if err := m.Close(ctx); err == nil {
						if d := <-frames; string(d.frame) != string(m.Note(d.from)) {
							t.Errorf("seed %d: got %q in the mesh of %q", seed, d.frame, m.Note(d.from))
						}
						notes[i] = fmt.Sprintf("%s", m.notes)
						return
					} else if !errors.Is(err, exchange.ErrPeerLost) {
						t.Errorf("seed %d: %v", seed, err)
					}
				}
			})
		}
		wg.Wait()
		cancel()
		if agreed := slices.Compact(notes); len(agreed) != 1 || agreed[0] == "" {
			t.Fatalf("seed %d: meshes %q", seed, agreed)
		}
	}
}

func TestALeftoverProcessLeavesAFormedMeshAlone(t *testing.T) {
	clusters := newCluster(t, 2)
	for range 2 { // the second time, its connections are still in the backlog
		meshes := connectAll(t, clusters)
		record(meshes[0])
		leftover := clusters[1]
		leftover.JoinTimeout = 30 * time.Millisecond
		if m, err := Connect(t.Context(), leftover, Hello{}); err == nil {
			m.Abort(io.EOF)
			t.Error("it joined")
		}
		closeAll(t, meshes...)
	}
}
