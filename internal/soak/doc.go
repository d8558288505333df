// Package soak is a test that runs for as long as it is asked to:
//
//	go test ./internal/soak -v -timeout 0 -soak 20m
//
// It sends changes through collections, graph algorithms and windows, with checkpoints,
// rescales and restarts. It checks every epoch's answers against sequential code, and that
// the live heap, the goroutines and the checkpoint stores do not grow.
package soak
