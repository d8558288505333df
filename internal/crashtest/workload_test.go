package crashtest

import (
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/loop"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
)

const (
	splits     = 6
	accounts   = 13
	timerDelay = 3
	echoDelay  = 2
)

// A workload is numbers that come in epochs, from several splits.
type workload struct {
	epochs, size int  // size scales the numbers of a split and epoch
	flat         bool // it leaves out the loops
}

func (w workload) numbers(epoch, split int) (numbers []int) {
	for i := range w.size * (epoch % 4) { // every fourth epoch is empty
		numbers = append(numbers, (epoch*7919+split*104729+i*1299709)%5000+10)
	}
	return numbers
}

// positions is the next epoch of each split that a worker reads.
type positions map[int]int

func (p positions) Save(w scope.StateWriter) error {
	for split, next := range p {
		w.Replace(split, binary.AppendUvarint(nil, uint64(next)))
	}
	return nil
}

func (p positions) Load(split int, chunk []byte) error {
	next, _ := binary.Uvarint(chunk)
	p[split] = int(next)
	return nil
}

// source reads one split in each call, going by its positions and not by the epoch.
func (w workload) source(g *timely.Graph) timely.Stream[int] {
	return timely.Source(g, "numbers", func(v *timely.Vertex, out *timely.Output[int]) timely.Pull {
		next, turn := positions{}, v.Worker()
		v.KeepInput("positions", scope.BySplit, next)
		return func(uint64) (timely.Status, error) {
			if turn >= splits || next[turn] == w.epochs {
				return timely.Done, nil
			}
			out.SendAll(w.numbers(next[turn], turn))
			next[turn]++
			if turn += v.Workers(); turn < splits {
				return timely.More, nil
			}
			turn = v.Worker()
			return timely.EndOfEpoch, nil
		}
	})
}

type (
	walker  struct{ Value, Start, Laps int }
	posting = timely.Pair[int, int] // an account and an amount
)

func shrink(n int) int { return n/3 + n%2 }

// laps takes each number twice round an outer loop, in which an inner one shrinks it
// to one digit. Visit sees every step, and what it sends leaves both loops.
func laps(in timely.Stream[int], name string, serial bool, visit func(timely.Stream[posting]) timely.Stream[posting]) timely.Stream[posting] {
	walkers := timely.Map(in, func(n int) walker { return walker{n, n, 0} })
	return loop.Iterate(walkers, name, func(outer *loop.Context, walkers timely.Stream[walker]) (timely.Stream[walker], timely.Stream[posting]) {
		if serial {
			outer.Serial()
		}
		var visits timely.Stream[posting]
		small := loop.Iterate(walkers, "inner", func(inner *loop.Context, walkers timely.Stream[walker]) (again, out timely.Stream[walker]) {
			walkers = timely.Exchange(walkers, exchange.ByLeading[walker, int]())
			visits = loop.Leave(inner, visit(timely.Map(walkers, func(w walker) posting { return posting{Key: w.Value % accounts, Value: 1} })))
			large := timely.Filter(walkers, func(w walker) bool { return w.Value > 9 })
			return timely.Map(large, func(w walker) walker { w.Value = shrink(w.Value); return w }),
				timely.Filter(walkers, func(w walker) bool { return w.Value <= 9 })
		})
		first := timely.Filter(small, func(w walker) bool { return w.Laps == 0 })
		return timely.Map(first, func(w walker) walker { return walker{w.Start + w.Value, w.Start, 1} }), visits
	})
}

func sums(v *timely.Vertex, finish func(timely.Time, map[int]int)) timely.Recv[posting] {
	open := scope.NewPerTime(v, func(t timely.Time, sums *map[int]int) error {
		finish(t, *sums)
		*sums = nil
		return nil
	})
	return func(t timely.Time, batch []posting) error {
		sums := open.At(t)
		if *sums == nil {
			*sums = map[int]int{}
		}
		for _, p := range batch {
			(*sums)[p.Key] += p.Value
		}
		return nil
	}
}

func byAccount() exchange.Partition[posting] { return exchange.ByLeading[posting, int]() }

// running keeps state inside the loops: it sends an account's total of all time.
func running(in timely.Stream[posting]) timely.Stream[posting] {
	return timely.Unary(in, "running", byAccount(), func(v *timely.Vertex, out *timely.Output[posting]) timely.Recv[posting] {
		totals := scope.NewKeyed[int, int](v, "totals")
		return sums(v, func(_ timely.Time, sums map[int]int) {
			for account, sum := range sums {
				total, _ := totals.Put(account)
				*total += sum
				out.Send(posting{Key: account, Value: *total})
			}
		})
	})
}

