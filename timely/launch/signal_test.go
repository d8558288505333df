//go:build unix

package launch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

func userProgram(t *testing.T, name string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, "--processes", "3")
	cmd.Env = append(os.Environ(), programVariable+"="+name)
	return cmd
}

func TestOutcomeIsPrintedOnce(t *testing.T) {
	if out, err := userProgram(t, "join").CombinedOutput(); err != nil || string(out) != "done\n" {
		t.Errorf("%v: %q", err, out)
	}
	out, err := userProgram(t, "fail").CombinedOutput()
	if s := string(out); err == nil || strings.Count(s, "\n") != 1 || !strings.HasPrefix(s, "process 2 ") || !strings.HasSuffix(s, "): bad input\n") {
		t.Errorf("%v: %q", err, out)
	}
}

func TestChildrenDieWithTheParent(t *testing.T) {
	cmd := userProgram(t, "hang")
	out, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var first, second int
	if _, err := fmt.Fscan(out, &first, &second); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" {
		_ = syscall.Kill(second, syscall.SIGSTOP)
	}
	_ = cmd.Process.Kill()
	// The pipe ends only when every process that shares it has.
	_ = out.(*os.File).SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(out); err != nil {
		t.Errorf("a child lives on: %v", err)
		_, _ = syscall.Kill(first, syscall.SIGKILL), syscall.Kill(second, syscall.SIGKILL)
	}
	_ = cmd.Wait()
}

// underFire makes a program that joins again after a loss, if retry is set.
// Process 0 sends one of the signals to a child in each attempt, and ends with
// an attempt in which it has none left.
func underFire(retry bool, signals ...syscall.Signal) launch.Program {
	return func(ctx context.Context, cfg timely.Config) error {
		for {
			m, err := join(ctx, cfg)
			if err != nil {
				return err
			}
			if cfg.Cluster.Process == 0 && len(signals) > 0 {
				_ = syscall.Kill(m.pid(1+len(signals)%2), signals[0])
				signals = signals[1:]
				failed := make(failure)
				m.Start(failed)
				<-failed
			}
			if err := m.Close(ctx); !retry || !errors.Is(err, exchange.ErrPeerLost) {
				return err
			}
		}
	}
}

type failure chan struct{}

func (failure) Frame(int, mesh.Lane, []byte) error { return nil }
func (f failure) Fail(error)                       { close(f) }

func TestKilledChild(t *testing.T) {
	err := launch.Run(t.Context(), local(t, 3), underFire(false, syscall.SIGKILL))
	wantError(t, err, "process 2", "peer lost", "killed")
}

func TestFrozenChild(t *testing.T) {
	t.Parallel()
	flags := local(t, 3)
	flags.SilenceTimeout = time.Second
	wantError(t, launch.Run(t.Context(), flags, underFire(false, syscall.SIGSTOP)), "process 2", "peer lost", "silent")
}

func TestRestartReplacesKilledAndFrozenChildren(t *testing.T) {
	t.Parallel()
	flags := local(t, 3)
	flags.RestartAlways()
	flags.SilenceTimeout = time.Second
	const kill, stop = syscall.SIGKILL, syscall.SIGSTOP
	if err := launch.Run(t.Context(), flags, underFire(true, kill, kill, stop, kill, kill, kill)); err != nil {
		t.Error(err)
	}
}
