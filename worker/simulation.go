package worker

import (
	"iter"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/ring"
)

// A Simulation runs the real workers one step at a time, in an order that a seed
// decides, and delays their messages and progress at random. The same seed and
// the same calls from one goroutine give the same schedule.
//
// Nothing runs by itself: a call that would block on a simulated computation steps
// the simulation instead. To simulate a cluster, start one computation for each
// process with the same Simulation and as many Hosts, whose names are not used.
type Simulation struct {
	mu     sync.Mutex // held for a step
	random *rand.Rand
	actors []*actor
	steps  int
	tamper func(*link) // lets a test break the network's guarantees

	wire    sync.Mutex // guards what follows, and every link
	joining *meeting
	all     map[*attempt]*meeting // that have not ended
	fresh   []*actor
}

// meeting is the processes of one attempt, and the links between them.
type meeting struct {
	processes []*attempt // by index; nil until it has started
	links     map[[3]int]*link
}

// actor is a worker, or one lane between two processes.
type actor struct {
	ready  func() bool
	act    func()
	gone   bool
	weight int // redrawn now and then, so that some fall far behind
}

type link struct {
	lane   mesh.Lane
	frames ring.Ring[[]byte]
}

// NewSimulation returns a simulation with no processes yet.
func NewSimulation(seed uint64) *Simulation {
	return &Simulation{random: rand.New(rand.NewPCG(seed, 0)), all: map[*attempt]*meeting{}}
}

func (s *Simulation) add(p *attempt) {
	s.wire.Lock()
	defer s.wire.Unlock()
	m := s.joining
	if m == nil || len(m.processes) != p.layout.Processes || m.processes[p.layout.Process] != nil {
		m = &meeting{processes: make([]*attempt, p.layout.Processes), links: map[[3]int]*link{}}
	}
	s.joining, s.all[p], m.processes[p.layout.Process] = m, m, p
	for _, w := range p.workers {
		s.addWorker(w)
	}
}

// newest returns the shape that a joining process would learn from the others.
func (s *Simulation) newest(shape agreedShape) agreedShape {
	s.wire.Lock()
	defer s.wire.Unlock()
	for p := range s.all {
		p.job.mu.Lock()
		if p.layout.Processes > 1 && p.job.Err() == nil && p.job.shape.Changes > shape.Changes {
			shape = p.job.shape
		}
		p.job.mu.Unlock()
	}
	return shape
}

func (s *Simulation) addWorker(w *worker) {
	p, asleep := w.process, false
	resume, _ := iter.Pull(func(yield func(bool) bool) {
		w.pause = func(asleep bool) { yield(asleep) }
		w.run()
	})
	a := &actor{weight: 1, ready: func() bool { return !asleep || len(w.host.Bell.Rung()) > 0 }}
	a.act = func() {
		var alive bool
		asleep, alive = resume()
		if a.gone = !alive; a.gone && p.running.Load() == 0 {
			s.end(p)
		}
	}
	s.fresh = append(s.fresh, a)
}

// once has a task run in some later step.
func (s *Simulation) once(task func()) {
	a := &actor{weight: 1, ready: func() bool { return true }}
	a.act = func() {
		a.gone = true
		task()
	}
	s.wire.Lock()
	defer s.wire.Unlock()
	s.fresh = append(s.fresh, a)
}

func (s *Simulation) end(p *attempt) {
	err := p.Err()
	s.wire.Lock()
	m := s.all[p]
	others := slices.Clone(m.processes)
	if delete(s.all, p); err != nil && s.joining == m {
		s.joining = nil
	}
	s.wire.Unlock()
	for _, other := range others {
		if err != nil && other != nil {
			other.Stop(&exchange.PeerError{Process: p.layout.Process, Address: "simulated", Err: err})
		}
	}
	p.end()
}

// Step runs one worker's step, one task of the checkpoint store, or delivers one
// frame. It returns false if nothing can happen without help from outside.
func (s *Simulation) Step() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	chosen := s.choose()
	if chosen != nil {
		chosen.act()
	}
	return chosen != nil
}

func (s *Simulation) choose() (chosen *actor) {
	s.wire.Lock()
	defer s.wire.Unlock()
	s.actors = append(slices.DeleteFunc(s.actors, func(a *actor) bool { return a.gone }), s.fresh...)
	s.fresh = nil
	if s.steps++; s.steps%(50*max(1, len(s.actors))) == 1 {
		for _, a := range s.actors {
			a.weight = 1 << (2 * s.random.IntN(4))
		}
	}
	total := 0
	for _, a := range s.actors {
		if a.ready() {
			if total += a.weight; s.random.IntN(total) < a.weight {
				chosen = a
			}
		}
	}
	return chosen
}

// delays decides whether a worker overlooks a queue in this step.
func (s *Simulation) delays() bool { return s.random.IntN(3) == 0 }

// answer stands in for workers that have been asked a question, leaving the
// schedule as it was.
func (s *Simulation) answer(p *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range p.workers {
		w.answer()
	}
}

type simulatedMesh struct {
	sim  *Simulation
	from *attempt
}

func (m simulatedMesh) Send(to int, lane mesh.Lane, head, body []byte) {
	s, from := m.sim, m.from.layout.Process
	s.wire.Lock()
	defer s.wire.Unlock()
	meeting := s.all[m.from]
	if meeting == nil {
		return
	}
	l := meeting.links[[3]int{from, to, int(lane)}]
	if l == nil {
		l = &link{lane: lane}
		meeting.links[[3]int{from, to, int(lane)}] = l
		s.addLink(meeting, l, from, to)
	}
	l.frames.Push(slices.Concat(head, body))
}

func (s *Simulation) addLink(m *meeting, l *link, from, to int) {
	a := &actor{weight: 1}
	a.ready = func() bool {
		receiver := m.processes[to]
		a.gone = receiver != nil && s.all[receiver] == nil
		return l.frames.Len() > 0 && receiver != nil && !a.gone
	}
	a.act = func() {
		s.wire.Lock()
		if s.tamper != nil {
			s.tamper(l)
		}
		receiver, frame := m.processes[to], l.frames.Pop()
		s.wire.Unlock()
		if err := receiver.network.Frame(from, l.lane, frame); err != nil {
			receiver.Stop(err)
		}
	}
	s.fresh = append(s.fresh, a)
}

func (simulatedMesh) Flush()     {}
func (simulatedMesh) Poll() bool { return false }
func (simulatedMesh) Park()      {}
