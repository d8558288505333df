package elastic

import (
	"math"
	"sort"

	"github.com/gyre/gyre/timely"
)

const (
	// maxUtilisation leaves room to work off a backlog.
	maxUtilisation = 0.85
	// nearBest is how close to the best latency is close enough, if a target is out of reach.
	nearBest = 1.1
	// slight is the part of a worker's time that a narrowed stage may take.
	slight = 0.01
)

// sizer chooses among a model's predictions.
type sizer struct {
	model  *Model
	target Target
	bias   float64 // measured over predicted latency
	known  map[int]Prediction
}

func (z *sizer) predict(workers int) Prediction {
	if _, ok := z.known[workers]; !ok {
		z.known[workers] = z.model.Predict(timely.Shape{Workers: workers})
	}
	return z.known[workers]
}

// latency returns the seconds that the target is about, as the model has them.
func (t Target) latency(p Prediction) float64 {
	switch {
	case p.Mean == Unbounded:
		return math.Inf(1)
	case t.Quantile > 0:
		return p.Quantile(t.Quantile).Seconds()
	}
	return p.Mean.Seconds()
}

func (z *sizer) expect(p Prediction) float64 { return z.bias * z.target.latency(p) }

func (z *sizer) fits(p Prediction, seconds float64) bool {
	return p.Utilisation <= maxUtilisation && z.expect(p) <= seconds
}

// fewest returns the fewest workers from low to high that stay within a latency, or high.
func (z *sizer) fewest(low, high int, seconds float64) int {
	return low + sort.Search(high-low, func(i int) bool { return z.fits(z.predict(low+i), seconds) })
}

// best returns the fewest workers from low up that meet the aim or, if none do, that
// come close to the best that there is.
func (z *sizer) best(low int, aim float64) (workers int, reached bool) {
	most := z.predict(z.target.MaxWorkers)
	if z.fits(most, aim) {
		return z.fewest(low, z.target.MaxWorkers, aim), true
	}
	return low + sort.Search(z.target.MaxWorkers-low, func(i int) bool {
		p := z.predict(low + i)
		if most.Utilisation > maxUtilisation {
			return p.Utilisation <= nearBest*most.Utilisation
		}
		return z.fits(p, max(aim, nearBest*z.expect(most)))
	}), false
}

// draining returns the fewest workers from low up that can take a further part of the load.
func (z *sizer) draining(low int, further float64) int {
	return low + sort.Search(z.target.MaxWorkers-low, func(i int) bool {
		return z.predict(low+i).Utilisation*(1+further) <= maxUtilisation
	})
}

// shares divides the workers among the stages. Since a worker serves every stage, a
// heavy stage loses nothing by running on all. A light one is narrowed to the workers
// that it needs, which spares it many small messages, if the aim is still met.
func (z *sizer) shares(workers int, aim float64) (map[string]int, Prediction) {
	m := z.model
	n := m.place(workers, nil)
	loads := make([]float64, len(m.stations))
	for i, rates := range n.traffic() {
		for _, rate := range rates {
			loads[m.groups[i]] += rate * m.stations[i].service.mean
		}
	}
	shares := map[string]int{}
	for i, st := range m.stations {
		group := m.groups[i]
		if needed := math.Ceil(loads[group] / slight); !m.stations[group].fixed && needed > 0 && needed < float64(n.widths[i]) {
			shares[st.id] = int(needed)
		}
	}
	if len(shares) > 0 {
		if p := m.Predict(timely.Shape{Workers: workers, Stages: shares}); z.fits(p, aim) {
			return shares, p
		}
	}
	return nil, z.predict(workers)
}
