package timely

import (
	"fmt"
	"slices"
	"sort"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/progress"
	"github.com/gyre/gyre/scope"
)

// talliesAtOnce bounds the work of one callback.
const talliesAtOnce = 256

// A tally is what one process's host program sent in an epoch.
type tally struct {
	Epoch   uint64
	Process int
	Sent    digest
}

// addSeal adds two stages that keep every worker from beginning an epoch until all
// host programs have ended it. Otherwise records sent in an epoch that stays open
// would rule out a checkpoint of the epochs before.
//
// They also pass tallies, by which survivors notice if a restarted process does not
// send again what it had sent.
func (d *desk) addSeal(g *Graph) {
	internal := func(name string) scope.Stage {
		stage := scope.NewStage(g.Root(), name)
		opaque.Open(stage).Internal, opaque.Open(stage).Everywhere = true, true
		return stage
	}
	ends := internal("ends of epochs")
	outlet := scope.AddOutput[tally](ends)
	ends.Build(func(v *Vertex) {
		if v.Stateless(); v.Worker()%v.LocalWorkers() == 0 {
			d.startEnds(v, outlet.Open(v))
		}
	})
	seal := internal("seal")
	inlet := scope.AddInput(seal, outlet.Stream(), exchange.Broadcast[tally]())
	seal.Build(func(v *Vertex) {
		v.Stateless()
		host := opaque.Open(*v).Host
		recv, check := func(Time, []tally) error { return nil }, func(uint64) error { return nil }
		if host.Checkpointed && host.Processes > 1 && v.Worker()%v.LocalWorkers() == 0 {
			recv, check = d.audit.start(v, d.shown.Load())
		}
		inlet.OnRecv(v, recv)
		if host.Checkpointed {
			host.Seal(v.Now().Epoch)
			v.OnEpochs(func(open uint64) error {
				host.Seal(open)
				return check(open)
			})
		}
	})
}

// startEnds makes v hold this process's open epoch.
func (d *desk) startEnds(v *Vertex, out *Output[tally]) {
	impl, hold, ended := opaque.Open(*v), v.Hold(v.Now()), false
	d.resume(v.Now().Epoch)
	d.ends.Store(impl)
	v.OnWake(func() error {
		if ended {
			return nil
		}
		d.mu.Lock()
		d.tallies = d.tallies[firstFrom(d.tallies, impl.Host.Durable):]
		open, end := d.epoch, firstFrom(d.tallies, d.epoch)
		closed := !d.anyOpenLocked()
		if closed {
			end = len(d.tallies)
		}
		fresh := d.tallies[min(end, firstFrom(d.tallies, hold.Time().Epoch)):end]
		fresh = slices.Clone(fresh[:min(len(fresh), talliesAtOnce+1)])
		d.mu.Unlock()
		for i, t := range fresh {
			// A send must not wait for credit. Workers that have stopped for a cut return none,
			// and the cut waits for this callback.
			if i == talliesAtOnce || impl.Starved() {
				advance(hold, t.Epoch)
				v.Wake()
				return nil
			}
			if t.Process = impl.Host.Process; impl.Host.Processes > 1 {
				t.Sent.Hash = d.hashOf(t.Epoch)
			}
			out.SendAt(Time{Epoch: t.Epoch}, t)
		}
		if advance(hold, open); closed {
			ended, impl.Host.Ended = true, open
			hold.Release()
		}
		return nil
	})
	v.Wake()
}

// firstFrom returns the index of the first tally at or after an epoch.
func firstFrom(tallies []tally, epoch uint64) int {
	return sort.Search(len(tallies), func(i int) bool { return tallies[i].Epoch >= epoch })
}

// hashOf returns the hash of what the inputs were sent in an epoch that has ended and is not
// durable. It is for the worker that they are on.
func (d *desk) hashOf(epoch uint64) (hash uint64) {
	for i, in := range d.inputs {
		hash += uint64(2*i+1) * in.hashOf(epoch)
	}
	return hash
}

// countLocked adds records to the open epoch's tally.
func (d *desk) countLocked(records int) {
	if last := len(d.tallies) - 1; last >= 0 && d.tallies[last].Epoch == d.epoch {
		d.tallies[last].Sent.Records += records
	} else {
		d.tallies = append(d.tallies, tally{Epoch: d.epoch, Sent: digest{Records: records}})
	}
}

// audit remembers every process's tallies, for epochs that have ended but are not
// durable. One vertex of each attempt uses it.
type audit struct {
	counts progress.TimeMap[[]digest] // by process
	sealed uint64                     // counts has all epochs before this
}

// start returns callbacks that fail if an epoch before shown, whose results have been
// seen, runs again with other records.
func (a *audit) start(v *Vertex, shown uint64) (Recv[tally], func(uint64) error) {
	impl := opaque.Open(*v)
	settled := min(shown, a.sealed)
	var arriving progress.TimeMap[[]digest]
	impl.OnDurable = func() error {
		for t, counts := a.counts.First(); counts != nil && t.Epoch < impl.Host.Durable; t, counts = a.counts.First() {
			a.counts.Take(t)
		}
		return nil
	}
	_ = impl.OnDurable()
	checked := v.Now()
	return func(t Time, batch []tally) error {
			counts, added := arriving.Put(t)
			if added {
				*counts = make([]digest, impl.Host.Processes)
			}
			for _, tally := range batch {
				(*counts)[tally.Process] = tally.Sent
			}
			return nil
		}, func(open uint64) error {
			for {
				t := Time{Epoch: open}
				if first, counts := arriving.First(); counts != nil && first.Epoch < t.Epoch {
					t = first
				}
				if first, counts := a.counts.Seek(checked); counts != nil && first.Epoch < t.Epoch {
					t = first
				}
				if t.Epoch == open {
					a.sealed = max(a.sealed, open)
					return nil
				}
				then, now := a.counts.Take(t), arriving.Take(t)
				if t.Epoch < settled {
					if err := compareSent(t.Epoch, then, now); err != nil {
						return err
					}
				}
				if checked = t.Next(); now != nil {
					kept, _ := a.counts.Put(t)
					*kept = now
				}
			}
		}
}

func compareSent(epoch uint64, then, now []digest) error {
	size := max(len(then), len(now))
	then, now = append(then, make([]digest, size-len(then))...), append(now, make([]digest, size-len(now))...)
	for process := range size {
		if then[process] != now[process] {
			return fmt.Errorf("process %d had sent %d records in epoch %d, whose results have been seen, and sent %s after its restart: "+
				"a restarted program must send the same input again from Computation.Epoch on, unless all results are Durable",
				process, then[process].Records, epoch, now[process].unlike(then[process]))
		}
	}
	return nil
}
