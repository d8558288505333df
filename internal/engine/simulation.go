package engine

import (
	"iter"
	"slices"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/ring"
	"github.com/gyre/gyre/internal/schedule"
	api "github.com/gyre/gyre/worker"
)

// simulation is the processes and network of an [api.Simulation]. Its actors are the
// workers, the lanes between processes and the tasks of the store. World guards its
// maps, and every link.
type simulation struct {
	*schedule.Schedule
	tamper  func(*link) // lets a test break the network's guarantees
	joining *meeting
	all     map[*attempt]*meeting // that have not ended
}

// meeting is the processes of one attempt, and the links between them.
type meeting struct {
	processes []*attempt // by index; nil until it has started
	links     map[[3]int]*link
}

type link struct {
	lane   mesh.Lane
	frames ring.Ring[[]byte]
}

func simulationOf(public *api.Simulation) *simulation {
	if public == nil {
		return nil
	}
	s := opaque.Open(*public)
	s.World.Lock()
	defer s.World.Unlock()
	if s.Model == nil {
		s.Model = &simulation{Schedule: s, all: map[*attempt]*meeting{}}
	}
	return s.Model.(*simulation)
}

func (s *simulation) add(p *attempt) {
	s.World.Lock()
	defer s.World.Unlock()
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
func (s *simulation) newest(shape agreedShape) agreedShape {
	s.World.Lock()
	defer s.World.Unlock()
	for p := range s.all {
		p.job.mu.Lock()
		if p.layout.Processes > 1 && p.job.Err() == nil && p.job.shape.Changes > shape.Changes {
			shape = p.job.shape
		}
		p.job.mu.Unlock()
	}
	return shape
}

func (s *simulation) addWorker(w *worker) {
	p, asleep := w.process, false
	resume, _ := iter.Pull(func(yield func(bool) bool) {
		w.pause = func(asleep bool) { yield(asleep) }
		w.run()
	})
	a := &schedule.Actor{Ready: func() bool { return !asleep || len(w.host.Bell.Rung()) > 0 }}
	a.Act = func() {
		var alive bool
		asleep, alive = resume()
		if a.Gone = !alive; a.Gone && p.running.Load() == 0 {
			s.end(p)
		}
	}
	s.AddLocked(a)
}

// once has a task run in some later step.
func (s *simulation) once(task func()) {
	a := &schedule.Actor{Ready: func() bool { return true }}
	a.Act = func() {
		a.Gone = true
		task()
	}
	s.World.Lock()
	defer s.World.Unlock()
	s.AddLocked(a)
}

func (s *simulation) end(p *attempt) {
	err := p.Err()
	s.World.Lock()
	m := s.all[p]
	others := slices.Clone(m.processes)
	if delete(s.all, p); err != nil && s.joining == m {
		s.joining = nil
	}
	s.World.Unlock()
	for _, other := range others {
		if err != nil && other != nil {
			other.Stop(&exchange.PeerError{Process: p.layout.Process, Address: "simulated", Err: err})
		}
	}
	p.end()
}

// delays decides whether a worker overlooks a queue in this step.
func (s *simulation) delays() bool { return s.Random.IntN(3) == 0 }

// answer stands in for workers that have been asked a question, leaving the
// schedule as it was.
func (s *simulation) answer(p *attempt) {
	s.Turn.Lock()
	defer s.Turn.Unlock()
	for _, w := range p.workers {
		w.answer()
	}
}

type simulatedMesh struct {
	sim  *simulation
	from *attempt
}

func (m simulatedMesh) Send(to int, lane mesh.Lane, head, body []byte) {
	s, from := m.sim, m.from.layout.Process
	s.World.Lock()
	defer s.World.Unlock()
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

func (s *simulation) addLink(m *meeting, l *link, from, to int) {
	a := &schedule.Actor{}
	a.Ready = func() bool {
		receiver := m.processes[to]
		a.Gone = receiver != nil && s.all[receiver] == nil
		return l.frames.Len() > 0 && receiver != nil && !a.Gone
	}
	a.Act = func() {
		s.World.Lock()
		if s.tamper != nil {
			s.tamper(l)
		}
		receiver, frame := m.processes[to], l.frames.Pop()
		s.World.Unlock()
		if err := receiver.network.Frame(from, l.lane, frame); err != nil {
			receiver.Stop(err)
		}
	}
	s.AddLocked(a)
}

func (simulatedMesh) Flush()     {}
func (simulatedMesh) Poll() bool { return false }
func (simulatedMesh) Park()      {}
