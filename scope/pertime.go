package scope

import "github.com/gyre/gyre/progress"

// PerTime holds what a vertex collects for each time until that time is complete.
// Values are recycled, so a vertex that empties them and keeps their memory
// allocates nothing in the steady state.
type PerTime[V any] struct {
	vertex *Vertex
	open   progress.TimeMap[*V]
	spare  []*V
}

// maxSpare bounds the finished values that a PerTime keeps.
const maxSpare = 4

// NewPerTime sets v's OnNotify to call finish with each complete time and its
// value, which finish must leave fit for reuse. Call it from the factory.
func NewPerTime[V any](v *Vertex, finish func(t Time, value *V) error) *PerTime[V] {
	p := &PerTime[V]{vertex: v}
	v.OnNotify(func(t Time) error {
		value := p.open.Take(t)
		if value == nil {
			value = p.fresh()
		}
		err := finish(t, value)
		if len(p.spare) < maxSpare {
			p.spare = append(p.spare, value)
		}
		return err
	})
	return p
}

// At returns the value for t, which is a zero or recycled one at first, and asks
// for t's notification.
func (p *PerTime[V]) At(t Time) *V {
	value, added := p.open.Put(t)
	if added {
		*value = p.fresh()
		p.vertex.NotifyAt(t)
	}
	return *value
}

func (p *PerTime[V]) fresh() (value *V) {
	if last := len(p.spare) - 1; last >= 0 {
		value, p.spare = p.spare[last], p.spare[:last]
		return value
	}
	return new(V)
}
