package launch_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/mesh"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/launch"
)

// programVariable makes the test binary a user's program; see userMain.
const programVariable = "LAUNCH_TEST_PROGRAM"

func TestMain(m *testing.M) {
	if name := os.Getenv(programVariable); name != "" {
		os.Exit(userMain(name))
	}
	goleak.VerifyTestMain(m)
}

// userMain is a main function as the package's documentation has it.
func userMain(name string) int {
	var flags launch.Flags
	set := flag.NewFlagSet("user", flag.ExitOnError)
	flags.Register(set)
	_ = set.Parse(os.Args[1:])
	err := launch.Run(context.Background(), flags, func(ctx context.Context, cfg timely.Config) error {
		m, err := join(ctx, cfg)
		if err != nil {
			return err
		}
		switch {
		case name == "hang":
			if cfg.Cluster.Process == 0 {
				fmt.Println(m.pid(1), m.pid(2))
			}
			time.Sleep(time.Minute)
		case name == "fail" && cfg.Cluster.Process == 2:
			err := errors.New("bad input")
			m.Abort(err)
			return err
		}
		return m.Close(ctx)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Println("done")
	return 0
}

// A member is a process in a mesh whose notes are process ids.
type member struct{ *mesh.Mesh }

func join(ctx context.Context, cfg timely.Config) (member, error) {
	m, err := mesh.Connect(ctx, cfg.Cluster, mesh.Hello{Workers: cfg.Workers, Note: []byte(strconv.Itoa(os.Getpid()))})
	return member{m}, err
}

func (m member) pid(process int) int {
	pid, _ := strconv.Atoi(string(m.Note(process)))
	return pid
}

func local(t testing.TB, processes int) launch.Flags {
	return launch.Flags{Processes: processes, Args: []string{"-test.run=^" + t.Name() + "$"}}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func parse(args string) (launch.Flags, error) {
	var flags launch.Flags
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags.Register(set)
	if err := set.Parse(strings.Split(args, "|")); err != nil {
		return flags, err
	}
	return flags, flags.Validate()
}

func TestWrongUsage(t *testing.T) {
	for args, want := range map[string]string{
		"--workers=-1":                  "negative",
		"--processes=1000":              "from 1 to 256",
		"--processes=2|--hosts=a:1,b:1": "only one",
		"--process=1":                   "needs --hosts",
		"--hosts=a:1,b:1|--process=2":   "not in a cluster of 2",
		"--hosts=a,b":                   "missing port",
		"--hosts=":                      "empty",
	} {
		_, err := parse(args)
		wantError(t, err, want)
	}
}

func TestHostsAndDefaultWorkers(t *testing.T) {
	t.Setenv("GYRE_SECRET", "a secret of some length\n")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(6))
	for args, workers := range map[string]int{
		"--processes=1":                     6,
		"--workers=9":                       9,
		"--hosts=a:1, b:1,b:2|--process=0":  6,
		"--hosts=a:1, b:1,b:2,|--process=2": 3,
	} {
		flags, err := parse(args)
		if err != nil {
			t.Fatal(err)
		}
		err = launch.Run(t.Context(), flags, func(_ context.Context, cfg timely.Config) error {
			if cfg.Workers != workers {
				t.Errorf("%s: %d workers, want %d", args, cfg.Workers, workers)
			}
			if c := cfg.Cluster; flags.Hosts != nil &&
				(!slices.Equal(c.Hosts, []string{"a:1", "b:1", "b:2"}) || c.Process != flags.Process || c.Secret != "a secret of some length") {
				t.Errorf("%s: cluster %+v", args, c)
			}
			return io.EOF
		})
		if !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", args, err)
		}
	}
	wantError(t, launch.Run(t.Context(), launch.Flags{Processes: 2}, nil), "Flags.Args")
}

func TestProcessesJoinTwice(t *testing.T) {
	pids := map[int]bool{}
	err := launch.Run(t.Context(), local(t, 3), func(ctx context.Context, cfg timely.Config) error {
		if visible := strings.Join(append(os.Environ(), os.Args...), " "); strings.Contains(visible, cfg.Cluster.Secret) {
			return errors.New("the secret is empty or visible")
		}
		for range 2 {
			m, err := join(ctx, cfg)
			if err != nil {
				return err
			}
			for i := range 3 {
				pids[m.pid(i)] = true
			}
			if err := m.Close(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || len(pids) != 3 {
		t.Errorf("error %v with processes %v", err, pids)
	}
}

// joinUnless makes a program in which process 2 does something else than join.
func joinUnless(instead func() error) launch.Program {
	return func(ctx context.Context, cfg timely.Config) error {
		if cfg.Cluster.Process == 2 {
			return instead()
		}
		_, err := join(ctx, cfg)
		return err
	}
}

func crash() error {
	os.Exit(7)
	return nil
}

func TestErrorBeforeJoining(t *testing.T) {
	flags := local(t, 3)
	flags.RestartAlways() // an error is not a crash
	err := launch.Run(t.Context(), flags, joinUnless(func() error { return errors.New("no such file") }))
	wantError(t, err, "process 2", "no such file")
	if errors.Is(err, exchange.ErrPeerLost) {
		t.Errorf("%v is a loss", err)
	}
}

func TestDeathBeforeJoining(t *testing.T) {
	err := launch.Run(t.Context(), local(t, 3), joinUnless(crash))
	wantError(t, err, "process 2", "exit status 7")
	if !errors.Is(err, exchange.ErrPeerLost) {
		t.Errorf("%v is no loss", err)
	}
}

func TestRepeatedCrashGivesUp(t *testing.T) {
	flags := local(t, 3)
	flags.RestartAlways()
	flags.MaxRestarts = 3
	wantError(t, launch.Run(t.Context(), flags, joinUnless(crash)), "process 2", "after 3 restarts", "exit status 7")
}

func TestChildFailsAfterTheParentIsDone(t *testing.T) {
	err := launch.Run(t.Context(), local(t, 2), func(_ context.Context, cfg timely.Config) error {
		if cfg.Cluster.Process == 0 {
			return nil
		}
		return errors.New("disk full")
	})
	wantError(t, err, "process 1", "disk full")
}

func TestParentsErrorStopsAStubbornChild(t *testing.T) {
	t.Parallel()
	err := launch.Run(t.Context(), local(t, 2), func(ctx context.Context, cfg timely.Config) error {
		m, err := join(ctx, cfg)
		if err != nil {
			return err
		}
		if cfg.Cluster.Process == 1 {
			time.Sleep(time.Hour)
		}
		m.Abort(io.ErrShortWrite)
		return io.ErrShortWrite
	})
	if !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := launch.Run(ctx, local(t, 2), func(ctx context.Context, cfg timely.Config) error {
		m, err := join(ctx, cfg)
		if err = errors.Join(err, m.Close(ctx)); err != nil || cfg.Cluster.Process == 0 {
			cancel()
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkLaunch starts a second process, joins it and ends it.
func BenchmarkLaunch(b *testing.B) {
	flags := launch.Flags{Processes: 2, Args: []string{}}
	b.Setenv(programVariable, "join")
	for b.Loop() {
		err := launch.Run(b.Context(), flags, func(ctx context.Context, cfg timely.Config) error {
			m, err := join(ctx, cfg)
			if err != nil {
				return err
			}
			return m.Close(ctx)
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
