package timelytest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gyre/gyre/exchange"
	"github.com/gyre/gyre/scope"
	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/worker"
)

// A script is a dataflow and the epochs of its first input.
type script[T, U any] struct {
	build  func(timely.Stream[T]) timely.Stream[U]
	epochs [][]T
	merged int // if not 0, further inputs send this many of their epochs as one
}

// A member is one simulated process.
type member struct {
	*timely.Computation
	graph            *timely.Graph
	index, processes int
	epochs, merged   int
	senders          []func(ctx context.Context, epoch int) error
	closers          []func()
}

// building has, by its graph's root, each member whose dataflow is being built.
var building sync.Map

// AddInput gives a dataflow under test a further input, with the records of each epoch.
// Call it from the function under test, with the scope of that function's argument.
// It may have fewer epochs than the first input, but no more.
func AddInput[T any](in *scope.Scope, name string, epochs ...[]T) timely.Stream[T] {
	return addInput(in, name, epochs, slices.Clip[[]T])
}

func addInput[T any](root *scope.Scope, name string, epochs [][]T, merge func([]T) []T) timely.Stream[T] {
	found, _ := building.Load(root)
	m, ok := found.(*member)
	if !ok {
		panic(fmt.Errorf("timelytest: input %q must be added at the top level of a dataflow that this package is building", name))
	}
	if m.merged > 0 {
		epochs = [][]T{merge(slices.Concat(epochs[:min(m.merged, len(epochs))]...))}
	}
	if len(epochs) > m.epochs {
		root.Refuse(fmt.Errorf("input %q has %d epochs, and the first input only %d", name, len(epochs), m.epochs))
	}
	return feed(m, name, epochs)
}

// feed adds an input to which the member sends its share of each epoch.
func feed[T any](m *member, name string, epochs [][]T) timely.Stream[T] {
	input, records := timely.NewInput[T](m.graph, name)
	m.closers = append(m.closers, input.Close)
	m.senders = append(m.senders, func(ctx context.Context, epoch int) error {
		if epoch >= len(epochs) {
			return nil
		}
		all := epochs[epoch]
		share := all[m.index*len(all)/m.processes : (m.index+1)*len(all)/m.processes]
		return input.Send(ctx, exchange.CodecFor[T]().Clone(nil, share)...)
	})
	return records
}

// cluster is the simulated processes of one computation.
type cluster[U any] struct {
	members []*member
	result  *timely.Result[U] // of process 0
}

func (p script[T, U]) start(ctx context.Context, s Schedule, config timely.Config) (_ *cluster[U], err error) {
	config.Workers, config.BatchBytes, config.Simulation = max(1, s.Workers), s.BatchBytes, worker.NewSimulation(s.Seed)
	config.QueueBytes = s.BatchBytes
	if s.Processes > 1 {
		config.Cluster.Hosts = make([]string, s.Processes)
	}
	c := new(cluster[U])
	for process := range max(1, s.Processes) {
		m := &member{graph: timely.NewGraph(), index: process, processes: max(1, s.Processes), epochs: len(p.epochs), merged: p.merged}
		if result := p.buildIn(m); process == 0 {
			c.result = result
		}
		config.Cluster.Process = process
		if m.Computation, err = timely.Start(ctx, m.graph, config); err != nil {
			c.close()
			return nil, err
		}
		c.members = append(c.members, m)
	}
	return c, nil
}

func (p script[T, U]) buildIn(m *member) *timely.Result[U] {
	building.Store(m.graph.Root(), m)
	defer building.Delete(m.graph.Root())
	return timely.Collect(p.build(feed(m, "script", p.epochs)))
}

// play sends the epochs from the open one up to end, and returns their sorted outputs.
func (c *cluster[U]) play(ctx context.Context, eager bool, end int) (outputs [][]U, err error) {
	first := int(c.members[0].Epoch())
	for epoch := first; epoch < end; epoch++ {
		for _, m := range c.members {
			for _, send := range m.senders {
				if err := send(ctx, epoch); err != nil {
					return nil, err
				}
			}
			m.Advance()
		}
		for first+len(outputs) <= epoch && (!eager || epoch == end-1) {
			output, err := c.result.At(ctx, uint64(first+len(outputs)))
			if err != nil {
				return nil, err
			}
			outputs = append(outputs, Sorted(output))
		}
	}
	return outputs, nil
}

func (c *cluster[U]) finish(ctx context.Context) error {
	for _, m := range c.members {
		for _, closeInput := range m.closers {
			closeInput()
		}
	}
	for _, m := range c.members {
		if err := m.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster[U]) close() {
	for _, m := range c.members {
		m.Close()
	}
}
