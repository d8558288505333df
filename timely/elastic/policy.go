package elastic

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

const (
	// headroom is the part of the target that a new size aims for. Only missing the whole
	// target makes a computation grow, so noise between the two changes nothing.
	headroom = 0.8
	// missesToGrow is how many checks in a row must miss the target, short of a load
	// that is plainly too much.
	missesToGrow, overloaded = 2, 1.25
	// The bias is the median of up to maxRatios checks, once there are minRatios.
	minRatios, maxRatios = 5, 9
	minBias, maxBias     = 0.5, 4
)

// A Target is the latency to keep, and the limits on keeping it.
type Target struct {
	// Latency is the most that epochs should take, from the end of their input until
	// they are complete.
	Latency time.Duration
	// Quantile, such as 0.99, is the part of the epochs that Latency is for. By default
	// it is for their mean.
	Quantile float64
	// MinWorkers and MaxWorkers bound the workers in each process: by default 1, and
	// the usable cores.
	MinWorkers, MaxWorkers int
	// Every is the time between checks, a second by default. A check is put off until
	// 20 epochs have ended since the last.
	Every time.Duration
	// ShrinkAfter is how long fewer workers must have been enough, 30 s by default. A
	// computation that has fallen behind grows enough to catch up in about this time.
	ShrinkAfter time.Duration
}

func (t Target) withDefaults(processes int) (Target, error) {
	t.MinWorkers, t.Every = cmp.Or(t.MinWorkers, 1), cmp.Or(t.Every, time.Second)
	t.MaxWorkers = cmp.Or(t.MaxWorkers, max(t.MinWorkers, min(runtime.GOMAXPROCS(0), exchange.Groups/processes)))
	t.ShrinkAfter = cmp.Or(t.ShrinkAfter, 30*time.Second)
	switch {
	case t.Latency <= 0:
		return t, fmt.Errorf("a latency target of %v: it must be above 0", t.Latency)
	case !(t.Quantile >= 0 && t.Quantile < 1):
		return t, fmt.Errorf("a quantile of %v: it must be a fraction below 1, such as 0.99", t.Quantile)
	case t.MinWorkers < 1 || t.MaxWorkers < t.MinWorkers || t.MaxWorkers > exchange.Groups/processes:
		return t, fmt.Errorf("from %d to %d workers: the bounds must be in order, from 1 to %d", t.MinWorkers, t.MaxWorkers, exchange.Groups/processes)
	case t.Every < 0 || t.ShrinkAfter < 0:
		return t, fmt.Errorf("checks every %v and shrinking after %v: neither may be negative", t.Every, t.ShrinkAfter)
	}
	return t, nil
}

// A Decision is a change of size.
type Decision struct {
	Time time.Time
	// From and To are the workers in each process.
	From, To int
	// Shares has the stages, by ID, that run on fewer than all the workers.
	Shares map[string]int
	// Measured is the latency before, and Predicted what is expected after.
	Measured, Predicted time.Duration
	Reason              string
	// Err is why the computation could not be rescaled, if so.
	Err error
}

// String gives the decision and its reason in a sentence.
func (d Decision) String() string {
	text := fmt.Sprintf("%d → %d workers: %s", d.From, d.To, d.Reason)
	var narrowed []string
	for _, id := range slices.Sorted(maps.Keys(d.Shares)) {
		narrowed = append(narrowed, fmt.Sprintf("%q on %d", id, d.Shares[id]))
	}
	const most = 4
	if len(narrowed) > most {
		narrowed = append(narrowed[:most], fmt.Sprintf("and %d more", len(narrowed)-most))
	}
	if len(narrowed) > 0 {
		text += "; " + strings.Join(narrowed, ", ")
	}
	if d.Err != nil {
		text += fmt.Sprintf(" (not done: %v)", d.Err)
	}
	return text
}

// policy turns intervals of statistics into decisions. It has no clock of its own.
type policy struct {
	target Target
	steady *Model    // the last that could see skew
	ratios []float64 // of measured to predicted latency
	last   float64   // the latency at the previous check
	misses int
	// Since spareSince, fewer workers would have done at every check.
	spareSince time.Time
	needs      []need
}

type need struct {
	at      time.Time
	workers int
}

