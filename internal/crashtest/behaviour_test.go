package crashtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/checkpoint"
	"github.com/gyre/gyre/worker"
)

// A bank is the ledger alone, fed and read by the test.
type bank struct {
	*timely.Computation
	t      *testing.T
	input  *timely.Input[posting]
	result *timely.Result[string]
}

func tryBank(t *testing.T, config timely.Config, build func(timely.Stream[posting]) timely.Stream[string]) (b bank, err error) {
	g := timely.NewGraph()
	input, postings := timely.NewInput[posting](g, "postings")
	b = bank{t: t, input: input, result: timely.Collect(build(postings))}
	if b.Computation, err = timely.Start(context.Background(), g, config); err == nil {
		t.Cleanup(func() { b.Close() })
	}
	return b, err
}

func openBank(t *testing.T, config timely.Config) bank {
	t.Helper()
	b, err := tryBank(t, config, ledger)
	check(t, err)
	return b
}

func (b bank) post(account, amount int) {
	b.t.Helper()
	check(b.t, b.input.Send(bounded(b.t), posting{Key: account, Value: amount}))
}

// expect ends an epoch and checks its rows.
func (b bank) expect(want ...string) {
	b.t.Helper()
	epoch := b.Advance()
	got, err := b.result.At(bounded(b.t), epoch)
	if check(b.t, err); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		b.t.Fatalf("epoch %d has %q, want %q", epoch, got, want)
	}
}

func (b bank) resumesAt(want uint64) {
	b.t.Helper()
	if got := b.Epoch(); got != want {
		b.t.Fatalf("it resumes at epoch %d, want %d", got, want)
	}
}

func onRequest(store checkpoint.Store, workers int) timely.Config {
	return timely.Config{Workers: workers, Checkpoints: timely.Checkpoints{Store: store, Every: -1}}
}

func TestAPendingTimerFiresOnceOnAnyNumberOfWorkers(t *testing.T) {
	store := checkpoint.Memory()
	b := openBank(t, onRequest(store, 2))
	b.post(1, 10)
	b.post(2, 20)
	b.post(7, 70)
	b.expect("balance 1 10", "balance 2 20", "balance 7 70")
	check(t, b.Suspend(bounded(t)))

	b = openBank(t, onRequest(store, 3))
	b.resumesAt(1)
	b.post(2, 1)
	b.expect("balance 2 21")
	check(t, b.Suspend(bounded(t)))

	b = openBank(t, onRequest(store, 1))
	b.resumesAt(2)
	if _, err := b.result.At(bounded(t), 1); !errors.Is(err, timely.ErrGone) {
		t.Errorf("an epoch of an earlier process gave %v", err)
	}
	b.expect()
	b.expect("timer 1 10", "timer 2 21", "timer 7 70")
	check(t, b.Suspend(bounded(t)))

	b = openBank(t, onRequest(store, 2))
	b.resumesAt(4)
	for range 4 {
		b.expect()
	}
}

func TestAnOpenEpochDoesNotDelayACheckpoint(t *testing.T) {
	config := onRequest(checkpoint.Memory(), 2)
	config.Checkpoints.Every = 5 * time.Millisecond
	b := openBank(t, config)
	b.post(1, 10)
	b.Advance()
	for range 3 { // more than an input takes without checkpoints
		check(t, b.input.Send(bounded(t), make([]posting, 100_000)...))
	}
	check(t, b.WaitDurable(bounded(t), 0))
	check(t, b.Close())

	b = openBank(t, config)
	wantError(t, b.input.Send(bounded(t), posting{}), "ask Computation.Epoch")
	b.resumesAt(1)
	b.post(1, 5)
	b.expect("balance 1 15")
}

func TestDurableResultsWaitForTheCheckpoint(t *testing.T) {
	config := alone(checkpoint.Memory(), 2)
	config.Checkpoints.Every = -1
	b := openBank(t, config)
	b.result.Durable()
	b.post(1, 10)
	b.Advance()
	if step(config.Simulation, 1e6); b.result.Oldest() != 0 || b.Durable() != 0 {
		t.Fatalf("epochs before %d show, and those before %d are durable", b.result.Oldest(), b.Durable())
	}
	check(t, b.Checkpoint(bounded(t)))
	if b.result.Oldest() != 1 || b.Durable() != 1 {
		t.Fatalf("epochs before %d show, and those before %d are durable", b.result.Oldest(), b.Durable())
	}
}

