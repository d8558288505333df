package main

import (
	"io"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/graph/graphio"
)

// An appender appends the text of a value.
type appender[V any] func(dst []byte, value V) []byte

func appendInt[V uint32 | int32 | int64](dst []byte, value V) []byte {
	return strconv.AppendInt(dst, int64(value), 10)
}

// appendFloat appends the fewest digits that read back the same, with an exponent
// only for the very small and very large.
func appendFloat(dst []byte, value float64) []byte {
	if size := max(value, -value); size != 0 && (size < 1e-4 || size >= 1e21) {
		return strconv.AppendFloat(dst, value, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, value, 'f', -1, 64)
}

// pairRows is the format "id  value", sorted by id.
func pairRows[N graphio.ID, V any](appendValue appender[V]) format[timely.Pair[N, V]] {
	return func(w io.Writer, _ uint64, pairs []timely.Pair[N, V]) error {
		return writeSorted(w, pairs, func(p timely.Pair[N, V]) N { return p.Key }, nil, func(text []byte, p timely.Pair[N, V]) []byte {
			return append(appendValue(append(graphio.AppendID(text, p.Key), '\t'), p.Value), '\n')
		})
	}
}

// writeSorted writes a row for each record, in a stable order by id, and an ending.
func writeSorted[T any, N graphio.ID](w io.Writer, records []T, id func(T) N, ending []byte, appendRow appender[T]) error {
	ids := make([]N, len(records))
	for i, record := range records {
		ids[i] = id(record)
	}
	order := graphio.Order(ids)
	return writeInOrder(w, len(records), func(text []byte, from, to int) []byte {
		for record := range fetched(records, order[from:to]) {
			text = appendRow(text, record)
		}
		if to == len(records) {
			text = append(text, ending...)
		}
		return text
	})
}

// fetched yields the records at some positions. It loads them in runs, so that the cache misses overlap.
func fetched[T any](records []T, positions []uint32) iter.Seq[T] {
	return func(yield func(T) bool) {
		run := make([]T, min(len(positions), 256))
		for positions := range slices.Chunk(positions, 256) {
			for i, at := range positions {
				run[i] = records[at]
			}
			for _, record := range run[:len(positions)] {
				if !yield(record) {
					return
				}
			}
		}
	}
}

// writeInOrder writes n rows, which it has appended in ranges on every core.
func writeInOrder(w io.Writer, n int, appendRows func(text []byte, from, to int) []byte) error {
	const rowsAtOnce = 1 << 13
	if n <= rowsAtOnce {
		_, err := w.Write(appendRows(nil, 0, n))
		return err
	}
	// The error so far goes round a ring, and only its holder writes.
	turns := make([]chan error, runtime.GOMAXPROCS(0))
	for i := range turns {
		turns[i] = make(chan error, 1)
	}
	turns[0] <- nil
	var writers sync.WaitGroup
	var failure error
	for i := range turns {
		writers.Go(func() {
			var text []byte
			var err error
			for from := i * rowsAtOnce; from < n && err == nil; from += len(turns) * rowsAtOnce {
				text = appendRows(text[:0], from, min(from+rowsAtOnce, n))
				if err = <-turns[i]; err == nil {
					_, err = w.Write(text)
					failure = err
				}
				turns[(i+1)%len(turns)] <- err
			}
		})
	}
	writers.Wait()
	return failure
}
