package track

import "slices"

// Stage is what progress needs to know of a stage. Stages are numbered so that
// every connector leads to a higher number, except those that leave a feedback,
// and so that each loop's stages are consecutive. An ingress counts as outside
// its loop, and an egress as inside.
type Stage struct {
	// Loops names the enclosing loops, outermost first, by their first stage.
	Loops []int
	// Summary is what the stage does to the time of a record.
	Summary Summary
	// Next lists the stages that it sends to.
	Next []int
	// Watched says that the stage's frontier is wanted.
	Watched bool
}

// maxPaths bounds how many paths may stand in for a stage that is skipped.
const maxPaths = 6

// path leads to a stage whose frontier is kept.
type path struct {
	summary Summary
	stage   int32
}

// contraction finds the stages that need a frontier: those watched, one on each
// cycle, and wide forks. Changes skip over the others, which so cost nothing.
type contraction struct {
	stages  []Stage
	kept    []bool
	entered []bool
	done    []bool
	onward  [][]path // from each stage's output to the nearest kept stages
}

func contract(stages []Stage) (kept []bool, onward [][]path) {
	n := len(stages)
	c := contraction{stages, make([]bool, n), make([]bool, n), make([]bool, n), make([][]path, n)}
	for s := range stages {
		c.kept[s] = stages[s].Watched
	}
	for s := range stages {
		c.visit(s)
	}
	return c.kept, c.onward
}

func (c *contraction) visit(s int) {
	if c.entered[s] {
		c.kept[s] = c.kept[s] || !c.done[s]
		return
	}
	c.entered[s] = true
	var paths []path
	for _, next := range c.stages[s].Next {
		if !c.kept[next] {
			c.visit(next)
		}
		beyond := c.onward[next]
		if c.kept[next] {
			beyond = []path{{stage: int32(next)}}
		}
		for _, p := range beyond {
			p.summary = c.stages[s].Summary.Then(p.summary)
			recent := paths[max(0, len(paths)-maxPaths):]
			if !slices.ContainsFunc(recent, func(q path) bool { return q.stage == p.stage && q.summary.covers(p.summary) }) {
				paths = append(paths, p)
			}
		}
	}
	c.onward[s], c.done[s] = paths, true
	c.kept[s] = c.kept[s] || len(paths) > maxPaths
}
