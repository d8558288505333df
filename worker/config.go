package worker

import "github.com/gyre/gyre/exchange"

// Config sizes a computation and places it in a cluster. The zero value runs one
// process with a worker on each usable core.
type Config struct {
	// Workers is the number of workers in each process. All processes together
	// may have at most [exchange.Groups].
	Workers int
	// Cluster names the processes.
	Cluster exchange.Cluster
	// BatchBytes is the size of a full batch: 16 KiB by default, at most 16 MiB.
	BatchBytes int
	// QueueBytes is how much a worker may have on its way through one connector,
	// to all workers together, before the sender stops: 4 MiB by default. Each
	// destination is allowed at least four batches.
	QueueBytes int
	// Checkpoints, if it has a store, lets the computation survive crashes.
	Checkpoints Checkpoints
	// Simulation, if set, runs the workers under a seeded scheduler.
	Simulation *Simulation
}

// A Shape is how many workers a computation has, and how its stages share them.
type Shape struct {
	// Workers is the number of workers in each process.
	Workers int
	// Stages gives, by stage id, the most workers of all processes that a stage runs
	// on. Stages joined by a pipeline get the largest share given for any of them, and
	// those that must be in every process, such as inputs and results, keep all workers.
	Stages map[string]int
}
