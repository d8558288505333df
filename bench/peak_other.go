//go:build !unix

package main

// peakBytes returns 0: peak_mib is reported only on Unix.
func peakBytes() int64 { return 0 }
