package crashtest

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
)

// memberVariable makes the test binary one process of a cluster, and holds its role.
const memberVariable = "CRASHTEST_MEMBER"

// A role is what one real process is to do.
type role struct {
	Dir              string
	Epochs           int
	Hosts            []string
	Process, Workers int
	Silence          time.Duration
	Inherits         bool // its listener, as descriptor 3
	Pushes           bool // its input, in place of a source
	Lingers          bool // over its input, until standard input ends
}

func (r role) workload() workload { return workload{epochs: r.Epochs, size: 2} }

func (r role) output() string { return filepath.Join(r.Dir, "out") }

// narrated is a store that prints when a write begins and ends.
type narrated struct{ checkpoint.Store }

func (n narrated) Create(ctx context.Context, name string, data ...[]byte) error {
	fmt.Println("writing")
	defer fmt.Println("written")
	return n.Store.Create(ctx, name, data...)
}

func playMember(settings string) int {
	var r role
	err := json.Unmarshal([]byte(settings), &r)
	if err == nil {
		err = r.play(context.Background())
	}
	if err != nil {
		fmt.Println("failed:", err)
		return 1
	}
	return 0
}

func (r role) play(ctx context.Context) (err error) {
	config := timely.Config{
		Workers:     r.Workers,
		Cluster:     exchange.Cluster{Hosts: r.Hosts, Process: r.Process, SilenceTimeout: r.Silence, Secret: strings.Repeat("secret", 6)},
		Checkpoints: timely.Checkpoints{Store: narrated{checkpoint.Dir(filepath.Join(r.Dir, "store"))}, Every: 3 * time.Millisecond},
	}
	if r.Inherits {
		if config.Cluster.Listener, err = net.FileListener(os.NewFile(3, "listener")); err != nil {
			return err
		}
	}
	w, g := r.workload(), timely.NewGraph()
	var input *timely.Input[int]
	var numbers timely.Stream[int]
	if r.Pushes {
		input, numbers = timely.NewInput[int](g, "numbers")
	} else {
		numbers = w.source(g)
	}
	timely.Deliver(w.build(numbers), "file", connect.File(r.output(), nil, writeEpoch))
	fmt.Println("restoring")
	c, err := timely.Start(ctx, g, config)
	if err != nil {
		return err
	}
	defer c.Close()
	go narrate(c)
	released := make(chan struct{})
	go func() {
		if r.Lingers {
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
		close(released)
	}()
	for epoch := int(c.Epoch()); r.Pushes && epoch < w.epochs; epoch++ {
		for split := r.Process; split < splits; split += len(r.Hosts) {
			if err := input.Send(ctx, w.numbers(epoch, split)...); err != nil {
				return err
			}
		}
		c.Advance()
		select {
		case <-released:
		case <-time.After(100 * time.Millisecond):
		}
	}
	<-released
	return c.Finish(ctx)
}

// narrate prints each change between running and restoring, and each checkpoint.
func narrate(c *timely.Computation) {
	for before := (timely.RecoveryStatus{Recovering: true}); ; time.Sleep(time.Millisecond) {
		now := c.Recovery()
		switch {
		case now.Recovering && !before.Recovering:
			fmt.Println("restoring")
		case !now.Recovering && before.Recovering:
			fmt.Println("running")
		case !now.Recovering && now.Checkpoints > before.Checkpoints:
			fmt.Println("durable")
		}
		before = now
	}
}

// A member is a real process that the test has started.
type member struct {
	cmd   *exec.Cmd
	stdin io.Closer
	ended chan struct{}

	mu    sync.Mutex
	lines []string
}

// spawn starts a process, behind a wrapper command if one is given.
func spawn(t *testing.T, r role, listener *os.File, wrapper ...string) *member {
	self, err := os.Executable()
	check(t, err)
	r.Inherits = listener != nil
	settings, err := json.Marshal(r)
	check(t, err)
	args := append(slices.Clone(wrapper), self)
	m := &member{cmd: exec.CommandContext(t.Context(), args[0], args[1:]...), ended: make(chan struct{})}
	m.cmd.Env, m.cmd.Stderr = append(os.Environ(), memberVariable+"="+string(settings), "GORACE=atexit_sleep_ms=0"), os.Stderr
	if r.Inherits {
		m.cmd.ExtraFiles = []*os.File{listener}
	}
	m.stdin, err = m.cmd.StdinPipe()
	check(t, err)
	stdout, err := m.cmd.StdoutPipe()
	check(t, err)
	check(t, m.cmd.Start())
	go func() {
		defer close(m.ended)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			m.mu.Lock()
			m.lines = append(m.lines, lines.Text())
			m.mu.Unlock()
		}
		_ = m.cmd.Wait() // ProcessState says it all
	}()
	t.Cleanup(func() { <-m.ended })
	return m
}

// said returns how often the process has printed a line.
func (m *member) said(line string) (times int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, said := range m.lines {
		if said == line {
			times++
		}
	}
	return times
}

// wait reports whether the process has finished its job, rather than been killed.
func (m *member) wait(t *testing.T) (finished bool) {
	t.Helper()
	select {
	case <-m.ended:
	case <-time.After(time.Minute):
		_ = m.cmd.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-m.ended
	}
	if status := m.cmd.ProcessState.ExitCode(); status > 0 {
		t.Fatalf("a process ended with status %d, after saying %q", status, m.lines[max(0, len(m.lines)-3):])
	}
	return m.cmd.ProcessState.Success()
}

func (r role) checkOutput(t *testing.T) {
	t.Helper()
	text, err := os.ReadFile(r.output())
	check(t, err)
	wantText(t, string(text), r.workload().want())
}
