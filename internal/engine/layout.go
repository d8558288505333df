package engine

import (
	"cmp"
	"fmt"
	"net"
	"runtime"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/vertex"
	api "github.com/gyre/gyre/worker"
)

// layoutOf checks the settings, and fills in their defaults.
func layoutOf(c api.Config) (vertex.Layout, error) {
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
