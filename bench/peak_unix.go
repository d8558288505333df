//go:build unix

package main

import (
	"runtime"
	"syscall"
)

// peakBytes returns the most memory that this process has had resident, or 0.
func peakBytes() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	peak := int64(usage.Maxrss) //nolint:unconvert // it has 32 bits on some systems
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}
