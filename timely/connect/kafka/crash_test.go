package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/timely/connect"
	"github.com/gyre/gyre/timely/window"
)

func checkpointed(store checkpoint.Store, workers int) timely.Config {
	return timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: store, Every: 2 * quickly}}
}

func TestOffsetsAreInTheCheckpoint(t *testing.T) {
	b, store := newBench(t), checkpoint.Memory()
	topic := b.topic(3)
	for workers := 1; workers <= 4; workers++ {
		value := strconv.Itoa(workers)
		b.produce(topic, 0, value)
		b.produce(topic, int32(workers%3), value)
		got, err := b.readAll(topic, checkpointed(store, workers))
		must(t, err)
		expect(t, got, value, value)
	}

	b.produce(topic, 2, "lost", "lost", "kept")
	var cut kadm.Offsets
	cut.AddOffset(topic, 2, 3, -1)
	_, err := b.admin.DeleteRecords(b.ctx, cut)
	must(t, err)
	_, err = b.readAll(topic, checkpointed(store, 2))
	expectError(t, err, "partition 2: offsets 1 to 2 were deleted before they were read")

	_, err = b.admin.DeleteTopic(b.ctx, topic)
	must(t, err)
	b.create(topic, 3)
	_, err = b.readAll(topic, checkpointed(store, 2))
	expectError(t, err, "it is not the topic that was read before")
}

type click struct {
	Second int64
	User   int
	Amount int64
}

type total struct {
	Start  int64
	User   int
	Amount int64
}

// A job is what a process of the crash test runs.
type job struct {
	Brokers      []string
	In, Out, Dir string
	Hosts        []string
	Process      int
	Workers      int
}

const (
	jobVariable   = "GYRE_TEST_JOB"
	windowSeconds = 5
)

func (j job) run() error {
	g, cluster := timely.NewGraph(), Cluster{Brokers: j.Brokers}
	clicks := ReadSplits(g, cluster, j.In, DecodeJSON[click](connect.ReadOptions{}), ReadOptions{EpochEvery: quickly, IdleAfter: time.Hour})
	events, _ := window.FromSplits(clicks, func(c click) time.Time { return time.Unix(c.Second, 0) }, 2*time.Second)
	amounts := window.KeyBy(events, func(c click) (int, int64) { return c.User, c.Amount })
	sums := window.Aggregate(amounts, window.Tumbling(windowSeconds*time.Second), window.Sum[int64]())
	totals := timely.Map(sums.Values(), func(r window.Result[int, int64]) total { return total{r.Window.Start.Time().Unix(), r.Key, r.Value} })
	Write(totals, cluster, j.Out, EncodeJSON(func(t total) string { return strconv.Itoa(t.User) }), WriteOptions{})
	config := checkpointed(checkpoint.Dir(j.Dir), j.Workers)
	config.Cluster.Hosts, config.Cluster.Process = j.Hosts, j.Process
	if j.Hosts != nil {
		listener, err := net.FileListener(os.NewFile(3, "listener"))
		if err != nil {
			return err
		}
		config.Cluster.Listener = listener
	}
	// It ends with the test, whose end closes standard input.
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		cancel()
	}()
	return timely.Run(ctx, g, config)
}

// runJob takes the place of the tests in a process that the crash test started.
func runJob() {
	if text := os.Getenv(jobVariable); text != "" {
		var j job
		err := json.Unmarshal([]byte(text), &j)
		if err == nil {
			err = j.run()
		}
		fmt.Fprintln(os.Stderr, "the job ended:", err)
		os.Exit(1)
	}
}

// start returns a function that kills the process, which must still be running.
func (j job) start(t *testing.T, listener *os.File) (kill func()) {
	text, err := json.Marshal(j)
	must(t, err)
	cmd := exec.Command(os.Args[0])
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), jobVariable+"="+string(text)), &stderr
	if listener != nil {
		cmd.ExtraFiles = []*os.File{listener}
	}
	_, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if stderr.Len() > 0 {
			t.Errorf("process %d: %s", j.Process, &stderr)
		}
	})
	t.Cleanup(kill)
	return kill
}

// Clicks go on arriving while processes are killed. Sometimes one of two dies and is
// replaced; otherwise all do, and the job comes back in another shape.
func TestEachWindowIsSeenOnceThroughKills(t *testing.T) {
	const partitions = 3
	b, random := newBench(t), rand.New(rand.NewPCG(uint64(kills), 1))
	j := job{Brokers: b.Brokers, In: b.topic(partitions), Out: b.topic(2), Dir: t.TempDir()}
	sums, second := map[total]int64{}, int64(10)
	tick := func() {
		second++
		for partition := range int32(partitions) {
			c := click{second - random.Int64N(3), random.IntN(5), random.Int64N(1000)}
			sums[total{Start: c.Second - c.Second%windowSeconds, User: c.User}] += c.Amount
			b.produce(j.In, partition, fmt.Sprintf(`{"second":%d,"user":%d,"amount":%d}`, c.Second, c.User, c.Amount))
		}
		time.Sleep(time.Millisecond)
	}
	written := func() (n int64) {
		ends, err := b.admin.ListEndOffsets(b.ctx, j.Out)
		must(t, err)
		ends.Each(func(o kadm.ListedOffset) { n += o.Offset })
		return n
	}
	var running []func()
	var listeners []*os.File
	start := func(process int) {
		j.Process = process
		running[process] = j.start(t, listeners[process])
	}
	for n := 0; n <= kills && !t.Failed(); n++ {
		if len(running) == 2 && random.IntN(3) > 0 {
			victim := random.IntN(2)
			running[victim]()
			start(victim)
		} else {
			for _, kill := range running {
				kill()
			}
			j.Workers, j.Hosts, running, listeners = 1+random.IntN(3), nil, make([]func(), 1), make([]*os.File, 1)
			if runtime.GOOS != "windows" && random.IntN(2) == 0 {
				j.Hosts, listeners = listen(t, 2)
				running = make([]func(), 2)
			}
			for process := range running {
				start(process)
			}
		}
		// Most kills come about when a transaction is under way; the rest as a process starts.
		for before, wait := written(), random.IntN(4) > 0; wait && written() == before; {
			tick()
		}
		for range random.IntN(20) {
			tick()
		}
	}
	for partition := range int32(partitions) {
		b.produce(j.In, partition, fmt.Sprintf(`{"second":%d,"user":0,"amount":0}`, second+100))
	}
	var want []string
	for key, sum := range sums {
		want = append(want, fmt.Sprintf(`{"Start":%d,"User":%d,"Amount":%d}`, key.Start, key.User, sum))
	}
	next := tap(b, 1, func(g *timely.Graph) timely.Stream[string] {
		return Read(g, b.Cluster, j.Out, text, ReadOptions{EpochEvery: quickly})
	})
	_, err := next(len(want))
	for _, kill := range running {
		kill()
	}
	must(t, err)
	if hasKcat() {
		expect(t, b.kcatConsume(j.Out, "read_committed", "%s\n"), want...)
		t.Logf("%d kills, %d results, %d more in aborted transactions", kills, len(want), len(b.kcatConsume(j.Out, "read_uncommitted", "%s\n"))-len(want))
	}
	expect(t, b.consume(j.Out, 2), want...)
}

// listen returns sockets that outlive the processes that use them.
func listen(t *testing.T, n int) (hosts []string, files []*os.File) {
	for range n {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		file, err := listener.File()
		must(t, errors.Join(err, listener.Close()))
		t.Cleanup(func() { must(t, file.Close()) })
		hosts, files = append(hosts, listener.Addr().String()), append(files, file)
	}
	return hosts, files
}
