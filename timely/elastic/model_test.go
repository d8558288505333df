package elastic

import (
	"errors"
	"math"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// load describes an input, a keyed stage that records may come round to again, and a
// keyed stage that takes next to no time.
type load struct {
	epochs, records float64 // a second, and an epoch
	random          bool    // epochs end at random
	service         time.Duration
	variation       float64
	again, hot      float64 // the parts that come round, and that have one key
	limit           int
}

func moments(count, mean, variance float64) worker.Moments {
	return worker.Moments{Count: count, Sum: count * mean, Squares: count * (variance + mean*mean)}
}

// stats returns what the engine would measure in 100 seconds.
func (l load) stats(workers int, latency time.Duration) timely.Stats {
	const seconds = 100
	in := seconds * l.epochs * l.records
	served := in / (1 - l.again)
	s := timely.Stats{
		Started: time.Unix(0, 0), Taken: time.Unix(seconds, 0), Processes: make([]worker.ProcessStats, 1),
		Workers: make([]worker.Activity, workers),
		Connectors: []worker.ConnectorStats{
			{From: 0, To: 1, Partition: "by key", Records: uint64(in)},
			{From: 1, To: 1, Partition: "by key", Records: uint64(served - in), Output: 1},
			{From: 1, To: 2, Partition: "by key", Records: uint64(in)},
		},
	}
	s.Epochs.Gaps, s.Epochs.Sizes = moments(seconds*l.epochs, 1/l.epochs, 0), moments(seconds*l.epochs, l.records, 0)
	if s.Epochs.Latency = moments(seconds*l.epochs, latency.Seconds(), 0); l.random {
		s.Epochs.Gaps.Squares *= 2
	}
	add := func(stage worker.StageStats, in, out float64, service time.Duration, hot float64) {
		stage.Work = worker.Work{RecordsIn: uint64(in), RecordsOut: uint64(out), Busy: time.Duration(in * float64(service))}
		for w := range workers {
			part := (1 - hot) / float64(workers)
			if w == 0 {
				part += hot
			}
			stage.Vertices = append(stage.Vertices, worker.Work{RecordsIn: uint64(part * in), RecordsOut: uint64(part * out)})
			s.Workers[w].Busy += time.Duration(part * float64(stage.Busy))
		}
		s.Stages = append(s.Stages, stage)
	}
	add(worker.StageStats{ID: "in", Kind: "input"}, 0, in, 0, 1)
	add(worker.StageStats{ID: "work", Variation: l.variation, Limit: l.limit}, served, served, l.service, l.hot)
	add(worker.StageStats{ID: "light"}, in, 0, time.Microsecond, 0)
	return s
}

func (l load) predict(t *testing.T, measuredOn, workers int) Prediction {
	t.Helper()
	model, err := Fit(l.stats(measuredOn, 0))
	if err != nil {
		t.Fatal(err)
	}
	return model.Predict(timely.Shape{Workers: workers})
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got/want-1) <= tolerance) {
		t.Errorf("%s is %.5g, want %.5g", what, got, want)
	}
}

const ms = time.Millisecond

func TestJacksonsFormula(t *testing.T) {
	// Each record makes 4 visits, to M/M/1 queues at 60% that each take 3 ms / 0.4.
	p := load{epochs: 20, records: 10, service: 3 * ms, again: 0.75}.predict(t, 2, 4)
	near(t, "the utilisation", p.Utilisation, 0.6, 0.001)
	near(t, "the response time", p.Jackson.Seconds(), 4*0.003/0.4, 0.002)
}

func TestLoadThatMoreWorkersCannotShare(t *testing.T) {
	l := load{epochs: 10, records: 100, service: ms, hot: 0.5}
	near(t, "the utilisation with a hot key", l.predict(t, 2, 10).Utilisation, 0.55, 0.01)
	l.hot, l.limit = 0, 2
	near(t, "the utilisation of a placed stage", l.predict(t, 2, 10).Utilisation, 0.5, 0.01)
	if p := l.predict(t, 2, 1); p.Mean != Unbounded || p.Jackson != Unbounded || p.Quantile(0.5) != Unbounded {
		t.Errorf("an overloaded worker gives %+v", p)
	}
}

func TestLatencyOfEpochsThatDoNotMeet(t *testing.T) {
	l := load{epochs: 1, records: 1, service: 10 * ms, variation: 1}
	p := l.predict(t, 1, 1)
	near(t, "the mean of one service", p.Mean.Seconds(), 0.01, 0.03)
	near(t, "its 90th percentile", p.Quantile(0.9).Seconds(), 0.01*math.Ln10, 0.05)

	l.again = 0.5
	near(t, "the mean of a geometric number", l.predict(t, 1, 1).Mean.Seconds(), 0.02, 0.03)

	// The first worker serves its n of the 4 records before the other gets its 4 - n.
	l = load{epochs: 1, records: 4, service: 10 * ms}
	near(t, "the mean on two workers", l.predict(t, 2, 2).Mean.Seconds(), 0.04, 0.01)
}

func TestRandomEpochsQueue(t *testing.T) {
	// Batching can only add to what M/M/1 gives.
	p := load{epochs: 100, records: 1, random: true, service: 5 * ms, variation: 1}.predict(t, 1, 1)
	if near(t, "Jackson's time", p.Jackson.Seconds(), 0.01, 0.01); p.Mean < p.Jackson || p.Mean > 4*p.Jackson {
		t.Errorf("the mean is %v", p.Mean)
	}
}

func TestEpochsTooLargeToReplay(t *testing.T) {
	p := load{epochs: 0.1, records: 1e6, service: time.Microsecond, again: 0.99}.predict(t, 4, 256)
	if p.Mean < 390*ms || p.Mean > 3*time.Second {
		t.Errorf("100 s of work on 256 workers takes %v", p.Mean)
	}
}

func TestFitNeedsEpochs(t *testing.T) {
	if _, err := Fit(timely.Stats{}); !errors.Is(err, ErrNoEpochs) {
		t.Error(err)
	}
	if p := (load{epochs: 10, service: ms}).predict(t, 2, 1); p.Mean != 0 || p.Utilisation != 0 {
		t.Errorf("empty epochs give %+v", p)
	}
}

func TestDiceHaveTheRightMoments(t *testing.T) {
	d := newDice()
	for name, c := range map[string]struct {
		draw           func() float64
		mean, variance float64
	}{
		"a wide gamma":     {func() float64 { return d.draw(law{2, 3}, 1) }, 2, 12},
		"a sum of gammas":  {func() float64 { return d.draw(law{2, 0.5}, 10) }, 20, 20},
		"a small binomial": {func() float64 { return float64(d.binomial(10, 0.8)) }, 8, 1.6},
		"a large binomial": {func() float64 { return float64(d.binomial(1000, 0.3)) }, 300, 210},
		"a gain above 1":   {func() float64 { return float64(d.thin(4, 2.5)) }, 10, 1},
	} {
		m := worker.Moments{Count: 100_000}
		for range int(m.Count) {
			x := c.draw()
			m.Sum, m.Squares = m.Sum+x, m.Squares+x*x
		}
		near(t, "the mean of "+name, m.Mean(), c.mean, 0.02)
		near(t, "the variance of "+name, m.Variance(), c.variance, 0.05)
	}
}
