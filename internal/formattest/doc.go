// Package formattest holds checkpoints of the first release, with every kind of state that
// the libraries save, and tests that they still resume.
//
// Once released, neither testdata nor the jobs may change. A job without a folder gets one from
//
//	go test ./internal/formattest -update
package formattest
