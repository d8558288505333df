package worker

import (
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/schedule"
)

// A Simulation runs the real workers one step at a time, in an order that a seed
// decides, and delays their messages and progress at random. The same seed and
// the same calls from one goroutine give the same schedule.
//
// Nothing runs by itself: a call that would block on a simulated computation steps
// the simulation instead. To simulate a cluster, start one computation for each
// process with the same Simulation and as many Hosts, whose names are not used.
type Simulation opaque.Box[*schedule.Schedule]

// NewSimulation returns a simulation with no processes yet.
func NewSimulation(seed uint64) *Simulation { return new(Simulation(opaque.Of(schedule.New(seed)))) }

// Step runs one worker's step, one task of the checkpoint store, or delivers one
// frame. It returns false if nothing can happen without help from outside.
func (s *Simulation) Step() bool { return opaque.Open(*s).Step() }
