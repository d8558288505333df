package plan

import (
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/progress"
)

func (k Kind) String() string {
	return [...]string{"operator", "input", "ingress", "egress", "feedback"}[k]
}

// Earliest returns, for each stage, the first time in the order of
// [progress.Time.Compare] that outstanding work has there or could bring there. Its
// epoch is [progress.Never] where there is none. A tracker knows this only for the
// stages that it watches.
func (g *Graph) Earliest(outstanding []track.Pointstamp) []progress.Time {
	times := make([]progress.Time, len(g.Stages))
	for i := range times {
		times[i].Epoch = progress.Never
	}
	lower := func(stage int, t progress.Time) bool {
		earlier := t.Compare(times[stage]) < 0
		if earlier {
			times[stage] = t
		}
		return earlier
	}
	for _, p := range outstanding {
		lower(p.Location.Stage(), p.Time)
	}
	// Only a feedback leads against rank, so each sweep settles a level of loops.
	for again := true; again; {
		again = false
		for i, s := range g.Stages {
			for _, port := range s.Outputs {
				for _, c := range port.Connectors {
					if times[i].Epoch != progress.Never && lower(c.To.Index, s.Summary().Apply(times[i])) && c.To.Index <= i {
						again = true
					}
				}
			}
		}
	}
	return times
}
