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
	mu        sync.Mutex
	random    *rand.Rand
	processes []*Process
	actors    []*actor
	links     map[[3]int]*link
	steps     int
	tamper    func(*link) // lets a test break the network's guarantees
}

// actor is a worker, or one lane between two processes.
type actor struct {
	ready  func() bool
	act    func()
	weight int // redrawn now and then, so that some fall far behind
}

type link struct {
	lane   mesh.Lane
	frames ring.Ring[[]byte]
}

// NewSimulation returns a simulation with no processes yet.
func NewSimulation(seed uint64) *Simulation {
	return &Simulation{random: rand.New(rand.NewPCG(seed, 0)), links: map[[3]int]*link{}}
}

func (s *Simulation) add(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(slices.DeleteFunc(s.processes, func(old *Process) bool {
		return old.layout.Process == p.layout.Process
	}), p)
	if p.layout.Processes > 1 {
		p.network = newNetwork(p, simulatedMesh{s, p})
	}
	for _, w := range p.workers {
		s.addWorker(w)
	}
}

func (s *Simulation) addWorker(w *worker) {
	p, asleep, alive := w.process, false, true
	resume, _ := iter.Pull(func(yield func(bool) bool) {
		w.pause = func(asleep bool) { yield(asleep) }
		w.run()
	})
	s.actors = append(s.actors, &actor{
		weight: 1,
		ready:  func() bool { return alive && (!asleep || len(w.host.Bell.Rung()) > 0) },
		act: func() {
			if asleep, alive = resume(); !alive && p.running.Load() == 0 {
				s.end(p)
			}
		},
	})
}

func (s *Simulation) end(p *Process) {
	if err := p.Err(); err != nil {
		for _, other := range s.processes {
			other.Stop(&exchange.PeerError{Process: p.layout.Process, Address: "simulated", Err: err})
		}
	}
	p.end()
}

// Step runs one worker's step or delivers one frame. It returns false if nothing
// can happen without help from outside.
func (s *Simulation) Step() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.steps++; s.steps%(50*max(1, len(s.actors))) == 1 {
		for _, a := range s.actors {
			a.weight = 1 << (2 * s.random.IntN(4))
		}
	}
	var chosen *actor
	total := 0
	for _, a := range s.actors {
		if a.ready() {
			if total += a.weight; s.random.IntN(total) < a.weight {
				chosen = a
			}
		}
	}
	if chosen != nil {
		chosen.act()
	}
	return chosen != nil
}

// delays decides whether a worker overlooks a queue in this step.
func (s *Simulation) delays() bool { return s.random.IntN(3) == 0 }

// answer stands in for workers that have been asked a question, leaving the
// schedule as it was.
func (s *Simulation) answer(p *Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range p.workers {
		w.answer()
	}
}

type simulatedMesh struct {
	sim  *Simulation
	from *Process
}

func (m simulatedMesh) Send(to int, lane mesh.Lane, head, body []byte) {
	s, from := m.sim, m.from.layout.Process
	l := s.links[[3]int{from, to, int(lane)}]
	if l == nil {
		l = &link{lane: lane}
		s.links[[3]int{from, to, int(lane)}] = l
		s.addLink(l, from, to)
	}
	l.frames.Push(slices.Concat(head, body))
}

func (s *Simulation) addLink(l *link, from, to int) {
	var receiver *Process
	s.actors = append(s.actors, &actor{
		weight: 1,
		ready: func() bool {
			if receiver == nil {
				if i := slices.IndexFunc(s.processes, func(p *Process) bool { return p.layout.Process == to }); i >= 0 {
					receiver = s.processes[i]
				}
			}
			return l.frames.Len() > 0 && receiver != nil
		},
		act: func() {
			if s.tamper != nil {
				s.tamper(l)
			}
			if err := receiver.network.Frame(from, l.lane, l.frames.Pop()); err != nil {
				receiver.Stop(err)
			}
		},
	})
}

func (simulatedMesh) Flush()     {}
func (simulatedMesh) Poll() bool { return false }
func (simulatedMesh) Park()      {}
