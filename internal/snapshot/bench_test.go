package snapshot_test

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/gyre/gyre/internal/snapshot"
	"github.com/gyre/gyre/timely/checkpoint"
)

// BenchmarkState saves and loads 200 MB of integers below a million, in a folder.
func BenchmarkState(b *testing.B) {
	const total, parts = 200_000_000, 1024
	for name, add := range map[string]func([]byte, uint32) []byte{
		"uint32": binary.LittleEndian.AppendUint32,
		"uint64": func(b []byte, n uint32) []byte { return binary.LittleEndian.AppendUint64(b, uint64(n)) },
	} {
		var changes snapshot.Changes
		for part := range parts {
			var chunk []byte
			for len(chunk) < total/parts {
				chunk = add(chunk, rand.Uint32N(1e6))
			}
			changes.Replace(key(part), chunk)
		}
		store := checkpoint.Dir(b.TempDir())
		log, _, err := snapshot.Open(b.Context(), store)
		must(b, err)
		save := func(b *testing.B) {
			receipt, err := changes.Write(b.Context(), store, log.Attempt())
			must(b, err)
			must(b, log.Commit(b.Context(), snapshot.Description{}, receipt))
		}
		save(b)
		b.Run(name+"/save", func(b *testing.B) {
			b.SetBytes(total)
			for b.Loop() {
				save(b)
				b.StopTimer()
				must(b, log.Tidy(b.Context()))
				b.StartTimer()
			}
		})
		b.Run(name+"/load", func(b *testing.B) {
			b.SetBytes(total)
			for b.Loop() {
				_, err := snapshot.Verify(b.Context(), store)
				must(b, err)
			}
		})
	}
}

// BenchmarkSmallCommit appends 50 bytes to 100 of 5,120 parts, commits and tidies, in a folder.
func BenchmarkSmallCommit(b *testing.B) {
	w := newWriter(b)
	w.store.Store = checkpoint.Dir(b.TempDir())
	w.reopen()
	for part := range 5120 {
		w.changes.Replace(key(part), noise(part, 1000))
	}
	w.commit()
	before := w.store.Stats().Written
	for b.Loop() {
		for i := range 100 {
			w.changes.Append(key(rand.IntN(5120)), noise(i, 50))
		}
		w.commit()
	}
	b.ReportMetric(float64(w.store.Stats().Written-before)/float64(b.N), "written-B/op")
}
