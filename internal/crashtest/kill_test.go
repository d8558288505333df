//go:build unix

package crashtest

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/launch"
)

// A campaign kills the processes of one job after another.
type campaign struct {
	random *rand.Rand
	left   int
	hit    map[string]int // by what the victim was doing
}

func TestKills(t *testing.T) {
	t.Parallel()
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("GYRE_KILLS"), "6"))
	check(t, err)
	c := &campaign{random: rand.New(rand.NewPCG(uint64(kills), 1)), left: kills, hit: map[string]int{}}
	jobs := 0
	for ; c.left > 0; jobs++ {
		job := role{Dir: t.TempDir(), Epochs: 120, Pushes: jobs%2 == 1}
		for finished := false; !finished; {
			finished = c.run(t, job)
		}
		job.checkOutput(t)
	}
	t.Logf("%d jobs; kills by what the process was doing: %v", jobs, c.hit)
	if kills >= 100 && min(c.hit["restoring"], c.hit["writing a checkpoint"], c.hit["computing"]) == 0 {
		t.Error("the kills missed a phase")
	}
}

// run starts a cluster of a new size, kills and replaces some of its processes, and
// then kills all. It reports whether the job finished first.
func (c *campaign) run(t *testing.T, job role) (finished bool) {
	job.Workers, job.Hosts = 1+c.random.IntN(3), make([]string, 1+c.random.IntN(3))
	listeners, members := make([]*os.File, len(job.Hosts)), make([]*member, len(job.Hosts))
	for i := range listeners {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		check(t, err)
		job.Hosts[i] = listener.Addr().String()
		listeners[i], err = listener.File()
		check(t, cmp.Or(err, listener.Close()))
		defer listeners[i].Close()
	}
	launch := func(i int) {
		job.Process = i
		members[i] = spawn(t, job, listeners[i])
	}
	for i := range members {
		launch(i)
	}
	if c.left <= 0 {
		members[0].wait(t)
	}
	for replacements := c.random.IntN(4); c.left > 0; replacements-- {
		i := c.random.IntN(len(members))
		// Delays count from something that it says, so that a slow machine changes little.
		cue := [...]string{"restoring", "running", "durable"}[c.random.IntN(3)]
		for give := time.Now().Add(time.Second); members[i].said(cue) == 0 && !isOver(members[i]) && time.Now().Before(give); {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(time.Duration(c.random.Int64N(int64(8*time.Millisecond) << c.random.IntN(5))))
		if !c.kill(t, members[i]) || replacements == 0 || c.left == 0 {
			break
		}
		launch(i)
	}
	for _, m := range members {
		_ = m.cmd.Process.Kill() // it may have ended
		m.wait(t)
	}
	return members[0].wait(t)
}

func isOver(m *member) bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

// kill reports false if the process had finished.
func (c *campaign) kill(t *testing.T, m *member) bool {
	if _ = m.cmd.Process.Kill(); m.wait(t) {
		return false
	}
	switch c.left--; {
	case m.said("restoring") > m.said("running"):
		c.hit["restoring"]++
	case m.said("writing") > m.said("written"):
		c.hit["writing a checkpoint"]++
	default:
		c.hit["computing"]++
	}
	return true
}

func TestTheLauncherReplacesAKilledChild(t *testing.T) {
	const dirVariable = "CRASHTEST_DIR"
	job := role{Dir: os.Getenv(dirVariable), Epochs: 64}
	if job.Dir == "" {
		job.Dir = t.TempDir()
		t.Setenv(dirVariable, job.Dir)
	}
	restarts := 0
	check(t, launch.Run(bounded(t), launch.Flags{
		Processes: 2, Workers: 2, Args: []string{"-test.run=^" + t.Name() + "$"},
		Checkpoints: timely.Checkpoints{Store: checkpoint.Dir(filepath.Join(job.Dir, "store")), Every: time.Millisecond},
	}, func(ctx context.Context, config timely.Config) error {
		w, g := job.workload(), timely.NewGraph()
		numbers := timely.Inspect(w.source(g), func(at timely.Time, _ int) {
			// The folder is made once, so the replacement lives.
			if at.Epoch == 61 && config.Cluster.Process == 1 && os.Mkdir(filepath.Join(job.Dir, "killed"), 0o700) == nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
		})
		timely.Deliver(w.build(numbers), "file", connect.File(job.output(), nil, writeEpoch))
		c, err := timely.Start(ctx, g, config)
		if err != nil {
			return err
		}
		defer c.Close()
		err = c.Wait(ctx)
		restarts = c.Recovery().Restarts
		return err
	}))
	if job.checkOutput(t); restarts != 1 {
		t.Errorf("%d restarts, want 1", restarts)
	}
}
