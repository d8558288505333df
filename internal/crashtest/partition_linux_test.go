package crashtest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A network is namespaces for three processes, joined by a bridge in a fourth.
type network struct {
	t    *testing.T
	name string
}

func (n network) namespace(i int) string { return fmt.Sprintf("%s-%d", n.name, i) }

func (n network) try(format string, args ...any) error {
	command := fmt.Sprintf(format, args...)
	if out, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", command, err, out)
	}
	return nil
}

func (n network) ip(format string, args ...any) {
	n.t.Helper()
	check(n.t, n.try(format, args...))
}

const hub = 3

func newNetwork(t *testing.T) network {
	n := network{t, fmt.Sprint("gyre-test-", os.Getpid())}
	for i := range hub + 1 {
		if err := n.try("netns add %s", n.namespace(i)); err != nil {
			t.Skipf("this needs root and iproute2: %v", err)
		}
		t.Cleanup(func() { n.ip("netns delete %s", n.namespace(i)) })
	}
	if err := n.try("-n %s link add switch up type bridge", n.namespace(hub)); err != nil {
		t.Skipf("this needs bridges: %v", err)
	}
	for i := range hub {
		n.ip("-n %s link add port%d type veth peer name wire netns %s", n.namespace(hub), i, n.namespace(i))
		n.ip("-n %s link set port%d master switch up", n.namespace(hub), i)
		n.ip("-n %s address add 192.0.2.%d/24 dev wire", n.namespace(i), i+1)
		n.ip("-n %s link set wire up", n.namespace(i))
	}
	return n
}

// With GYRE_KILLS set, the silence timeout is the default one.
func TestPartitionAndFrozenProcess(t *testing.T) {
	t.Parallel()
	n := newNetwork(t)
	job := role{Dir: t.TempDir(), Epochs: 200, Workers: 2, Pushes: true, Lingers: true, Hosts: []string{"192.0.2.1:7000", "192.0.2.2:7000", "192.0.2.3:7000"}}
	if os.Getenv("GYRE_KILLS") == "" {
		job.Epochs, job.Silence = 40, time.Second
	}
	var members []*member
	for job.Process = range job.Hosts {
		members = append(members, spawn(t, job, nil, "ip", "netns", "exec", n.namespace(job.Process)))
	}
	// after does something, and waits for some processes to print a line once more.
	after := func(what string, do func(), line string, within time.Duration, who ...*member) {
		t.Helper()
		var before []int
		for _, m := range who {
			before = append(before, m.said(line))
		}
		began := time.Now()
		do()
		for i, m := range who {
			for ; m.said(line) == before[i]; time.Sleep(5 * time.Millisecond) {
				if time.Since(began) > within {
					t.Fatalf("%v after %s, a process has not said %q", within, what, line)
				}
			}
		}
		t.Logf("%q %v after %s", line, time.Since(began).Round(time.Millisecond), what)
	}
	const noticed, healed = 10 * time.Second, 30 * time.Second
	after("the start", func() {}, "durable", healed, members...)
	// Off the bridge its link stays up, so packets vanish without any error.
	after("a partition", func() { n.ip("-n %s link set port2 nomaster", n.namespace(hub)) }, "restoring", noticed, members...)
	after("healing", func() { n.ip("-n %s link set port2 master switch", n.namespace(hub)) }, "running", healed, members...)
	after("a freeze", func() { check(t, members[0].cmd.Process.Signal(syscall.SIGSTOP)) }, "restoring", noticed, members[1:]...)
	after("a thaw", func() { check(t, members[0].cmd.Process.Signal(syscall.SIGCONT)) }, "running", healed, members[1:]...)
	for _, m := range members {
		check(t, m.stdin.Close())
	}
	for _, m := range members {
		if !m.wait(t) {
			t.Fatal("a process was killed")
		}
	}
	job.checkOutput(t)
}
