package launch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

const (
	// pipesVariable marks a child, and holds the descriptors of its two pipes.
	pipesVariable = "GYRE_LAUNCH_PIPES"

	// stopGrace is how long a child that is told to stop may clean up.
	stopGrace = time.Second
)

// parent is nil unless Run started this process. The tie is made before main,
// so that a child that is slow to reach Run neither seems frozen nor outlives
// its parent.
var parent = findParent()

// A tie is a child's link to process 0.
type tie struct {
	assignment assignment
	up         *os.File
	listener   *os.File
	cut        chan struct{} // closed when the parent hangs up or dies
}

func findParent() *tie {
	var downFD, upFD uintptr
	if _, err := fmt.Sscan(os.Getenv(pipesVariable), &downFD, &upFD); err != nil {
		return nil
	}
	_ = os.Unsetenv(pipesVariable) // this process's own children are not launched ones
	down := inherit(downFD)
	t := &tie{up: inherit(upFD), cut: make(chan struct{})}
	if err := json.NewDecoder(down).Decode(&t.assignment); err != nil {
		os.Exit(1) // the parent has gone already
	}
	t.listener = inherit(t.assignment.Listener)
	go t.watch(down)
	go t.beat()
	return t
}

func (t *tie) watch(down io.Reader) {
	_, _ = io.Copy(io.Discard, down)
	close(t.cut)
	time.Sleep(stopGrace)
	os.Exit(1)
}

func (t *tie) beat() {
	for {
		_, _ = t.up.WriteString("\n")
		time.Sleep(t.assignment.beat())
	}
}

// serve runs the program, reports to the parent and exits.
func (t *tie) serve(ctx context.Context, program Program) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		<-t.cut
		cancel()
	}()
	a := t.assignment
	listener, err := takeOver(t.listener, a.Hosts[a.Process])
	if err == nil {
		err = program(ctx, a.config(listener))
	}
	r := newReport(a.Process, err)
	select {
	case <-t.cut:
		r.Stopped = r.Failed
	default:
	}
	writeJSON(t.up, r)
	if err != nil {
		os.Exit(1)
	}
	syscall.Exit(0) // under go test, os.Exit(0) may panic
}
