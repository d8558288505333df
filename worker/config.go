// Package worker runs a logical graph: it expands each stage into one vertex a
// worker, schedules the vertices, and shares progress between workers and processes.
//
// Programs start computations with package timely, which names this package's [Config],
// [Checkpoints], [Shape], [RecoveryStatus] and [Stats]. Tests come here for a [Simulation].
// [Start], [Job] and what only they take or give are for the engine, and may change.
package worker

import (
	"cmp"
	"fmt"
	"net"
	"runtime"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/vertex"
)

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

func (c Config) layout() (vertex.Layout, error) {
	l := vertex.Layout{
		Process: c.Cluster.Process, Processes: c.Cluster.Processes(),
		BatchBytes: cmp.Or(c.BatchBytes, 16<<10), QueueBytes: cmp.Or(c.QueueBytes, 4<<20),
	}
	l.Workers = cmp.Or(c.Workers, max(1, min(runtime.GOMAXPROCS(0), exchange.Groups/l.Processes)))
	switch {
	case l.Workers < 0 || l.Workers > exchange.Groups || l.Peers() > exchange.Groups:
		return l, fmt.Errorf("%d workers in each of %d processes: there must be 1 to %d in all", l.Workers, l.Processes, exchange.Groups)
	case l.Process < 0 || l.Process >= l.Processes:
		return l, fmt.Errorf("process %d is not one of the cluster's %d", l.Process, l.Processes)
	case l.BatchBytes < 0 || l.BatchBytes > 16<<20 || l.QueueBytes < 0 || l.QueueBytes > 1<<30:
		return l, fmt.Errorf("batches of %d bytes and queues of %d: the limits are 16 MiB and 1 GiB", l.BatchBytes, l.QueueBytes)
	}
	return l, nil
}

// spareCores returns how many cores are left when every worker on this machine
// has one. It is negative if they do not fit.
func spareCores(cluster exchange.Cluster, workers int) int {
	machine := func(process int) string {
		host, _, _ := net.SplitHostPort(cluster.Hosts[process])
		return host
	}
	neighbours := 1
	for process := range cluster.Hosts {
		if process != cluster.Process && machine(process) == machine(cluster.Process) {
			neighbours++
		}
	}
	return min(runtime.GOMAXPROCS(0)-workers, runtime.NumCPU()-workers*neighbours)
}
