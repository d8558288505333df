package timely

import (
	"fmt"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/scope"
)

// Status is what a [Source] says after each call.
type Status uint8

const (
	// More asks for another call in the same epoch.
	More Status = iota
	// EndOfEpoch asks for the next call to be in the next epoch.
	EndOfEpoch
	// Idle asks for no call until the vertex is woken, by its Wake method.
	Idle
	// Done ends this worker's part of the source.
	Done
)

// A Pull sends a source's next records, which belong to the given epoch.
type Pull func(epoch uint64) (Status, error)

// Source adds an input that runs on every worker, to load or generate data in
// parallel. Open is the vertex's factory, and picks its share by [scope.Vertex.Worker].
// Its Pull is called whenever the dataflow can take more, and may send any amount.
//
// Each worker's source counts its own epochs. An epoch is complete when all sources
// and inputs have passed it, and a source that gets far ahead of the others waits.
func Source[T any](g *Graph, name string, open func(v *Vertex, out *Output[T]) Pull) Stream[T] {
	stage := scope.NewStage(g.Root(), name)
	outlet := scope.AddOutput[T](stage)
	stage.Build(func(v *Vertex) {
		pull, hold, sent := open(v, outlet.Open(v)), v.Hold(v.Now()), &opaque.Open(*v).RecordsOut
		var pacer pacer
		var bytes int // a call's last records leave after it, and count in the next
		opaque.Open(*v).Outputs[0].Bytes = &bytes
		done, clock, ended := false, opaque.Open(*v).Host.Meter.Clock, uint64(0)
		v.OnWake(func() error {
			epoch := hold.Time().Epoch
			if done || !pacer.admits(v, epoch) {
				return nil
			}
			hold.Use()
			status, err := pull(epoch)
			if err != nil {
				return err
			}
			if status == EndOfEpoch || status == Done {
				clock.Ended(epoch, *sent-ended)
				ended = *sent
			}
			switch status {
			case More:
				opaque.Open(*v).Begin(epoch)
				v.Wake()
			case EndOfEpoch:
				hold.Advance(hold.Time().Next())
				opaque.Open(*v).Host.Hasty = true
				v.Wake()
			case Idle:
			case Done:
				hold.Release()
				done = true
			default:
				return fmt.Errorf("its Pull returned the unknown status %d", status)
			}
			pacer.spend(epoch, bytes)
			bytes = 0
			return nil
		})
		v.Wake()
	})
	return outlet.Stream()
}

// Generate adds a source of one epoch. Each worker calls generate once, to send its
// share of the records.
func Generate[T any](g *Graph, name string, generate func(v *Vertex, out *Output[T]) error) Stream[T] {
	return Source(g, name, func(v *Vertex, out *Output[T]) Pull {
		v.Stateless()
		return func(epoch uint64) (Status, error) {
			if epoch > 0 && !v.Rebuilding() { // a checkpoint has its records
				return Done, nil
			}
			return Done, generate(v, out)
		}
	})
}
