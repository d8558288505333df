package loop_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/timely"
)

func plus(a, b int) int { return a + b }

// pairings add an entered stream to one that goes round the outer loop, by way of a nested loop.
var pairings = map[string]func(outer *loop.Context, going, entered numbers) numbers{
	"after Iterate": func(_ *loop.Context, going, entered numbers) numbers {
		return timely.Cross(going, loop.Iterate(entered, "inner", func(_ *loop.Context, s numbers) (again, out numbers) {
			return timely.Filter(s, func(int) bool { return false }), s
		}), plus)
	},
	"after a variable, a test, a constant and EnterAt": func(outer *loop.Context, going, entered numbers) numbers {
		inner := loop.New(outer.Scope(), "inner")
		x, late := loop.NewVariable(inner, entered), loop.EnterAt(inner, entered, func(int) int { return 1 })
		x.Set(timely.Distinct(x.Stream().Concat(late, loop.Constant(inner, entered))))
		loop.Until(inner, x.Stream(), func(rounds int, _ []int) bool { return rounds == 2 })
		return timely.Cross(going, x.Result(), plus)
	},
	"inside it": func(outer *loop.Context, going, entered numbers) numbers {
		inner := loop.New(outer.Scope(), "inner").Rounds(1)
		x := loop.NewVariable(inner, going)
		x.Set(timely.Cross(x.Stream(), loop.Constant(inner, entered), plus))
		return x.Result()
	},
	"before its feedback is connected": func(outer *loop.Context, going, entered numbers) numbers {
		inner := loop.New(outer.Scope(), "inner")
		back := loop.NewFeedback[int](inner)
		sums := timely.Cross(loop.Leave(inner, back.Stream()), entered, plus)
		back.Connect(loop.Enter(inner, going))
		return sums
	},
}

func TestAStreamThatOnlyEnteredIsFollowedThroughNestedLoops(t *testing.T) {
	for name, pair := range pairings {
		thrice := func(enter func(*loop.Context, numbers) numbers) func(numbers) numbers {
			return func(in numbers) numbers {
				outer := loop.New(in.Scope(), "outer").Rounds(3)
				x := loop.NewVariable(outer, in)
				x.Set(pair(outer, x.Stream(), enter(outer, in)))
				return x.Result()
			}
		}
		configs, epochs := []timely.Config{{Workers: 2}}, [][]int{{5}}
		_, err := run(t.Context(), configs, epochs, thrice(loop.Enter))
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "rounds_test.go:") || !strings.Contains(text, `Cross works on each round of loop "outer"`) {
			t.Errorf("%s: got %v", name, err)
		}
		if got, err := run(t.Context(), configs, epochs, thrice(loop.Constant)); err != nil || fmt.Sprint(got) != "[[20]]" {
			t.Errorf("%s, as a constant: got %v, %v", name, got, err)
		}
	}
}
