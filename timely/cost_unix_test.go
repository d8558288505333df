//go:build unix

package timely_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
)

func BenchmarkIdle(b *testing.B) {
	used := func() float64 {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano() + usage.Stime.Nano())
	}
	startPipeline(b, timely.Config{Workers: 8}, chain(1)).send(b, 5000)
	before := used()
	for b.Loop() {
		time.Sleep(250 * time.Millisecond)
	}
	b.ReportMetric(100*(used()-before)/float64(b.Elapsed()), "%cpu")
}
