package exchange

import (
	"fmt"
	"reflect"

	"github.com/gyre/gyre/internal/opaque"
	"github.com/gyre/gyre/internal/route"
	"github.com/gyre/gyre/internal/shape"
)

// A Partition says which of a stage's workers receives each record. The zero
// value is [Pipeline]. Mistakes in one are reported when the graph starts.
type Partition[T any] opaque.Box[route.Rule]

func partition[T any](rule route.Rule) Partition[T] { return Partition[T](opaque.Of(rule)) }

// Pipeline leaves each record on the worker that sent it, in order. The records of
// a host's input start on no worker, and are shared among those of its process.
func Pipeline[T any]() Partition[T] { return Partition[T]{} }

// ByKey sends records with equal keys to one worker: the owner of the key's group.
func ByKey[T any, K comparable](keyOf func(T) K) Partition[T] {
	return keyed(nil, func(key *Key[K], records []T, hashes []uint64) {
		for i, record := range records {
			hashes[i] = key.Hash(keyOf(record))
		}
	})
}

// ByLeading is a faster [ByKey] for records that start with their key: K is T
// itself, or its first field.
func ByLeading[T any, K comparable]() Partition[T] {
	t := reflect.TypeFor[T]()
	for t != reflect.TypeFor[K]() {
		if t.Kind() != reflect.Struct || t.NumField() == 0 {
			err := fmt.Errorf("%v does not start with a %v", reflect.TypeFor[T](), reflect.TypeFor[K]())
			return partition[T](route.Rule{Err: err})
		}
		t = t.Field(0).Type
	}
	return keyed(shape.KeyOf[K]().DealerFor(shape.RecordOf[T]()), func(key *Key[K], records []T, hashes []uint64) {
		shape.RouteLeading[T, K](key.plan, records, hashes)
	})
}

// ByValue sends equal records to one worker.
func ByValue[T comparable]() Partition[T] { return ByLeading[T, T]() }

func keyed[T any, K comparable](deal shape.Dealer, hash func(*Key[K], []T, []uint64)) Partition[T] {
	key, err := NewKey[K]()
	return partition[T](route.Rule{
		Kind: route.Keyed, Err: err, Detail: shape.RecordOf[K]().Signature,
		Scatter: route.Scatter[T], Deal: deal,
		Hash: func(records shape.Slice, _ int, hashes []uint64) error {
			hash(key, shape.Typed[T](records), hashes)
			return nil
		},
	})
}

// RoundRobin deals records out evenly.
func RoundRobin[T any]() Partition[T] { return partition[T](route.Rule{Kind: route.RoundRobin}) }

// Broadcast gives every worker its own copy of every record.
func Broadcast[T any]() Partition[T] { return partition[T](route.Rule{Kind: route.Broadcast}) }

// Gather sends every record to worker 0, which is in process 0.
func Gather[T any]() Partition[T] { return ToWorker[T](0) }

// GatherLocal sends every record to the first worker of the sender's process.
func GatherLocal[T any]() Partition[T] { return partition[T](route.Rule{Kind: route.GatherLocal}) }

// ToWorker sends every record to one worker, counted across all processes.
func ToWorker[T any](worker int) Partition[T] {
	return partition[T](route.Rule{Kind: route.Direct, Worker: worker, Detail: fmt.Sprint(worker)})
}

// LocalFirst spreads load at the least cost. A trickle stays on the sender's
// worker, and full batches go round the workers of its process. Only when all
// of those are backed up do records cross the network, if their type can.
func LocalFirst[T any]() Partition[T] { return partition[T](route.Rule{Kind: route.LocalFirst}) }

// Custom sends each record to the worker that choose returns, which must be at
// least 0 and less than workers. Many goroutines call choose at once.
func Custom[T any](choose func(record T, workers int) int) Partition[T] {
	return partition[T](route.Rule{Kind: route.Custom, Scatter: route.Scatter[T], Hash: func(records shape.Slice, workers int, hashes []uint64) error {
		for i, record := range shape.Typed[T](records) {
			worker := choose(record, workers)
			if worker < 0 || worker >= workers {
				return fmt.Errorf("a custom partition chose worker %d of %d", worker, workers)
			}
			hashes[i] = route.HashFor(worker, workers)
		}
		return nil
	}})
}

// Owner returns the worker, out of workers, that holds a key group. Each holds a
// consecutive range of the groups.
func Owner(group, workers int) int { return group * workers / Groups }
