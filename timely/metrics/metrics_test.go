package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/metrics"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// finished sends three records through stages of these names, on the second of two workers.
func finished(names ...string) *timely.Computation {
	ctx, g := context.Background(), timely.NewGraph()
	input, numbers := timely.NewInput[int](g, "numbers")
	for _, name := range names {
		timely.Unary(numbers, name, exchange.ToWorker[int](1), func(*timely.Vertex, *timely.Output[int]) timely.Recv[int] {
			return func(timely.Time, []int) error { return nil }
		})
	}
	run, err := timely.Start(ctx, g, timely.Config{Workers: 2})
	if err != nil {
		panic(err)
	}
	defer run.Close()
	err = input.Send(ctx, 1, 2, 3)
	run.Advance()
	if err := errors.Join(err, run.Finish(ctx)); err != nil {
		panic(err)
	}
	return run
}

func scrape(source metrics.Computation) string {
	response := httptest.NewRecorder()
	metrics.Handler(source).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func expect(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s in\n%s", line, page)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	run := finished("a\"} 9\ngyre_running 7\\", "\xff", "\xfe")
	page := scrape(run)
	expect(t, page,
		`gyre_stage_records_in_total{stage="a\"} 9\ngyre_running 7\\",worker="1"} 3`,
		`gyre_stage_records_in_total{stage="\"\\xff\"",worker="1"} 3`,
		`gyre_stage_records_in_total{stage="\"\\xfe\"",worker="0"} 0`,
		`gyre_stage_skew{stage="\"\\xfe\""} 2`,
		`gyre_running 0`, `gyre_workers 2`, `gyre_epoch_latency_seconds_count 1`, `gyre_epoch_latency_seconds_bucket{le="1099.511627776"} 1`)
	for _, absent := range []string{"gyre_oldest_epoch", "gyre_stage_frontier_epoch", "gyre_checkpoint_age_seconds"} {
		if strings.Contains(page, absent) {
			t.Errorf("a finished run with no checkpoints has %s", absent)
		}
	}
}

type fixed timely.Stats

func (f fixed) Stats() timely.Stats { return timely.Stats(f) }

func TestEveryFamilyFollowsTheConventions(t *testing.T) {
	now := time.Now()
	source := fixed{
		Taken: now, Checkpointed: now.Add(-90 * time.Second), Oldest: 7,
		Stages:    []worker.StageStats{{ID: "s", Frontier: timely.Time{Epoch: 8}, Vertices: []worker.Work{{Busy: 1500 * time.Millisecond, StateBytes: 64}}}},
		Loops:     []worker.LoopStats{{ID: "l", Iterations: 12}},
		Workers:   []worker.Activity{{Stuck: 0}},
		Processes: []worker.ProcessStats{{ProgressBytes: 5}},
	}
	expect(t, scrape(source), `gyre_checkpoint_age_seconds 90`, `gyre_oldest_epoch 7`, `gyre_stage_frontier_epoch{stage="s"} 8`,
		`gyre_stage_busy_seconds_total{stage="s",worker="0"} 1.5`, `gyre_stage_state_bytes{stage="s",worker="0"} 64`,
		`gyre_loop_iterations{loop="l"} 12`, `gyre_worker_stuck{worker="0"} 1`, `gyre_progress_sent_bytes_total{process="0"} 5`)
	if problems, err := testutil.CollectAndLint(metrics.NewCollector(source)); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	registry := prometheus.NewPedanticRegistry()
	for _, job := range []string{"one", "two"} {
		prometheus.WrapRegistererWith(prometheus.Labels{"dataflow": job}, registry).MustRegister(metrics.NewCollector(source))
	}
	if n, err := testutil.GatherAndCount(registry, "gyre_running"); n != 2 || err != nil {
		t.Error(n, err)
	}
}

func ExampleHandler() {
	run := finished("count")
	mux := http.NewServeMux()
	mux.Handle("/metrics", metrics.Handler(run))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(response.Body.String()) {
		if strings.HasPrefix(line, `gyre_stage_records_in_total{stage="count"`) {
			fmt.Print(line)
		}
	}
	// Output:
	// gyre_stage_records_in_total{stage="count",worker="0"} 0
	// gyre_stage_records_in_total{stage="count",worker="1"} 3
}
