// Package plan holds the untyped logical graph: what package scope builds and
// package engine expands.
package plan

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
	"github.com/gyre/gyre/internal/track"
	"github.com/gyre/gyre/internal/vertex"
	"github.com/gyre/gyre/progress"
)

// Graph is a logical dataflow graph.
type Graph struct {
	Root *Scope
	// Stages is in order of creation until Finish, and then in order of rank.
	Stages []*Stage
	// Connectors is set by Finish.
	Connectors []*Connector
	// Host is package timely's record of the graph's inputs and results.
	Host any
	// Clock times the epochs of every attempt.
	Clock vertex.EpochClock

	mistakes []error
	checks   []func()
	names    map[string]int
	finished bool
}

// Scope is the root of a graph, or a loop.
type Scope struct {
	Graph  *Graph
	Parent *Scope
	ID     string
	Site   string
	Depth  int
	Serial bool
	// Face is the public value that wraps this scope.
	Face any
}

// Kind is the part that a stage plays in the graph's structure.
type Kind uint8

// The kinds.
const (
	Operator Kind = iota
	Input
	Ingress
	Egress
	Feedback
)

// Stage is a step of the dataflow, which runs as one vertex on each of its workers.
type Stage struct {
	// ID is the same in every process and run: the path of loops, the name, and
	// a number if the name is taken.
	ID   string
	Name string
	Site string
	Kind Kind
	// Scope is where its inputs are, and Out where its outputs are.
	Scope, Out *Scope
	// Placed, if not 0, is the most workers that it runs on.
	Placed int
	Serial bool
	// Beside lists stages that must run on the same workers.
	Beside []*Stage
	// Everywhere is set if it needs a vertex in each process, whatever its share.
	Everywhere bool
	// KeepsTime is set if it is known to send only at the times of the records that it gets.
	KeepsTime bool
	// KeepsOuterTime is set if it sends only at the times of its first input's records, but for
	// the innermost counter.
	KeepsOuterTime bool
	// Internal is set if it belongs to the checkpoint protocol, not to the dataflow.
	Internal bool
	Inputs   []*Connector
	Outputs  []*Port
	Factory  func(*vertex.Vertex)
	// Index is its rank, set by Finish.
	Index int

	share atomic.Int32 // a further limit on its workers, which a rescale sets
}

// Port is an output of a stage.
type Port struct {
	Stage      *Stage
	Index      int
	Type       string
	Record     *shape.Record
	Connectors []*Connector
	// Attach gives a vertex this output.
	Attach func(*vertex.Vertex)
}

// Connector joins an output of one stage to an input of another.
type Connector struct {
	vertex.Connector
	From   *Port
	To     *Stage
	Route  route.Kind
	Detail string
	Worker int
	// Unportable says why its records cannot cross between processes, if so.
	Unportable error
	// Index is set by Finish.
	Index int
}

// New returns an empty graph.
func New() *Graph {
	g := &Graph{names: map[string]int{}}
	g.Root = &Scope{Graph: g}
	return g
}

// Refuse records a mistake, which Finish reports with the user's file and line.
func (g *Graph) Refuse(err error) { g.refuseAt(Site(), err) }

// CheckLater has Finish refuse the graph, with the user's present file and line, if check
// fails. By then every feedback is connected, and there is no other mistake.
func (g *Graph) CheckLater(check func() error) {
	site := Site()
	g.checks = append(g.checks, func() {
		if err := check(); err != nil {
			g.refuseAt(site, err)
		}
	})
}

func (g *Graph) refuseAt(site string, err error) {
	g.mistakes = append(g.mistakes, fmt.Errorf("%s: %w", site, err))
}

func (s *Scope) claim(name string) string {
	if s.Graph.finished {
		panic("gyre: " + Site() + ": the graph has started and can no longer change")
	}
	if s.Parent != nil {
		name = s.ID + "/" + name
	}
	for id := name; ; id = fmt.Sprintf("%s#%d", name, s.Graph.names[name]) {
		if s.Graph.names[id]++; s.Graph.names[id] == 1 {
			return id
		}
	}
}

// NewLoop adds a loop inside s.
func (s *Scope) NewLoop(name string) *Scope {
	loop := &Scope{Graph: s.Graph, Parent: s, ID: s.claim(name), Site: Site(), Depth: s.Depth + 1}
	if loop.Depth > progress.MaxDepth {
		s.Graph.Refuse(fmt.Errorf("%v nests %d deep, over the limit of %d", loop, loop.Depth, progress.MaxDepth))
	}
	return loop
}

func (s *Scope) String() string {
	if s.Parent == nil {
		return "the top level"
	}
	return fmt.Sprintf("loop %q", s.ID)
}

// NewStage adds a stage to s.
func (s *Scope) NewStage(name string) *Stage {
	stage := &Stage{ID: s.claim(name), Name: name, Site: Site(), Scope: s, Out: s}
	s.Graph.Stages = append(s.Graph.Stages, stage)
	return stage
}

func (s *Stage) String() string {
	noun := "stage"
	if s.Kind == Input {
		noun = "input"
	}
	return fmt.Sprintf("%s %q (%s)", noun, s.ID, s.Site)
}

// Workers returns how many of the peers run the stage.
func (s *Stage) Workers(peers int) int { return s.WorkersWith(peers, int(s.share.Load())) }

// WorkersWith is Workers for another share.
func (s *Stage) WorkersWith(peers, share int) int {
	return min(peers, cmp.Or(s.Placed, peers), cmp.Or(share, peers))
}

// Summary returns what the stage does to times.
func (s *Stage) Summary() track.Summary {
	switch s.Kind {
	case Ingress:
		return track.Ingress(s.Out.Depth)
	case Egress:
		return track.Egress(s.Scope.Depth)
	case Feedback:
		return track.Feedback(s.Scope.Depth)
	default:
		return track.Summary{}
	}
}

const module = "github.com/gyre/gyre/"

// Site returns the file and line of the nearest caller outside Gyre's libraries.
func Site() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !inLibrary(frame.Function) || strings.HasSuffix(frame.File, "_test.go") {
			return fmt.Sprintf("%s:%d", frame.File[strings.LastIndexByte(frame.File, '/')+1:], frame.Line)
		}
	}
}

func inLibrary(function string) bool {
	path, ours := strings.CutPrefix(function, module)
	return ours && !strings.HasPrefix(path, "examples/") && !strings.HasPrefix(path, "bench") && !strings.HasPrefix(path, "cmd/")
}
