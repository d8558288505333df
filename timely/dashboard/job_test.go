package dashboard_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// walk is a record that makes some passes of some hops each.
type walk struct{ At, Passes, Hops uint32 }

type walks = timely.Stream[walk]

// step adds a stage that changes each walk and keeps those that it says to.
func step(in walks, name string, by exchange.Partition[walk], open func(*timely.Vertex) func(*walk) bool) walks {
	return timely.Unary(in, name, by, func(v *timely.Vertex, out *timely.Output[walk]) timely.Recv[walk] {
		each := open(v)
		return func(_ timely.Time, batch []walk) error {
			for _, w := range batch {
				if each(&w) {
					out.Send(w)
				}
			}
			return nil
		}
	})
}

func plain(in walks, name string, each func(*walk) bool) walks {
	return step(in, name, exchange.Pipeline[walk](), func(*timely.Vertex) func(*walk) bool { return each })
}

func fork(in walks, again func(walk) bool) (walks, walks) {
	parts := timely.Branch(in, 2, func(w walk) int {
		if again(w) {
			return 0
		}
		return 1
	})
	return parts[0], parts[1]
}

// nested has a slow stage in an inner loop, and a skewed one after the loops.
func nested(in walks) walks {
	done := loop.Iterate(in, "passes", func(_ *loop.Context, in walks) (again, out walks) {
		arrived := loop.Iterate(in, "hops", func(_ *loop.Context, in walks) (again, out walks) {
			moved := step(in, "follow edge", exchange.ByLeading[walk, uint32](), func(v *timely.Vertex) func(*walk) bool {
				visits, seen := scope.NewKeyed[uint32, int](v, "visits"), 0
				return func(w *walk) bool {
					count, _ := visits.Put(w.At)
					*count++
					if seen++; seen%1000 == 0 {
						time.Sleep(time.Millisecond)
					}
					w.At, w.Hops = (w.At*2654435761+w.Hops)%1_000_000, w.Hops+1
					return true
				}
			})
			return fork(moved, func(w walk) bool { return w.Hops%4 != 0 })
		})
		return fork(arrived, func(w walk) bool { return w.Hops < 4*w.Passes })
	})
	region := exchange.ByKey(func(w walk) uint32 { return max(w.At, 800_000) })
	return step(done, "count by region", region, func(*timely.Vertex) func(*walk) bool { return func(*walk) bool { return true } })
}

// sprawling has over 200 stages, in branches and loops of every length.
func sprawling(in walks) walks {
	pass := func(*walk) bool { return true }
	for part := range 5 {
		var branches []walks
		for branch := range 4 {
			s := plain(in, fmt.Sprintf("select %d.%d", part, branch), func(w *walk) bool { return int(w.At>>(2*part))%4 == branch })
			for i := range 4 + (part+3*branch)%6 {
				s = plain(s, fmt.Sprintf("derive %d.%d.%d", part, branch, i), pass)
			}
			if branch == part%4 {
				s = nested(s)
			}
			branches = append(branches, s)
		}
		in = branches[0].Concat(branches[1:]...)
	}
	return in
}

// process is one of a cluster's computations, which all run inside the test.
type process struct {
	*timely.Computation
	walks, forgotten *timely.Input[walk]
	probe            *timely.Probe
}

func start(t *testing.T, processes int, build func(walks) walks) []process {
	t.Helper()
	var hosts []string
	listeners := make([]net.Listener, processes)
	for i := range listeners {
		listeners[i] = must(net.Listen("tcp", "127.0.0.1:0"))(t)
		t.Cleanup(func() { listeners[i].Close() })
		hosts = append(hosts, listeners[i].Addr().String())
	}
	all := make([]process, processes)
	var group errgroup.Group
	for i := range all {
		g, p := timely.NewGraph(), &all[i]
		var first, second walks
		p.walks, first = timely.NewInput[walk](g, "walks")
		p.forgotten, second = timely.NewInput[walk](g, "corrections")
		p.probe = timely.NewProbe(build(first.Concat(second)))
		group.Go(func() (err error) {
			cluster := exchange.Cluster{Hosts: hosts, Process: i, Listener: listeners[i]}
			p.Computation, err = timely.Start(context.Background(), g, timely.Config{Workers: 2, Cluster: cluster})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, p := range all {
			p.Close()
		}
	})
	return all
}

// feed runs one epoch after another until stop is called.
func feed(t *testing.T, all []process) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		random := rand.New(rand.NewPCG(1, 1))
		for ctx.Err() == nil {
			var epoch uint64
			for _, p := range all {
				batch := make([]walk, 4000+random.IntN(2000))
				for i := range batch {
					batch[i] = walk{At: random.Uint32N(1_000_000), Passes: 3}
				}
				_ = p.walks.Send(ctx, batch...) // fails only when stopped
				epoch = p.Advance()
			}
			_ = all[0].probe.Wait(ctx, epoch)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}
