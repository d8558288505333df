package window

import (
	"reflect"
	"runtime"

	"github.com/gyre/gyre/exchange"
)

// A dense map keeps its rows side by side, apart from their index. Scanning it is
// sequential, and the index stays small however large the values are.
type dense[K comparable, V any] struct {
	index exchange.Table[K, int32]
	rows  []row[K, V]
}

type row[K, V any] struct {
	key   K
	value V
	hash  uint64
}

// put returns the number of k's row, adding one with a zero value if need be.
func (d *dense[K, V]) put(key *exchange.Key[K], hash uint64, k K) int32 {
	number, added := d.index.Put(hash, k)
	if added {
		*number = d.grow(key, hash, k)
	}
	return *number
}

// grow adds the row of a key that was just put in the index.
func (d *dense[K, V]) grow(key *exchange.Key[K], hash uint64, k K) int32 {
	d.rows = append(d.rows, row[K, V]{key: key.Canonical(k), hash: hash})
	return int32(len(d.rows) - 1)
}

func (d *dense[K, V]) find(hash uint64, k K) *V {
	if at := d.index.Find(hash, k); at != nil {
		return &d.rows[*at].value
	}
	return nil
}

// warm loads some rows, so that their cache misses overlap.
func (d *dense[K, V]) warm(numbers []int32) {
	var loaded uint64
	for _, number := range numbers {
		loaded |= d.rows[number].hash
	}
	runtime.KeepAlive(loaded)
}

func (d *dense[K, V]) bytes() int { return d.index.Bytes() + bytesOf(d.rows) }

// bytesOf leaves out what the records point to, which would take a scan.
func bytesOf[T any](records []T) int { return cap(records) * int(reflect.TypeFor[T]().Size()) }

// clear keeps the memory, unless little of it was used.
func (d *dense[K, V]) clear() {
	d.index.Clear()
	if clear(d.rows); cap(d.rows) > 4*len(d.rows)+slack {
		d.rows = nil
	}
	d.rows = d.rows[:0]
}

// match puts the keys of some rows in d, and calls f with runs of those rows and
// the numbers of their keys' rows in d.
func match[K comparable, V, W any](d *dense[K, V], key *exchange.Key[K], rows []row[K, W], f func(rows []row[K, W], numbers []int32), s *scratch) {
	for len(rows) > 0 {
		n := min(len(rows), run)
		for i := range rows[:n] {
			s.hashes[i] = rows[i].hash
		}
		d.index.Prefetch(s.hashes[:n])
		for i := range rows[:n] {
			s.numbers[i] = d.put(key, rows[i].hash, rows[i].key)
		}
		d.warm(s.numbers[:n])
		f(rows[:n], s.numbers[:n])
		rows = rows[n:]
	}
}

type scratch struct {
	hashes  [run]uint64
	numbers [run]int32
}
