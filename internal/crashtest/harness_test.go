package crashtest

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/testkit"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) {
	if settings := os.Getenv(memberVariable); settings != "" {
		os.Exit(playMember(settings))
	}
	goleak.VerifyTestMain(m)
}

var check, wantError, bounded, start, together = testkit.Check, testkit.WantError, testkit.Bounded, testkit.Start, testkit.Together

// A book is a destination in memory, which fails if the engine breaks its contract.
type book struct {
	mu       sync.Mutex
	text     []byte
	position uint64
	attempt  uint64
	job      string
	finished bool
}

// A pen is one run's hold on a book.
type pen struct {
	*book
	mine uint64
}

var errStalePen = errors.New("a later attempt has opened the book")

func (p *pen) Open(_ context.Context, attempt timely.Attempt) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if attempt.Number < p.attempt {
		return 0, errStalePen
	}
	if attempt.Job != p.job {
		p.job, p.text, p.position = attempt.Job, nil, 0
	}
	p.mine, p.attempt = attempt.Number, attempt.Number
	return p.position, nil
}

func (p *pen) Commit(_ context.Context, epochs []timely.Epoch[string], next uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mine != p.attempt {
		return errStalePen
	}
	for _, epoch := range epochs {
		p.text = printEpoch(p.text, epoch)
	}
	p.position = next
	return nil
}

func (p *pen) Close(finished bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished = p.finished || finished
	return nil
}

func (b *book) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.text)
}

// graph is the workload, from its source to a book.
func (w workload) graph(to *book) *timely.Graph {
	g := timely.NewGraph()
	timely.Deliver(w.build(w.source(g)), "book", &pen{book: to})
	return g
}

// simulated returns the settings of a simulated cluster, with queues so small that
// cuts meet backpressure.
func simulated(sim *worker.Simulation, store checkpoint.Store, processes, workers int) []timely.Config {
	configs := make([]timely.Config, processes)
	for i := range configs {
		configs[i] = timely.Config{
			Workers: workers, BatchBytes: 64, QueueBytes: 1, Simulation: sim, Checkpoints: timely.Checkpoints{Store: store},
			Cluster: exchange.Cluster{Hosts: make([]string, processes), Process: i},
		}
	}
	return configs
}

func alone(store checkpoint.Store, workers int) timely.Config {
	return simulated(worker.NewSimulation(1), store, 1, workers)[0]
}

// loopback returns the settings of a real cluster inside the test's process.
func loopback(t testing.TB, store checkpoint.Store, processes, workers int) []timely.Config {
	return testkit.Loopback(t, processes, timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: store, Every: -1}})
}

func wantText(t testing.TB, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	i := 0
	for i < min(len(gotLines), len(wantLines))-1 && gotLines[i] == wantLines[i] {
		i++
	}
	t.Fatalf("line %d of %d is %q, want %q of %d", i+1, len(gotLines), gotLines[i], wantLines[i], len(wantLines))
}

func wantPrefix(t testing.TB, got, whole string) {
	t.Helper()
	wantText(t, got, whole[:min(len(got), len(whole))])
}