// ledger prints each account's balance when it changes, and again when a timer that
// the change started runs out.
func ledger(in timely.Stream[posting]) timely.Stream[string] {
	type entry struct{ balance, due int }
	return timely.Unary(in, "ledger", byAccount(), func(v *timely.Vertex, out *timely.Output[string]) timely.Recv[posting] {
		book := scope.NewKeyed[int, entry](v, "book")
		return sums(v, func(t timely.Time, sums map[int]int) {
			for account, e := range book.All() {
				if e.due == int(t.Epoch) {
					out.Send(fmt.Sprint("timer ", account, e.balance))
					e.due = 0
				}
			}
			for account, sum := range sums {
				e, _ := book.Put(account)
				if e.balance += sum; e.due == 0 {
					e.due = int(t.Epoch) + timerDelay
					v.NotifyAt(timely.Time{Epoch: t.Epoch + timerDelay})
				}
				out.Send(fmt.Sprint("balance ", account, e.balance))
			}
		})
	})
}

// echo posts each number to a later epoch.
func echo(in timely.Stream[int]) timely.Stream[posting] {
	return timely.Unary(in, "echo", exchange.Pipeline[int](), func(v *timely.Vertex, out *timely.Output[posting]) timely.Recv[int] {
		v.Stateless()
		return func(t timely.Time, batch []int) error {
			for _, n := range batch {
				out.SendAt(timely.Time{Epoch: t.Epoch + echoDelay}, posting{Key: n % accounts, Value: n})
			}
			return nil
		}
	})
}

func (w workload) build(numbers timely.Stream[int]) timely.Stream[string] {
	echoes := timely.Exchange(echo(numbers), byAccount())
	if w.flat {
		return ledger(echoes)
	}
	overlapping := laps(numbers, "overlapping", false, func(in timely.Stream[posting]) timely.Stream[posting] { return in })
	postings := overlapping.Concat(laps(numbers, "serial", true, running))
	return ledger(postings.Concat(echoes))
}

func printEpoch(dst []byte, epoch timely.Epoch[string]) []byte {
	for _, row := range slices.Sorted(slices.Values(epoch.Records)) {
		dst = fmt.Appendln(dst, epoch.Number, row)
	}
	return dst
}

func writeEpoch(w io.Writer, epoch timely.Epoch[string]) error {
	text := printEpoch(nil, epoch)
	_, err := w.Write(text)
	return err
}

// want computes the output with plain loops and maps.
func (w workload) want() string {
	var text strings.Builder
	totals, balances, due := map[int]int{}, map[int]int{}, map[int]int{}
	for epoch := range w.epochs + echoDelay + timerDelay {
		posted := map[int]int{}
		var starts []int
		for split := range splits {
			if epoch < w.epochs && !w.flat {
				starts = append(starts, w.numbers(epoch, split)...)
			}
			if earlier := epoch - echoDelay; earlier >= 0 && earlier < w.epochs {
				for _, n := range w.numbers(earlier, split) {
					posted[n%accounts] += n
				}
			}
		}
		for range 2 {
			values, going := slices.Clone(starts), map[int]bool{}
			for i := range values {
				going[i] = true
			}
			for len(going) > 0 {
				visited := map[int]bool{}
				for i := range going {
					account := values[i] % accounts
					posted[account]++
					totals[account]++
					if visited[account] = true; values[i] > 9 {
						values[i] = values[i]/3 + values[i]%2
					} else {
						delete(going, i)
					}
				}
				for account := range visited {
					posted[account] += totals[account]
				}
			}
			for i := range starts {
				starts[i] += values[i]
			}
		}
		var rows []string
		for _, account := range slices.Collect(maps.Keys(due)) {
			if due[account] == epoch {
				rows = append(rows, fmt.Sprintf("%d timer %d %d\n", epoch, account, balances[account]))
				delete(due, account)
			}
		}
		for account, sum := range posted {
			if balances[account] += sum; due[account] == 0 {
				due[account] = epoch + timerDelay
			}
			rows = append(rows, fmt.Sprintf("%d balance %d %d\n", epoch, account, balances[account]))
		}
		slices.Sort(rows)
		text.WriteString(strings.Join(rows, ""))
	}
	return text.String()
}
