package timely

import (
	"github.com/gyre/gyre/internal/ring"
)

// MaxEpochsAhead is how many epochs with records an input or source may run ahead of the
// oldest open one. Vertices keep later epochs' records until their turn, where credit no
// longer bounds them.
const MaxEpochsAhead = 256

// maxBytesAhead bounds the records of those epochs. More would push state out of the cache.
const maxBytesAhead = 256 << 10

// pacer keeps one vertex from running too far ahead. It never delays the oldest epoch.
type pacer struct {
	ahead ring.Ring[spending]
	bytes int
}

type spending struct {
	epoch uint64
	bytes int
}

// admits reports whether v may send in an epoch now. If not, v is woken when it may.
func (p *pacer) admits(v *Vertex, epoch uint64) bool {
	for p.ahead.Len() > 0 && p.ahead.At(0).epoch <= v.Oldest() {
		p.bytes -= p.ahead.Pop().bytes
	}
	if epoch <= v.Oldest() || p.ahead.Len() < MaxEpochsAhead && p.bytes < maxBytesAhead {
		return true
	}
	// Waiting for half of them lets epochs go in groups.
	v.WakeAt(p.ahead.At(p.ahead.Len() / 2).epoch)
	return false
}

func (p *pacer) spend(epoch uint64, bytes int) {
	if last := p.ahead.Len() - 1; last >= 0 && p.ahead.At(last).epoch == epoch {
		p.ahead.At(last).bytes += bytes
	} else {
		p.ahead.Push(spending{epoch, bytes})
	}
	p.bytes += bytes
}
