package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/exchange"
)

// startupAllowance is added to the silence allowed before a child's first
// beat, since loading an executable can be slow.
const startupAllowance = 10 * time.Second

// Reasons for killing a healthy child.
var (
	errStopped = errors.New("did not stop when told to")
	errLate    = errors.New("replaced another too late to join")
)

// A child is a running copy of this program, with a pipe each way. It gets its
// assignment down one, and stops when that closes. Up the other come blank
// lines as signs of life, and at last a report.
type child struct {
	cmd      *exec.Cmd
	down, up *os.File
	heard    atomic.Bool
}

func (c *child) Read(p []byte) (int, error) {
	defer c.heard.Store(true)
	return c.up.Read(p)
}

// runChild runs one process to its end. Without a report there is an error,
// which wraps ErrPeerLost if the process died.
func (f *family) runChild(ctx context.Context, process int, replacement bool) (*report, error) {
	// Linux kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	accepted := f.accepted.Load()
	c, err := f.start(process)
	if err != nil {
		return nil, err
	}
	defer closeAll(c.down, c.up)
	reported := make(chan *report, 1)
	go func() {
		var r *report
		if json.NewDecoder(c).Decode(&r) != nil {
			r = nil
		}
		reported <- r
	}()
	exited := make(chan struct{})
	go func() {
		_ = c.cmd.Wait() // ProcessState says it all
		close(exited)
	}()

	var killed error
	kill := func(why error) {
		if killed == nil {
			killed = why
			_ = c.cmd.Process.Kill()
		}
	}
	beat := time.NewTicker(f.assignment.beat())
	defer beat.Stop()
	// Beats are counted, so that a pause of the whole family is no silence.
	silence := -startupAllowance
	stopping, finished := ctx.Done(), f.finished
	var overdue <-chan time.Time
	for {
		select {
		case <-beat.C:
			if c.heard.Swap(false) {
				silence = 0
			} else if silence += f.assignment.beat(); silence >= f.assignment.SilenceTimeout {
				kill(fmt.Errorf("%w: silent for %v", exchange.ErrPeerLost, f.assignment.SilenceTimeout))
			}
		case <-stopping:
			closeAll(c.down)
			stopping, overdue = nil, time.After(stopGrace)
		case <-overdue:
			kill(errStopped)
		case <-finished:
			if finished = nil; replacement && f.accepted.Load() == accepted {
				kill(errLate)
			}
		case <-exited:
			// Where pipes have deadlines, a grandchild cannot hold this one open.
			_ = c.up.SetReadDeadline(time.Now().Add(stopGrace))
			if r := <-reported; r != nil || killed != nil {
				return r, killed
			}
			return nil, fmt.Errorf("%w: %v", exchange.ErrPeerLost, c.cmd.ProcessState)
		}
	}
}

func (f *family) start(process int) (_ *child, err error) {
	c := &child{cmd: exec.Command(f.executable, f.flags.Args...)} //nolint:gosec,noctx // this very program, which runChild stops
	c.cmd.Args[0] = os.Args[0]
	c.cmd.Stdout, c.cmd.Stderr = os.Stdout, os.Stderr
	var childDown, childUp, listener *os.File
	defer func() {
		if closeAll(childDown, childUp, listener); err != nil {
			closeAll(c.down, c.up)
		}
	}()
	if childDown, c.down, err = os.Pipe(); err != nil {
		return nil, err
	}
	if c.up, childUp, err = os.Pipe(); err != nil {
		return nil, err
	}
	if listener, err = handOver(f.listeners[process]); err != nil {
		return nil, err
	}
	descriptors, err := bequeath(c.cmd, childDown, childUp, listener)
	if err != nil {
		return nil, err
	}
	c.cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%d %d", pipesVariable, descriptors[0], descriptors[1]))
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	a := f.assignment
	a.Process, a.Listener = process, descriptors[2]
	// A child that has died already, or does not read, is found out by runChild.
	go writeJSON(c.down, a)
	return c, nil
}

// writeJSON sends a message to a process that may be gone.
func writeJSON(pipe io.Writer, message any) { _ = json.NewEncoder(pipe).Encode(message) }

// closeAll closes files that may be nil or closed.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
