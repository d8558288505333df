package window

import (
	"reflect"

	"github.com/gyre/gyre/exchange"
)

// A dense map keeps its rows side by side, apart from their index. Scanning it is
// sequential, and it is small, since speed depends on how much of it the cache holds.
type dense[K comparable, V any] struct {
	index index
	rows  []row[K, V]
}

type row[K, V any] struct {
	key   K
	value V
}

// search returns the number of k's row or, if it has none, the bucket for one.
func (d *dense[K, V]) search(key *exchange.Key[K], hash uint64, k K) (number int32, vacant *bucket) {
	for at := d.index.home(hash); ; at = d.index.next(at) {
		b := &d.index[at]
		for matches := b.matches(hash); matches != 0; matches &= matches - 1 {
			number := b.first(matches)
			if held := d.rows[number].key; held == k || !key.Regular() && key.Equal(held, k) {
				return number, nil
			}
		}
		if !b.full() {
			return 0, b
		}
	}
}

func (d *dense[K, V]) find(key *exchange.Key[K], hash uint64, k K) *V {
	if len(d.rows) > 0 {
		if number, vacant := d.search(key, hash, k); vacant == nil {
			return &d.rows[number].value
		}
	}
	return nil
}

// put returns the number of k's row, adding one with a zero value if need be.
func (d *dense[K, V]) put(key *exchange.Key[K], hash uint64, k K) int32 {
	if len(d.rows) >= maxLoad*len(d.index) {
		d.reindex(key)
	}
	number, vacant := d.search(key, hash, k)
	if vacant != nil {
		number = int32(len(d.rows))
		vacant.add(hash, number)
		d.rows = append(d.rows, row[K, V]{key: key.Canonical(k)})
	}
	return number
}

func (d *dense[K, V]) reindex(key *exchange.Key[K]) {
	d.index = make(index, max(len(d.rows)/minLoad, 1))
	hashes := make([]uint64, min(len(d.rows), run))
	for first := 0; first < len(d.rows); first += run {
		rows := d.rows[first:min(first+run, len(d.rows))]
		exchange.HashLeading(key, rows, hashes)
		for i := range rows {
			d.index.add(hashes[i], int32(first+i))
		}
	}
}

// putRun is put for the keys in a scratch, which have these hashes. Each pass but the
// last is free of branches, so that its cache misses overlap.
func (d *dense[K, V]) putRun(key *exchange.Key[K], hashes []uint64, s *scratch[K]) []int32 {
	keys, numbers := s.keys[:len(hashes)], s.numbers[:len(hashes)]
	if len(d.rows) == 0 {
		d.put(key, hashes[0], keys[0])
	}
	d.index.guess(hashes, numbers)
	wrong, rows := 0, d.rows
	for i, number := range numbers {
		s.wrong[uint(wrong)%run] = int32(i)
		if rows[number].key != keys[i] {
			wrong++
		}
	}
	for _, i := range s.wrong[:wrong] {
		numbers[i] = d.put(key, hashes[i], keys[i])
	}
	clear(keys)
	return numbers
}

func (d *dense[K, V]) bytes() int { return bytesOf(d.index) + bytesOf(d.rows) }

// bytesOf leaves out what the records point to, which would take a scan.
func bytesOf[T any](records []T) int { return cap(records) * int(reflect.TypeFor[T]().Size()) }

// clear keeps the memory, unless little of it was used.
func (d *dense[K, V]) clear() {
	if len(d.rows) == 0 {
		return
	}
	d.index = d.index.emptied(len(d.rows))
	if clear(d.rows); cap(d.rows) > 4*len(d.rows)+slack {
		d.rows = nil
	}
	d.rows = d.rows[:0]
}

// match puts the keys of some rows in d, and calls f with runs of those rows and
// the numbers of their keys' rows in d.
func match[K comparable, V, W any](d *dense[K, V], key *exchange.Key[K], rows []row[K, W], f func(rows []row[K, W], numbers []int32), s *scratch[K]) {
	for len(rows) > 0 {
		n := min(len(rows), run)
		for i := range rows[:n] {
			s.keys[i] = rows[i].key
		}
		exchange.HashLeading(key, s.keys[:n], s.hashes[:n])
		f(rows[:n], d.putRun(key, s.hashes[:n], s))
		rows = rows[n:]
	}
}

type scratch[K any] struct {
	keys           [run]K
	hashes         [run]uint64
	numbers, wrong [run]int32
}
