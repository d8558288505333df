package timely

import (
	"context"
	"errors"
	"slices"
)

// A Transaction collects records for several inputs, which join one epoch together
// or not at all. To abandon one, drop it. It is for one goroutine at a time.
type Transaction struct {
	desk  *desk
	parts []part
}

// part is a transaction's records for one input, of any type.
type part interface {
	awaitRoom(ctx context.Context) error
	check(d *desk) error
	commit()
}

type staged[T any] struct {
	*Input[T]
	records []T
}

// Begin returns an empty transaction.
func (c *Computation) Begin() *Transaction { return &Transaction{desk: c.desk} }

// SendIn adds records to a transaction, to be sent to this input when it commits.
func (in *Input[T]) SendIn(tx *Transaction, records ...T) {
	for _, p := range tx.parts {
		if s, ok := p.(*staged[T]); ok && s.Input == in {
			s.records = append(s.records, records...)
			return
		}
	}
	tx.parts = append(tx.parts, &staged[T]{in, slices.Clone(records)})
}

func (s *staged[T]) check(d *desk) error {
	if s.desk != d {
		return errors.New("a transaction has an input of another computation")
	}
	return s.checkOpen()
}

func (s *staged[T]) commit() { s.add(s.records) }

// Commit adds the records to the open epoch, ends that epoch as
// [Computation.Advance] does, and returns it. The transaction is then empty. After
// an error nothing has been sent.
func (tx *Transaction) Commit(ctx context.Context) (epoch uint64, err error) {
	for _, p := range tx.parts {
		if err := p.awaitRoom(ctx); err != nil {
			return 0, err
		}
	}
	d := tx.desk
	defer d.wakeInputs()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range tx.parts {
		if err := p.check(d); err != nil {
			return 0, err
		}
	}
	for _, p := range tx.parts {
		p.commit()
	}
	tx.parts = nil
	return d.endEpoch(), nil
}
