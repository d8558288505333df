package soak

import (
	"cmp"
	"context"
	"flag"
	"maps"
	"runtime"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
)

var length = flag.Duration("soak", 2*time.Second, "how long to soak for, at least")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is the job, running in some processes.
type rig struct {
	t         *testing.T
	name      string
	configs   []timely.Config
	jobs      []*job
	processes []*timely.Computation
}

func newRig(t *testing.T, name string, processes int, store checkpoint.Store) *rig {
	config := timely.Config{Workers: 2, BatchBytes: 1024, Checkpoints: timely.Checkpoints{Store: store, Every: 300 * time.Millisecond}}
	r := &rig{t, name, testkit.Loopback(t, processes, config), make([]*job, processes), make([]*timely.Computation, processes)}
	t.Cleanup(func() {
		for _, c := range r.processes {
			if c != nil {
				c.Close()
			}
		}
	})
	testkit.Together(t, processes, r.start)
	return r
}

func (r *rig) start(process int) (err error) {
	r.jobs[process] = newJob()
	if r.processes[process], err = timely.Start(context.Background(), r.jobs[process].graph, r.configs[process]); err == nil {
		r.processes[process].Epoch() // it was suspended, so there is nothing to send again
	}
	return err
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%s, before epoch %d: %v", r.name, r.processes[0].Epoch(), err)
	}
}

// play sends epochs, calls meanwhile with them under way, and checks their answers.
func (r *rig) play(ctx context.Context, epochs []epoch, meanwhile func()) {
	first, n := r.processes[0].Epoch(), len(r.jobs)
	for _, e := range epochs {
		for i, j := range r.jobs {
			r.must(j.calls.Send(ctx, e.calls[i*len(e.calls)/n:(i+1)*len(e.calls)/n]...))
			r.must(j.links.Send(ctx, e.links[i*len(e.links)/n:(i+1)*len(e.links)/n]...))
			r.processes[i].Advance()
		}
	}
	meanwhile()
	for i, e := range epochs {
		number := first + uint64(i)
		records, err := r.jobs[0].facts.At(ctx, number)
		r.must(err)
		got := map[fact]int64{}
		for _, record := range records {
			got[record.Key] += record.Value
		}
		if !maps.Equal(got, e.want) {
			r.t.Fatalf("%s, epoch %d:\ngot  %v\nwant %v", r.name, number, got, e.want)
		}
		snapshot, err := r.jobs[n-1].components.At(ctx, number)
		r.must(err)
		if count, _ := snapshot.Get(0); count != e.components {
			r.t.Fatalf("%s, epoch %d: the view has %d components, want %d", r.name, number, count, e.components)
		}
	}
}

// A sample is what a soak holds at the end of a lap.
type sample [2]int64

// measures are a sample's figures. Each may rise by a twentieth and its slack, which in the heap
// covers what results and views keep of recent epochs.
var measures = [len(sample{})]struct {
	name  string
	slack int64
}{{"bytes of live heap", 3 << 20}, {"bytes in the stores", 384 << 10}}

// warmUp is the epochs that the figures take to level off, as keys reach every group.
const warmUp = 300

// awaitGoroutines waits until at most so many are left. Those that tidy a store outlast its
// checkpoint, but only a leaked one stays.
func awaitGoroutines(ctx context.Context, t *testing.T, most int) {
	for runtime.NumGoroutine() > most {
		if ctx.Err() != nil {
			t.Fatalf("the goroutines grew from %d to %d", most, runtime.NumGoroutine())
		}
		time.Sleep(time.Millisecond)
	}
}

func measure(t *testing.T, stores ...checkpoint.Store) sample {
	runtime.GC()
	runtime.GC() // which empties pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	s := sample{int64(memory.HeapAlloc)}
	for _, store := range stores {
		sizes, err := store.List(t.Context())
		testkit.Check(t, err)
		for _, size := range sizes {
			s[1] += size
		}
	}
	return s
}

// bounds returns each figure's least and greatest. A leak raises the least, whereas the greatest
// depends on whether a store was being tidied, which takes megabytes for a moment.
func bounds(samples []sample) (least, most sample) {
	least = samples[0]
	for _, s := range samples {
		for i := range s {
			least[i], most[i] = min(least[i], s[i]), max(most[i], s[i])
		}
	}
	return least, most
}

func TestSoak(t *testing.T) {
	stores := []checkpoint.Store{checkpoint.Dir(t.TempDir()), checkpoint.Dir(t.TempDir())}
	// A rescale or restart builds all state anew, which would hide a leak, so one rig has none.
	steady, resized, cluster := newRig(t, "steady", 1, stores[0]), newRig(t, "resized in memory", 1, nil), newRig(t, "cluster", 2, stores[1])
	o, rescales, samples, goroutines := newOracle(), 0, []sample{}, 0

	// A lap ends at the size at which it began, so that samples compare.
	lap := func(bursts int) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, workers := range []int{1 + 2*(len(samples)%2), 2} {
			for burst := range bursts {
				epochs := make([]epoch, 1+o.random.IntN(6))
				for i := range epochs {
					epochs[i] = o.next()
				}
				for _, r := range []*rig{steady, resized, cluster} {
					r.play(ctx, epochs, func() {
						if r != steady && burst == 0 {
							r.must(r.processes[len(samples)%len(r.processes)].Rescale(ctx, timely.Shape{Workers: workers}))
							rescales++
						}
					})
				}
			}
			if workers != 2 {
				cluster.must(cluster.processes[1].Suspend(ctx))
				cluster.must(cluster.start(1))
			}
		}
		for _, r := range []*rig{steady, cluster} {
			r.must(r.processes[0].Checkpoint(ctx))
		}
		goroutines = cmp.Or(goroutines, runtime.NumGoroutine())
		awaitGoroutines(ctx, t, goroutines)
		samples = append(samples, measure(t, stores...))
	}
	for began := time.Now(); time.Since(began) < *length || len(samples) < 4; {
		lap(min(2+int(*length/(4*time.Second)), 40))
	}

	t.Logf("%d epochs right on each of 3 rigs; %d checkpoints, %d rescales and %d restarts", o.epoch,
		steady.processes[0].Recovery().Checkpoints+cluster.processes[0].Recovery().Checkpoints, rescales, cluster.processes[0].Recovery().Restarts)
	var quarters [4]sample
	for q := range quarters {
		quarters[q], _ = bounds(samples[q*len(samples)/4 : (q+1)*len(samples)/4])
	}
	_, most := bounds(samples)
	for i, m := range measures {
		t.Logf("%s, least in each quarter: %d, %d, %d, %d; at most %d", m.name, quarters[0][i], quarters[1][i], quarters[2][i], quarters[3][i], most[i])
		if o.epoch/4 < warmUp {
			t.Logf("too short a soak to judge that: it takes %d epochs", 4*warmUp)
		} else if warm, last := quarters[1][i], quarters[3][i]; last > warm+warm/20+m.slack {
			t.Errorf("the %s grew from %d to %d", m.name, warm, last)
		}
	}
}