// check returns a sentence on the interval, and a decision if the size should change.
func (p *policy) check(s timely.Stats) (status string, d *Decision) {
	model, err := Fit(s)
	if err != nil {
		return err.Error(), nil
	}
	t, current := p.target, len(s.Workers)/len(s.Processes)
	measured := s.Epochs.Latency.Mean()
	if t.Quantile > 0 {
		measured = s.Epochs.Quantile(t.Quantile).Seconds()
	}
	if steady(s) {
		p.steady = model
	} else {
		// The epochs that did complete say little about those that pile up.
		measured = max(measured, s.Epochs.Waiting.Seconds())
		for i := 0; p.steady != nil && i < len(model.stations); i++ {
			model.stations[i].hot, model.stations[i].position = p.steady.stations[i].hot, p.steady.stations[i].position
		}
	}
	shape := timely.Shape{Workers: current, Stages: map[string]int{}}
	for _, stage := range s.Stages {
		shape.Stages[stage.ID] = len(stage.Vertices)
	}
	now := model.Predict(shape)
	z := &sizer{model: model, target: t, bias: p.learn(measured, now, steady(s)), known: map[int]Prediction{}}
	status = fmt.Sprintf("latency is %v against a target of %v, at %.0f records/s and %.0f%% load",
		short(measured), t.Latency, model.Rate(), 100*now.Utilisation)
	aim := headroom * t.Latency.Seconds()
	to, why := p.choose(z, s, current, now, measured > t.Latency.Seconds(), aim)
	if to == 0 {
		return status + why, nil
	}
	shares, next := z.shares(to, aim)
	d = &Decision{Time: s.Taken, From: current, To: to, Shares: shares, Measured: duration(measured), Predicted: duration(z.expect(next))}
	if d.Reason = status + why; d.Predicted != Unbounded {
		d.Reason += fmt.Sprintf(", and should give %v at %.0f%% load", short(z.expect(next)), 100*next.Utilisation)
	}
	p.misses, p.spareSince, p.last = 0, time.Time{}, math.Inf(1)
	return status, d
}

// choose returns the new number of workers, or 0 to stay, and the end of a sentence.
func (p *policy) choose(z *sizer, s timely.Stats, current int, asIs Prediction, missed bool, aim float64) (to int, why string) {
	t, now := p.target, s.Taken
	if bounded := min(max(current, t.MinWorkers), t.MaxWorkers); bounded != current {
		return bounded, fmt.Sprintf("; %d is the nearest within bounds", bounded)
	}
	if missed {
		p.spareSince = time.Time{}
		if p.misses++; p.misses < missesToGrow && asIs.Utilisation < overloaded {
			return 0, "; waiting to see if that lasts"
		}
		if z.fits(asIs, t.Latency.Seconds()) {
			return 0, "; these workers should be enough once they catch up"
		}
		to, reached := z.best(current, aim)
		if reached && asIs.Utilisation >= 1 {
			// Epochs go on starting while the workers finish their steps, and those too are
			// finished at the old size. Each stretches the backlog by the overload.
			backlog := s.Epochs.Waiting.Seconds() * asIs.Utilisation * asIs.Utilisation
			if more := z.draining(to, backlog/t.ShrinkAfter.Seconds()); more > to {
				return more, fmt.Sprintf("; %d would do, but %d also works off the backlog", to, more)
			}
		}
		switch {
		case to > current && reached:
			return to, fmt.Sprintf("; %d is the fewest that will do", to)
		case to > current:
			return to, fmt.Sprintf("; no number up to %d will do, but %d comes close to the best", t.MaxWorkers, to)
		case reached:
			return to, "; the stages' shares no longer suit"
		case current == t.MaxWorkers:
			return 0, "; no more workers are allowed"
		}
		return 0, "; more workers would not help"
	}
	p.misses = 0
	if current == t.MinWorkers || !z.fits(z.predict(current-1), aim) {
		p.spareSince = time.Time{}
		return 0, "; no worker can be spared"
	}
	return p.shrink(now, z.fewest(t.MinWorkers, current-1, aim))
}

// shrink takes a check at which fewer workers would have done.
func (p *policy) shrink(now time.Time, workers int) (to int, why string) {
	wait := p.target.ShrinkAfter
	if p.spareSince.IsZero() {
		p.spareSince, p.needs = now, nil
	}
	p.needs = append(slices.DeleteFunc(p.needs, func(n need) bool { return now.Sub(n.at) > wait }), need{now, workers})
	lately := workers
	for _, n := range p.needs {
		if to = max(to, n.workers); now.Sub(n.at) <= wait/2 {
			lately = max(lately, n.workers)
		}
	}
	switch spare := now.Sub(p.spareSince); {
	case spare < wait:
		return 0, fmt.Sprintf("; %d will be enough if that lasts for another %v", to, short((wait - spare).Seconds()))
	case spare < 2*wait && lately < to:
		return 0, "; waiting for the load to stop falling"
	}
	return to, fmt.Sprintf("; %d would have done for the last %v", to, wait)
}

// learn returns by how much the model has been off. It leaves out checks at which a
// backlog was building up or being worked off, which say nothing of a steady state.
func (p *policy) learn(measured float64, now Prediction, steady bool) (bias float64) {
	if predicted := p.target.latency(now); steady && now.Utilisation < 0.95 && predicted > 0 && measured > 0.8*p.last {
		p.ratios = append(p.ratios[max(0, len(p.ratios)-maxRatios+1):], measured/predicted)
	}
	if p.last = measured; len(p.ratios) < minRatios {
		return 1
	}
	return min(max(slices.Sorted(slices.Values(p.ratios))[len(p.ratios)/2], minBias), maxBias)
}

// short rounds to two or three digits.
func short(seconds float64) time.Duration {
	d, unit := duration(seconds), time.Duration(1)
	for d/unit >= 300 {
		unit *= 10
	}
	return d.Round(unit)
}