func TestAnotherComputationIsRefused(t *testing.T) {
	saved := onRequest(checkpoint.Memory(), 2)
	saved.Checkpoints.Version, saved.Checkpoints.Parameters = "1", map[string]string{"rate": "5"}
	b := openBank(t, saved)
	b.post(1, 10)
	b.expect("balance 1 10")
	check(t, b.Checkpoint(bounded(t)))

	newer, other := saved, saved
	newer.Checkpoints.Version, other.Checkpoints.Parameters = "2", nil
	longer := func(in timely.Stream[posting]) timely.Stream[string] { return timely.Distinct(ledger(in)) }
	for difference, c := range map[string]struct {
		config timely.Config
		build  func(timely.Stream[posting]) timely.Stream[string]
	}{
		`the version was "1" and is now "2"`: {newer, ledger},
		`rate was "5" and is now not set`:    {other, ledger},
		`is now [stage "distinct"`:           {saved, longer},
	} {
		_, err := tryBank(t, c.config, c.build)
		if wantError(t, err, difference); !errors.Is(err, timely.ErrIncompatible) {
			t.Errorf("%v does not match ErrIncompatible", err)
		}
	}
	b.expect() // and the refused runs have not fenced this one
	check(t, b.Suspend(bounded(t)))

	_, err := tryBank(t, saved, custom("ledger", byAccount(), func(v *timely.Vertex) { scope.NewKeyed[int, string](v, "book") }))
	wantError(t, err, "book by group", "which this dataflow does not keep")
}

// custom is a stage that declares what it likes, and counts its postings.
func custom(name string, by exchange.Partition[posting], declare func(*timely.Vertex)) func(timely.Stream[posting]) timely.Stream[string] {
	return func(in timely.Stream[posting]) timely.Stream[string] {
		return timely.Unary(in, name, by, func(v *timely.Vertex, out *timely.Output[string]) timely.Recv[posting] {
			declare(v)
			seen := 0
			return func(_ timely.Time, batch []posting) error {
				seen += len(batch)
				out.Send(fmt.Sprint(seen))
				return nil
			}
		})
	}
}

func TestUndeclaredStateIsRefused(t *testing.T) {
	secretive := custom("secretive", byAccount(), func(*timely.Vertex) {})
	_, err := tryBank(t, onRequest(checkpoint.Memory(), 2), secretive)
	wantError(t, err, `stage "secretive"`, "Stateless or Keep")

	b, err := tryBank(t, timely.Config{Workers: 2}, secretive)
	check(t, err)
	for _, want := range []string{"1", "2", "3"} {
		b.post(1, 0)
		b.expect(want)
		wantError(t, b.Rescale(bounded(t), timely.Shape{Workers: 3}), `stage "secretive"`, "Stateless or Keep")
	}
}

func TestKeysOnTheWrongWorkerAreRefused(t *testing.T) {
	b, err := tryBank(t, onRequest(checkpoint.Memory(), 2), custom("greedy", byAccount(), func(v *timely.Vertex) {
		state := scope.NewKeyed[int, int](v, "all")
		for key := range 100 {
			state.Put(key)
		}
	}))
	check(t, err)
	b.expect()
	wantError(t, b.Checkpoint(bounded(t)), `stage "greedy"`, "partition the stage's inputs by the state's key")
}

func TestRescaleWaitsForNoOpenEpoch(t *testing.T) {
	config := alone(nil, 1)
	b := openBank(t, config)
	wantError(t, b.Rescale(bounded(t), timely.Shape{Stages: map[string]int{"nothing": 1}}), `no stage "nothing"`)
	wantError(t, b.Rescale(bounded(t), timely.Shape{Workers: 1000}), "1000 workers")
	b.post(1, 10)
	step(config.Simulation, 1e6)
	check(t, b.Rescale(bounded(t), timely.Shape{Workers: 3}))
	b.post(1, 5)
	b.expect("balance 1 15")
	b.post(1, 1)
	if b.expect("balance 1 16"); b.Shape().Workers != 3 {
		t.Errorf("the shape is %v", b.Shape())
	}
}

