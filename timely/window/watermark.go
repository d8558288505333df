package window

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

// clock is what is known of a source's splits.
type clock struct {
	splits    []Mark // those that have not ended, in order of Split
	highest   Instant
	watermark Instant
}

// advance takes an epoch's marks, and reports whether the watermark rose.
func (c *clock) advance(marks []Mark) bool {
	bySplit := func(a, b Mark) int { return cmp.Compare(a.Split, b.Split) }
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Or(bySplit(a, b), cmp.Compare(a.Signal, b.Signal)) })
	for _, mark := range marks {
		c.highest = max(c.highest, mark.Watermark)
		if i, known := slices.BinarySearchFunc(c.splits, mark, bySplit); known {
			c.splits[i] = Mark{mark.Split, mark.Signal, max(mark.Watermark, c.splits[i].Watermark)}
		} else {
			c.splits = slices.Insert(c.splits, i, mark)
		}
	}
	c.splits = slices.DeleteFunc(c.splits, func(m Mark) bool { return m.Signal == Ended })
	least := c.highest
	for _, split := range c.splits {
		if split.Signal != Idle {
			least = min(least, split.Watermark)
		}
	}
	if least <= max(c.watermark, firstInstant) {
		return false
	}
	c.watermark = least
	return true
}

// combine turns marks into watermarks. One vertex does it, so that every worker
// sees End in the same epoch: one after the last mark's.
func combine(marks timely.Stream[Mark]) timely.Stream[Instant] {
	if marks.Scope().Depth() > 0 {
		marks.Scope().Refuse(errors.New("event time starts outside every loop"))
	}
	stage := scope.NewStage(marks.Scope(), "watermark").On(1)
	inlet, outlet := scope.AddInput(stage, marks, exchange.Gather[Mark]()), scope.AddOutput[Instant](stage)
	stage.Build(func(v *timely.Vertex) {
		out, state := outlet.Open(v), scope.NewValue[clock](v, "splits", scope.Single)
		state.highest, state.watermark = Beginning, Beginning
		hold := v.Hold(v.Now()) // the right to send End
		pass := func(epoch uint64) {
			if epoch > hold.Time().Epoch {
				hold.Advance(timely.Time{Epoch: epoch})
			}
		}
		epochs := scope.NewPerTime(v, func(t timely.Time, marks *[]Mark) error {
			if state.advance(*marks) {
				out.Send(state.watermark)
			}
			*marks = (*marks)[:0]
			pass(t.Epoch + 1)
			return nil
		})
		inlet.OnRecv(v, func(t timely.Time, batch []Mark) error {
			marks := epochs.At(t)
			*marks = append(*marks, batch...)
			return nil
		})
		v.OnEpochs(func(open uint64) error {
			if open != progress.Never {
				pass(open)
				return nil
			}
			if state.watermark != End {
				out.SendAt(hold.Time(), End)
			}
			hold.Release()
			return nil
		})
	})
	return outlet.Stream()
}

// earlier returns the minimum of two streams' watermarks.
func earlier(a, b timely.Stream[Instant]) timely.Stream[Instant] {
	if a == b {
		return a
	}
	stage := scope.NewStage(a.Scope(), "earlier watermark").On(1).Serial()
	inlets := [...]scope.Inlet[Instant]{
		scope.AddInput(stage, a, exchange.Gather[Instant]()),
		scope.AddInput(stage, b, exchange.Gather[Instant]()),
	}
	outlet := scope.AddOutput[Instant](stage)
	stage.Build(func(v *timely.Vertex) {
		out, state := outlet.Open(v), scope.NewValue[struct {
			sides [2]Instant
			sent  Instant
		}](v, "watermarks", scope.Single)
		state.sent = Beginning
		for side, inlet := range inlets {
			state.sides[side] = Beginning
			inlet.OnRecv(v, func(t timely.Time, batch []Instant) error {
				state.sides[side] = max(state.sides[side], batch[len(batch)-1])
				v.NotifyAt(t)
				return nil
			})
		}
		v.OnNotify(func(timely.Time) error {
			if least := min(state.sides[0], state.sides[1]); least > state.sent {
				state.sent = least
				out.Send(least)
			}
			return nil
		})
	})
	return outlet.Stream()
}
