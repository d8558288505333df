package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/track"
)

// Finish freezes the graph, ranks its stages and reports every mistake in it.
// Later calls return the same result.
func (g *Graph) Finish() error {
	if !g.finished {
		g.finished = true
		g.checkStages()
		if len(g.mistakes) == 0 {
			g.rank()
		}
		if len(g.mistakes) == 0 {
			for _, check := range g.checks {
				check()
			}
		}
	}
	const most = 10
	return errors.Join(g.mistakes[:min(len(g.mistakes), most)]...)
}

func (g *Graph) checkStages() {
	for _, s := range g.Stages {
		switch {
		case s.Kind == Feedback && len(s.Inputs) == 0:
			g.refuseAt(s.Site, fmt.Errorf("feedback %q is never connected", s.ID))
		case s.Factory == nil:
			g.refuseAt(s.Site, fmt.Errorf("stage %q is never built", s.ID))
		}
	}
}

// unit is a stage, or a whole loop as its parent sees it.
type unit struct {
	stage   *Stage
	parent  *unit
	members []*unit
	needs   []need
	visited bool
	done    bool
}

type need struct {
	unit *unit
	by   *Connector
}

// rank sorts each scope's stages and loops so that only feedback leads backwards.
func (g *Graph) rank() {
	root := &unit{}
	loops := map[*Scope]*unit{g.Root: root}
	var loopUnit func(*Scope) *unit
	loopUnit = func(s *Scope) *unit {
		if loops[s] == nil {
			parent := loopUnit(s.Parent)
			loops[s] = &unit{parent: parent}
			parent.members = append(parent.members, loops[s])
		}
		return loops[s]
	}
	units := make(map[*Stage]*unit, len(g.Stages))
	for _, s := range g.Stages {
		parent := loopUnit(s.Scope)
		units[s] = &unit{stage: s, parent: parent}
		parent.members = append(parent.members, units[s])
	}
	for _, s := range g.Stages {
		for _, c := range s.Inputs {
			source := c.From.Stage
			if source.Kind == Feedback {
				continue
			}
			from, to := units[source], units[s]
			for depth := source.Scope.Depth; depth > s.Scope.Depth; depth-- {
				from = from.parent
			}
			for depth := s.Scope.Depth; depth > source.Scope.Depth; depth-- {
				to = to.parent
			}
			to.needs = append(to.needs, need{from, c})
		}
	}
	g.Stages = nil
	if !g.visit(root, nil) {
		return
	}
	for i, s := range g.Stages {
		s.Index = i
		for _, c := range s.Inputs {
			c.Index = len(g.Connectors)
			g.Connectors = append(g.Connectors, c)
		}
	}
}

// visit appends u's stages after those that it needs. It fails on a cycle.
func (g *Graph) visit(u *unit, trail []need) bool {
	if u.visited {
		if !u.done {
			g.refuseCycle(trail)
		}
		return u.done
	}
	u.visited = true
	for _, n := range u.needs {
		if !g.visit(n.unit, append(trail, n)) {
			return false
		}
	}
	for _, member := range u.members {
		if !g.visit(member, nil) {
			return false
		}
	}
	if u.stage != nil {
		g.Stages = append(g.Stages, u.stage)
	}
	u.done = true
	return true
}

func (g *Graph) refuseCycle(trail []need) {
	last := trail[len(trail)-1]
	var names []string
	for i, n := range slices.Backward(trail) {
		if i < len(trail)-1 && n.unit == last.unit {
			break
		}
		names = append(names, n.by.From.Stage.String())
	}
	g.refuseAt(last.by.To.Site, fmt.Errorf("a cycle passes no feedback of the loop that it is in: %s", strings.Join(names, " -> ")))
}

// CheckShape reports stages and connectors that cannot work with this many workers.
func (g *Graph) CheckShape(processes, workers int) error {
	peers := processes * workers
	for _, s := range g.Stages {
		if s.Everywhere && s.Workers(peers) <= peers-workers {
			return fmt.Errorf("%v must run in each of the %d processes, but is placed on %d of their %d workers: place the stage after it instead",
				s, processes, s.Placed, peers)
		}
	}
	for _, c := range g.Connectors {
		to := c.To.Workers(peers)
		if c.Route == route.Direct && (c.Worker < 0 || c.Worker >= to) {
			return fmt.Errorf("%v sends to worker %d, but runs on %d", c.To, c.Worker, to)
		}
		stays := c.From.Stage.Workers(peers) <= to && (c.Route == route.Pipeline || c.Route == route.LocalFirst || c.Route == route.GatherLocal)
		if processes > 1 && !stays && c.Unportable != nil {
			return fmt.Errorf("%v: its input cannot cross between processes: %w", c.To, c.Unportable)
		}
	}
	return nil
}

// Fingerprint describes each stage in a line that leaves out where it was built.
func (g *Graph) Fingerprint() []string {
	lines := make([]string, len(g.Stages))
	for i, s := range g.Stages {
		var line strings.Builder
		fmt.Fprintf(&line, "stage %q", s.ID)
		if s.Placed > 0 {
			fmt.Fprintf(&line, " on %d workers", s.Placed)
		}
		if s.IsSerial() {
			line.WriteString(" serial")
		}
		for _, c := range s.Inputs {
			fmt.Fprintf(&line, " from %q:%d (%s)", c.From.Stage.ID, c.From.Index, strings.TrimSpace(c.Route.String()+" "+c.Detail))
		}
		for _, p := range s.Outputs {
			fmt.Fprintf(&line, " sends %s", p.Type)
		}
		lines[i] = line.String()
	}
	return lines
}

// IsSerial reports whether the stage admits one epoch at a time.
func (s *Stage) IsSerial() bool { return s.Serial || s.Kind == Ingress && s.Out.Serial }

// Topology returns the graph as a tracker needs it, with no stage watched.
func (g *Graph) Topology() []track.Stage {
	stages := make([]track.Stage, len(g.Stages))
	loops := map[*Scope][]int{g.Root: nil}
	var enclosing func(s *Scope, first int) []int
	enclosing = func(s *Scope, first int) []int {
		if _, known := loops[s]; !known {
			loops[s] = append(slices.Clone(enclosing(s.Parent, first)), first)
		}
		return loops[s]
	}
	for i, s := range g.Stages {
		stages[i].Loops, stages[i].Summary = enclosing(s.Scope, i), s.Summary()
		for _, p := range s.Outputs {
			for _, c := range p.Connectors {
				stages[i].Next = append(stages[i].Next, c.To.Index)
			}
		}
	}
	return stages
}
