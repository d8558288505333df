package main

import (
	"strings"
	"testing"
)

func TestLowBytesFindsABlankAnywhere(t *testing.T) {
	for length := 8; length < 140; length++ {
		for at := range length {
			line := strings.Repeat("x", at) + " " + strings.Repeat("\xff", length-at-1)
			for from := 0; from < length; from += 64 {
				var want uint64
				if at >= from {
					want = 1 << (at - from)
				}
				if got := lowBytes(line, from); got != want {
					t.Fatalf("a blank at %d of %d, from %d: got %#x, want %#x", at, length, from, got, want)
				}
			}
		}
	}
}