func TestARescaleThatIsRefusedAfterItReturnedIsReported(t *testing.T) {
	for _, asked := range []bool{true, false} {
		config := alone(nil, 1)
		b, err := tryBank(t, config, custom("secretive", byAccount(), func(*timely.Vertex) {}))
		check(t, err)
		b.post(1, 0)
		step(config.Simulation, 1e6)
		check(t, b.Rescale(bounded(t), timely.Shape{Workers: 3}))
		b.expect("1")
		b.post(1, 0)
		if b.expect("2"); asked {
			wantError(t, b.WaitRescale(bounded(t)), `stage "secretive"`)
			check(t, b.Finish(bounded(t)))
		} else {
			wantError(t, b.Finish(bounded(t)), "without the last Rescale", `stage "secretive"`)
		}
	}
}

func TestAClusterRescalesAndARestartedProcessLearnsTheShape(t *testing.T) {
	for _, store := range []checkpoint.Store{nil, checkpoint.Memory()} {
		configs, banks := loopback(t, store, 2, 1), make([]bank, 2)
		open := func(i int) (err error) {
			banks[i], err = tryBank(t, configs[i], ledger)
			return err
		}
		together(t, 2, open)
		var want []string
		for account := range 9 {
			banks[1].post(account, account)
			want = append(want, fmt.Sprint("balance ", account, account))
		}
		banks[1].Advance()
		banks[0].expect(want...)
		together(t, 2, func(i int) error { return banks[i].Rescale(bounded(t), timely.Shape{Workers: 3}) })
		if store != nil {
			check(t, banks[1].Suspend(bounded(t)))
			check(t, open(1))
			banks[1].resumesAt(1)
		}
		for account := range 9 {
			banks[0].post(account, 0)
		}
		banks[1].Advance()
		if banks[0].expect(want...); banks[1].Shape().Workers != 3 {
			t.Errorf("process 1 has the shape %v", banks[1].Shape())
		}
		together(t, 2, func(i int) error { return banks[i].Finish(bounded(t)) })
	}
}

// pair is two simulated banks that take checkpoints only on request.
func pair(t *testing.T) (survivor, victim bank, crash func() (bank, error)) {
	configs := simulated(worker.NewSimulation(1), checkpoint.Memory(), 2, 1)
	configs[0].Checkpoints.Every = -1
	survivor, victim = openBank(t, configs[0]), openBank(t, configs[1])
	last := victim
	return survivor, victim, func() (_ bank, err error) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_ = last.Suspend(ended)
		last, err = tryBank(t, configs[1], ledger)
		return last, err
	}
}

func TestInputThatIsNotSentAgainIsAnError(t *testing.T) {
	survivor, victim, crash := pair(t)
	victim.post(1, 10)
	victim.Advance()
	survivor.expect("balance 1 10")
	victim, err := crash()
	check(t, err)
	victim.input.Close()
	wantError(t, survivor.Finish(bounded(t)), "process 1 had sent 1 records in epoch 0", "sent 0 after its restart")
}

func TestInputThatIsSentAgainIsComparedByContent(t *testing.T) {
	for _, amount := range []int{10, 11} {
		survivor, victim, crash := pair(t)
		victim.post(1, 10)
		victim.post(2, 20)
		victim.Advance()
		survivor.expect("balance 1 10", "balance 2 20")
		victim, err := crash()
		check(t, err)
		victim.post(2, 20)
		victim.post(1, amount)
		victim.input.Close()
		if err := survivor.Finish(bounded(t)); amount == 10 {
			check(t, err)
		} else {
			wantError(t, err, "process 1 had sent 2 records in epoch 0", "as many with other contents")
		}
	}
}

func TestACrashThatKeepsRepeatingIsAnError(t *testing.T) {
	survivor, victim, crash := pair(t)
	victim.Advance()
	survivor.expect()
	for range 10 {
		_, err := crash()
		check(t, err)
	}
	if _, err := crash(); err == nil {
		t.Error("an eleventh replacement was let in")
	}
	wantError(t, survivor.Wait(bounded(t)), "gave up after 10 restarts")
}

var update = flag.Bool("update", false, "write testdata/format1 if it is missing")

// The folder must never change: later releases are to resume from it.
func TestResumeFromFormat1(t *testing.T) {
	if _, err := os.Stat("testdata/format1"); *update && err != nil {
		check(t, feed(t, checkpoint.Dir("testdata/format1"), 2, new(book), 4))
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	if info, err := checkpoint.Verify(t.Context(), checkpoint.Dir(dir)); err != nil || info.Epoch != 3 {
		t.Fatal(info, err)
	}
	resumes(t, checkpoint.Dir(dir), new(book))
}
