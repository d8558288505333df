package crashtest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/collection"
	"github.com/gyre/gyre/timely/timelytest"
)

func TestANewVersionRebuildsFromTheInput(t *testing.T) {
	type change = collection.Change[int, int]
	store := checkpoint.Memory()
	// run adds one record to a named input, and returns the changes to each key's least multiple.
	run := func(version, name string, factor, workers int, add change) ([]change, error) {
		config := onRequest(store, workers)
		config.Checkpoints.Version, config.Checkpoints.Rebuild = version, true
		g := timely.NewGraph()
		input, changes := timely.NewInput[change](g, "changes")
		multiples := collection.Map(collection.From(changes, name), func(k, v int) (int, int) { return k, v * factor })
		result := timely.Collect(collection.Min(multiples).Changes())
		c, err := timely.Start(t.Context(), g, config)
		if err != nil {
			return nil, err
		}
		defer c.Close()
		epoch := c.Epoch()
		check(t, input.Send(bounded(t), add))
		check(t, c.Finish(bounded(t)))
		got, err := result.At(bounded(t), epoch)
		return timelytest.Sorted(got), err
	}
	added := func(k, v int) change { return change{Key: k, Value: v, Weight: 1} }
	for i, step := range []struct {
		version string
		factor  int
		add     change
		want    []change
	}{
		{"1", 1, added(1, 5), []change{added(1, 5)}},
		{"1", 1, added(2, 7), []change{added(2, 7)}},
		{"2", 10, added(3, 9), []change{added(1, 50), added(2, 70), added(3, 90)}},
		{"2", 10, added(1, 4), []change{added(1, 40), {Key: 1, Value: 50, Weight: -1}}},
		{"3", 100, added(2, 8), []change{added(1, 400), added(2, 700), added(3, 900)}},
	} {
		if got, err := run(step.version, "numbers", step.factor, 1+i%3, step.add); err != nil || !slices.Equal(got, step.want) {
			t.Fatalf("step %d gave %v, %v; want %v", i, got, err, step.want)
		}
	}
	_, err := run("4", "renamed", 1, 1, added(1, 1))
	wantError(t, err, "numbers", "which this dataflow does not keep")
}

func TestStartingOverReplacesTheOutputOnce(t *testing.T) {
	store, out := checkpoint.Memory(), new(book)
	var jobs []string
	for i, size := range []int{1, 2, 2} {
		config, w := alone(store, 2), workload{epochs: 30, size: size, flat: true}
		config.Checkpoints.Version, config.Checkpoints.StartOver = fmt.Sprint(size), true
		c := start(t, w.graph(out), config)
		if (i < 2) != (c.Epoch() == 0) {
			t.Fatalf("run %d starts at epoch %d", i, c.Epoch())
		}
		check(t, c.Wait(bounded(t)))
		wantText(t, out.String(), w.want())
		jobs = append(jobs, out.job)
	}
	if jobs[0] == jobs[1] || jobs[1] != jobs[2] {
		t.Errorf("the jobs are %v, want a new one for the second run alone", jobs)
	}
}

// The output of the first version is gone as soon as the second starts, so its checkpoint must be too.
func TestStartingOverDiscardsTheCheckpointAtOnce(t *testing.T) {
	store, out, w := checkpoint.Memory(), new(book), workload{epochs: 30, size: 1, flat: true}
	check(t, start(t, w.graph(out), alone(store, 2)).Wait(bounded(t)))

	g, config := timely.NewGraph(), alone(store, 2)
	_, quiet := timely.NewInput[int](g, "quiet")
	timely.Collect(quiet)
	config.Checkpoints.StartOver, config.Checkpoints.Every = true, -1
	c := start(t, g, config)
	c.Epoch() // which waits for the store
	c.Close()
	if _, err := checkpoint.Describe(bounded(t), store); !errors.Is(err, checkpoint.ErrNone) {
		t.Fatalf("the store gave %v, want no checkpoint", err)
	}
	check(t, start(t, w.graph(out), alone(store, 2)).Wait(bounded(t)))
	wantText(t, out.String(), w.want())
}
