package main

import (
	"container/heap"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/window"
)

// inOrderOfStart holds each closed session until none that started earlier is open.
// Early results say which are, and are not passed on.
func inOrderOfStart(results timely.Stream[windowRow]) timely.Stream[windowRow] {
	stage := scope.NewStage(results.Scope(), "order sessions").On(1).Serial()
	inlet, outlet := scope.AddInput(stage, results, exchange.Gather[windowRow]()), scope.AddOutput[windowRow](stage)
	stage.Build(func(v *timely.Vertex) {
		out := outlet.Open(v)
		open := scope.NewValue[map[string][]window.Window](v, "open", scope.Single)
		held := scope.NewValue[byStart](v, "held", scope.Single)
		*open = map[string][]window.Window{}
		inlet.OnRecv(v, func(t timely.Time, batch []windowRow) error {
			for _, r := range batch {
				others := slices.DeleteFunc((*open)[r.Key], func(w window.Window) bool { return w.Start < r.Window.End && w.End > r.Window.Start })
				if r.Early {
					others = append(others, r.Window)
				} else {
					*held = append(*held, r)
					heap.Fix(held, len(*held)-1)
				}
				if len(others) == 0 {
					delete(*open, r.Key)
				} else {
					(*open)[r.Key] = others
				}
			}
			v.NotifyAt(t)
			return nil
		})
		v.OnNotify(func(timely.Time) error {
			first := window.End
			for _, windows := range *open {
				for _, w := range windows {
					first = min(first, w.Start)
				}
			}
			// An open session with the same start ends later, and so sorts later.
			for len(*held) > 0 && (*held)[0].Window.Start <= first {
				out.Send((*held)[0])
				heap.Pop(held)
			}
			return nil
		})
	})
	return outlet.Stream()
}

// byStart is a heap of rows.
type byStart []windowRow

func (h *byStart) Len() int           { return len(*h) }
func (h *byStart) Less(i, j int) bool { return (*h)[i].Window.Start < (*h)[j].Window.Start }
func (h *byStart) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *byStart) Push(row any)       { *h = append(*h, row.(windowRow)) }

func (h *byStart) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
