// Package launch gives a program the cluster flags of the gyre command, and
// runs it as one process, as several local ones, or as a member of a cluster.
package launch

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
)

// MaxProcesses is the most local processes that Run starts.
const MaxProcesses = 256

// secretVariable holds the secret of a cluster given by Hosts.
const secretVariable = "GYRE_SECRET" //nolint:gosec // a name, not a secret

// Flags says where a program runs. The zero value is one process with a worker
// on every usable core.
type Flags struct {
	// Workers is the number of workers in each process. Zero shares the usable
	// cores among the processes on this machine.
	Workers int

	// Processes is the number of local processes, counting the caller.
	Processes int

	// Hosts and Process make this process a member of a cluster that something
	// else starts. The secret comes from the environment variable GYRE_SECRET.
	Hosts   []string
	Process int

	// JoinTimeout and SilenceTimeout are those of [exchange.Cluster].
	JoinTimeout, SilenceTimeout time.Duration

	// Checkpoints goes into the program's configuration. With a store, a local process
	// that dies or freezes is replaced, at the same address.
	Checkpoints timely.Checkpoints

	// MaxRestarts is how often one process is replaced before Run gives up.
	// An hour without a crash resets the count. Zero means 10.
	MaxRestarts int

	// Args are the arguments of the other local processes; nil means this
	// one's. Each process takes its part in the first call of Run that it
	// reaches, so a program with several calls must give arguments that lead
	// straight to this one. In a test, that is "-test.run=^"+t.Name()+"$".
	Args []string

	restart bool // as with checkpoints
}

// Register defines --workers, --processes, --hosts, --process, --join-timeout
// and --silence-timeout on set. The values now in f are the defaults.
func (f *Flags) Register(set *flag.FlagSet) {
	set.IntVar(&f.Workers, "workers", f.Workers, "run `N` workers in each process (default: the usable cores, shared among local processes)")
	set.IntVar(&f.Processes, "processes", f.Processes, "start `N` local processes, joined over loopback TCP")
	set.Func("hosts", "join the cluster at `host:port,...`, with the secret in "+secretVariable, func(list string) error {
		f.Hosts = strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
		if len(f.Hosts) == 0 {
			return errors.New("the list is empty")
		}
		return nil
	})
	set.IntVar(&f.Process, "process", f.Process, "be process `I` of --hosts, counting from 0")
	set.DurationVar(&f.JoinTimeout, "join-timeout", f.JoinTimeout,
		fmt.Sprintf("wait this long for the other processes (default %v)", exchange.DefaultJoinTimeout))
	set.DurationVar(&f.SilenceTimeout, "silence-timeout", f.SilenceTimeout,
		fmt.Sprintf("count a process as lost after this long a silence (default %v)", exchange.DefaultSilenceTimeout))
}

// Validate reports wrong usage. Run calls it too.
func (f *Flags) Validate() error {
	switch {
	case f.Workers < 0:
		return fmt.Errorf("--workers is %d and cannot be negative", f.Workers)
	case f.Processes < 0 || f.Processes > MaxProcesses:
		return fmt.Errorf("--processes is %d and must be from 1 to %d", f.Processes, MaxProcesses)
	case f.Processes > 1 && len(f.Hosts) > 0:
		return errors.New("--processes starts local processes and --hosts joins a cluster: give only one")
	case f.Process != 0 && len(f.Hosts) == 0:
		return errors.New("--process needs --hosts; to start several local processes, use --processes")
	}
	return f.cluster().Validate()
}

func (f *Flags) cluster() exchange.Cluster {
	return exchange.Cluster{Hosts: f.Hosts, Process: f.Process, JoinTimeout: f.JoinTimeout, SilenceTimeout: f.SilenceTimeout}
}

// workers returns the number of workers for a process of cluster.
func (f *Flags) workers(cluster exchange.Cluster) int {
	if f.Workers > 0 {
		return f.Workers
	}
	machine := func(process int) string {
		host, _, _ := net.SplitHostPort(cluster.Hosts[process])
		if host == "localhost" || net.ParseIP(host).IsLoopback() {
			return ""
		}
		return host
	}
	local := 0
	for i := range cluster.Hosts {
		if machine(i) == machine(cluster.Process) {
			local++
		}
	}
	return max(1, runtime.GOMAXPROCS(0)/max(1, local))
}

// A Program is what every process runs. It should return soon after ctx ends.
type Program func(ctx context.Context, cfg timely.Config) error

// called is set by the first Run.
var called atomic.Bool

// Run calls program with the configuration that flags describe.
//
// With more than one of Processes, the caller is process 0 and the others are
// new copies of this executable. They share its standard output and error but
// not its input. They run main up to Run, call program, and exit there: code
// before Run runs in every process and code after it only in the first. Run
// returns when all have ended, with the first failure of any, and they do not
// outlive the caller however it ends.
func Run(ctx context.Context, flags Flags, program Program) error {
	if run := program; flags.Checkpoints.Store != nil {
		flags.restart = true
		program = func(ctx context.Context, config timely.Config) error {
			config.Checkpoints = flags.Checkpoints
			return run(ctx, config)
		}
	}
	again := called.Swap(true)
	if parent != nil && !again {
		parent.serve(ctx, program)
	}
	if err := flags.Validate(); err != nil {
		return err
	}
	if flags.Processes <= 1 {
		cluster := flags.cluster()
		if len(cluster.Hosts) > 0 {
			// A secret kept in a file tends to end in a newline on some machines only.
			cluster.Secret = strings.TrimSpace(os.Getenv(secretVariable))
		}
		return program(ctx, timely.Config{Workers: flags.workers(cluster), Cluster: cluster})
	}
	switch {
	case parent != nil:
		return errors.New("launch: a launched process cannot launch others")
	case flags.Args == nil && again:
		return errors.New("launch: new processes would stop at this program's first call of Run; set Flags.Args to lead them to this one")
	case flags.Args == nil:
		flags.Args = os.Args[1:]
	}
	return runLocal(ctx, flags, program)
}
